package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Visible returns compact JSON of the same value, in which each character that would not show as itself is escaped.
// Such a character could move the cursor, reverse a line, or hide text.
func Visible(compact []byte) []byte {
	first := bytes.IndexFunc(compact, isHidden)
	if first < 0 {
		return compact
	}
	escaped := slices.Clone(compact[:first])
	for _, r := range string(compact[first:]) {
		if !isHidden(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

const brailleBlank = 0x2800

func isHidden(r rune) bool {
	if r <= unicode.MaxASCII {
		return r < ' ' || r == unicode.MaxASCII
	}
	return !unicode.IsPrint(r) || r == brailleBlank || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Canonical returns the arguments as an approver sees them. It is the same for a call that is repeated with its keys in another order.
func Canonical(arguments *schema.Node) string {
	sorted := arguments.Clone()
	walk(sorted, func(n *schema.Node) {
		slices.SortFunc(n.Members, func(a, b schema.Member) int { return strings.Compare(a.Key, b.Key) })
	})
	return string(Visible(sorted.Marshal()))
}

func walk(n *schema.Node, visit func(*schema.Node)) {
	visit(n)
	for _, item := range n.Items {
		walk(item, visit)
	}
	for _, m := range n.Members {
		walk(m.Value, visit)
	}
}

const (
	// margin starts each line of the arguments, so that none can pass for another line of the screen.
	margin = "  | "
	// continued starts the rest of a long line, so that part of a string cannot pass for another argument.
	continued = "  > "
	// columns keeps a terminal from wrapping a line, which would start one with no margin.
	columns = 72
)

// Display returns the whole of some arguments, on lines for a person to read.
func Display(arguments string) string {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(arguments), "", "  ") != nil {
		indented.WriteString(arguments)
	}
	var shown strings.Builder
	for line := range bytes.SplitSeq(indented.Bytes(), []byte("\n")) {
		shown.WriteString(margin)
		used := 0
		for _, r := range string(Visible(line)) {
			width := 1
			if r > unicode.MaxLatin1 {
				width = 2 // No character is wider.
			}
			if used += width; used > columns {
				shown.WriteString("\n" + continued)
				used = width
			}
			shown.WriteRune(r)
		}
		shown.WriteByte('\n')
	}
	return shown.String()
}
