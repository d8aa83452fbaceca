package catalog

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

const endOfOptions = "--"

// element is one element of a command, with what its position there implies.
type element struct {
	template
	// operand elements come after "--", where nothing is an option.
	operand bool
	// positional elements cannot be dropped without changing the meaning of another.
	positional bool
}

func (e element) isOption() bool { return !e.operand && strings.HasPrefix(e.literals[0], "-") }

// isNamed reports whether the element means the same wherever it stands: -x, --x=1 or X=1.
func (e element) isNamed() bool { return e.isOption() || strings.Contains(e.literals[0], "=") }

// mayTakeValue reports whether the element is an option whose value could be the next element.
func (e element) mayTakeValue() bool {
	return e.isOption() && len(e.placeholders) == 0 && !e.is(endOfOptions) && !strings.Contains(e.literals[0], "=")
}

func parseCommand(command []string) ([]element, error) {
	elements := make([]element, len(command))
	operand := false
	for i, text := range command {
		t, err := parseTemplate(text)
		if err != nil {
			return nil, fmt.Errorf("command[%d]: %w", i, err)
		}
		elements[i] = element{template: t, operand: operand}
		operand = operand || t.is(endOfOptions)
	}
	if len(elements) > 0 && len(elements[0].placeholders) > 0 {
		return nil, errors.New("command[0] is literal: name the program there")
	}
	for i := 1; i < len(elements)-1; i++ {
		elements[i].positional = isPositional(elements[i-1], elements[i], elements[i+1:])
	}
	return elements, nil
}

func isPositional(previous, e element, rest []element) bool {
	if e.isOption() {
		return false
	}
	if previous.mayTakeValue() {
		return true
	}
	if e.isNamed() {
		return false
	}
	// The next positional element would take this one's position. After "--",
	// programs such as git count positions from the start again.
	if end := slices.IndexFunc(rest, func(next element) bool { return next.is(endOfOptions) }); end >= 0 && !e.operand {
		rest = rest[:end]
	}
	return slices.ContainsFunc(rest, func(next element) bool { return !next.isNamed() })
}

var shells = []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "fish"}

// shellScript returns the index of the element that a shell at the given index would run for its -c, or -1.
func shellScript(elements []element, shell int) int {
	if e := elements[shell]; len(e.placeholders) > 0 || !slices.Contains(shells, path.Base(e.literals[0])) {
		return -1
	}
	runsText := false
	for i := shell + 1; i < len(elements); i++ {
		option := elements[i].literals[0]
		switch {
		case len(elements[i].placeholders) > 0 || !strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "+"):
			if runsText {
				return i
			}
			return -1
		case strings.HasPrefix(option, "--"):
		default:
			runsText = runsText || strings.Contains(option, "c")
			if strings.HasSuffix(strings.ToLower(option), "o") {
				i++ // the option's name, as in -o pipefail or -O extglob
			}
		}
	}
	return -1
}

// argumentVariable is the environment variable in which a script gets an argument.
func argumentVariable(name string) string {
	return "ARG_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
}
