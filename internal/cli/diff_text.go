package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/store"
)

// shownMoves is how many tools that only moved are listed. A changed budget moves them all.
const shownMoves = 20

func printDiff(w io.Writer, report diff.Report) error {
	var text strings.Builder
	colours := newPalette(w)
	from, to := report.From, report.To
	printField(&text, colours, "From", describeSide(from))
	printField(&text, colours, "To", describeSide(to))
	printField(&text, colours, "Changes", changesIn(report).String())
	printField(&text, colours, "Tokens", fmt.Sprintf("%s, of a budget of %s", growth(from.Tokens, to.Tokens), thousands(to.Budget)))
	printField(&text, colours, "At Full", growth(from.FullTokens, to.FullTokens))
	if from.Listed+to.Listed > 0 {
		printField(&text, colours, "Listed", growth(from.Listed, to.Listed))
	}
	if len(report.Rules)+len(report.Tools) > 0 {
		fmt.Fprintln(&text)
	}
	if len(report.Rules) > 0 {
		fmt.Fprintln(&text, colours.paint(yellow, "~ (the policy)"))
		printFields(&text, colours, report.Rules)
	}
	moves := 0
	for _, tool := range report.Tools {
		if tool.Change == diff.Moved {
			if moves++; moves > shownMoves {
				continue
			}
		}
		printToolChange(&text, colours, tool)
	}
	if moves > shownMoves {
		fmt.Fprintf(&text, "  and %s more that only moved, which -o json lists\n", thousands(moves-shownMoves))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func describeSide(side diff.Totals) string {
	name := fmt.Sprint("revision ", side.Revision)
	switch {
	case side.Digest == "":
		return "nothing"
	case side.Revision == 0:
		name = "the files"
	}
	return fmt.Sprintf("%s (%s), %s", name, store.ShortDigest(side.Digest), counted(side.Tools, "tool"))
}

func printToolChange(w io.Writer, colours palette, tool diff.Tool) {
	mark, colour, from, to := "~", yellow, tool.From, tool.To
	switch tool.Change {
	case diff.Added:
		mark, colour, from = "+", green, to
	case diff.Removed:
		mark, colour, to = "-", red, from
	case diff.Moved:
		mark, colour = " ", faint
	case diff.Changed:
	}
	level := string(to.Level)
	if from.Level != to.Level {
		level = fmt.Sprintf("%s → %s", from.Level, to.Level)
	}
	fmt.Fprintf(w, "%s: %s, %s tokens", colours.paint(colour, mark+" "+printable(tool.Name)), level, growth(from.Tokens, to.Tokens))
	if from.Tokens != from.FullTokens || to.Tokens != to.FullTokens {
		fmt.Fprintf(w, "; at Full %s", growth(from.FullTokens, to.FullTokens))
	}
	fmt.Fprintln(w)
	printFields(w, colours, tool.Fields)
}

func printFields(w io.Writer, colours palette, fields []diff.Field) {
	for _, field := range fields {
		fmt.Fprintf(w, "    %s\n", printable(field.Path))
		if field.Reordered {
			fmt.Fprintln(w, "      its keys are in another order")
		}
		if field.From != nil {
			fmt.Fprintf(w, "      %s\n", colours.paint(red, "- "+printable(string(field.From))))
		}
		if field.To != nil {
			fmt.Fprintf(w, "      %s\n", colours.paint(green, "+ "+printable(string(field.To))))
		}
	}
}
