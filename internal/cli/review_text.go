package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/diff"
)

func printReview(w io.Writer, r admin.Review) error {
	var text strings.Builder
	colours := newPalette(w)
	printField(&text, colours, "Accepted", cmp.Or(r.Accepted, "nothing"))
	printField(&text, colours, "Listed", r.Listed)
	printField(&text, colours, "Held", counted(r.Held, "change"))
	for _, p := range r.Policies {
		printField(&text, colours, "Policy", fmt.Sprintf("%s: %s tokens, of a budget of %s; at Full %s",
			p.Policy, growth(p.From.Tokens, p.To.Tokens), thousands(p.To.Budget), growth(p.From.FullTokens, p.To.FullTokens)))
	}
	if r.Held > 0 {
		fmt.Fprintln(&text)
	}
	if r.Instructions != nil {
		fmt.Fprintln(&text, colours.paint(yellow, "~ (the server)"))
		printFields(&text, colours, []diff.Field{*r.Instructions})
	}
	for _, tool := range r.Tools {
		heading := colours.paint(yellow, "~ "+tool.Name)
		switch tool.Change {
		case diff.Added:
			heading = colours.paint(green, "+ "+tool.Name)
		case diff.Removed:
			heading = colours.paint(red, "- "+tool.Name)
		case diff.Changed, diff.Moved:
		}
		fmt.Fprintf(&text, "%s: %s tokens at Full\n", heading, growth(tool.From.FullTokens, tool.To.FullTokens))
		printFields(&text, colours, tool.Fields)
	}
	for _, line := range r.Skipped {
		fmt.Fprintln(&text, "skipped", printable(line))
	}
	_, err := io.WriteString(w, withInvisibleShown(text.String()))
	return err
}

// withInvisibleShown spells out the characters that a model reads and a terminal does not draw, such as Unicode's tags.
func withInvisibleShown(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cf, unicode.Co, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			shown.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
