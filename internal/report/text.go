package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/rules"
)

func clip(text string, runes int) string {
	if clipped := fmt.Sprintf("%.*s", runes, text); len(clipped) < len(text) {
		return clipped + "…"
	}
	return text
}

// clipped returns the fields with only the start of each long value.
func clipped(fields []diff.Field) []diff.Field {
	fields = slices.Clone(fields)
	for i, field := range fields {
		fields[i].From, fields[i].To = []byte(clip(string(field.From), maxValueRunes)), []byte(clip(string(field.To), maxValueRunes))
	}
	return fields
}

// visible escapes each character that would not show, or would reorder those around it.
func visible(text string) string { return string(rules.Visible([]byte(text))) }

// span is a stretch of JSON. Escape is set for one character that is written by its number.
type span struct {
	Text   string
	Escape bool
}

// An escaped backslash is matched too, so that a "u" after it is not taken for an escape.
var escape = regexp.MustCompile(`\\(?:\\|(u[[:xdigit:]]{4}))`)

// htmlUnescaper undoes the escapes that Go's encoder gives to characters that show well enough.
var htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u0026`, "&", `\u003c`, "<", `\u003e`, ">")

// marked makes a piece of JSON visible, and sets its escapes apart so that a reader cannot miss them.
func marked(json string) (spans []span) {
	json = visible(htmlUnescaper.Replace(json))
	done := 0
	for _, at := range escape.FindAllStringSubmatchIndex(json, -1) {
		if at[2] >= 0 {
			spans, done = append(spans, span{Text: json[done:at[0]]}, span{Text: json[at[0]:at[1]], Escape: true}), at[1]
		}
	}
	return append(spans, span{Text: json[done:]})
}
