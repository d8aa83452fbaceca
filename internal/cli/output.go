package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// output is the value of -o.
type output struct{ json bool }

func (o *output) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "text, or json for scripts")
	complete(cmd, "output", func(*cobra.Command) []string { return []string{"text", "json"} })
}

func (o *output) Type() string { return "format" }

func (o *output) String() string {
	if o.json {
		return "json"
	}
	return "text"
}

func (o *output) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("write text or json")
	}
	o.json = value == "json"
	return nil
}

// suggestOutFlag helps those who expect -o to name the output file, as it does for a compiler.
func suggestOutFlag(cmd *cobra.Command, err error) error {
	invalid, isInvalid := errors.AsType[*pflag.InvalidValueError](err)
	unknown, isUnknown := errors.AsType[*pflag.NotExistError](err)
	aboutOutput := isInvalid && invalid.GetFlag().Name == "output" || isUnknown && slices.Contains([]string{"o", "output"}, unknown.GetSpecifiedName())
	if aboutOutput && cmd.Flags().Lookup("out") != nil {
		return fmt.Errorf("%w (to say where to write, use --out)", err)
	}
	return err
}

// show prints a command's result as -o asks: as JSON, or else with printText.
func show[T any](cmd *cobra.Command, out output, result T, printText func(io.Writer, T) error) error {
	if out.json {
		return printJSON(cmd.OutOrStdout(), result)
	}
	return printText(cmd.OutOrStdout(), result)
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printable puts a resource's text on one line, without anything that a terminal would obey.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// printableLines is printable for text that keeps its lines.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

const warningPrefix = "warning:"

func warn(w io.Writer, text string) { fmt.Fprintln(w, warningPrefix, printable(text)) }

func printField(w io.Writer, colours palette, label, value string) {
	fmt.Fprintf(w, "%s %s\n", colours.paint(bold, fmt.Sprintf("%-8s", label)), value)
}

// thousands writes a count as 12,345.
func thousands(n int) string { return english.Sprint(n) }

var english = message.NewPrinter(language.English)

// counted writes "1 tool" or "1,200 tools".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return thousands(n) + " " + noun
}

// growth writes "90 → 120 (+30)", or the one number if it did not change.
func growth(from, to int) string {
	if from == to {
		return thousands(to)
	}
	return english.Sprintf("%d → %d (%+d)", from, to, to-from)
}

// The SGR codes that a palette paints with.
const (
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

// palette paints text for a terminal, and leaves it plain for anything else.
type palette struct{ on bool }

func newPalette(w io.Writer) palette {
	return palette{on: isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (p palette) paint(code, text string) string {
	if !p.on || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
