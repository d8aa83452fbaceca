package catalog

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// maxArgumentBytes is Linux's limit on one argument or variable, less its final NUL.
	maxArgumentBytes = 128<<10 - 1
	// maxCommandBytes is half of what Linux usually allows for all of them, and their pointers.
	maxCommandBytes = 1 << 20
	pointerBytes    = 8
)

// fill puts the arguments in the command, the script's variables and the standard input.
func (b *Binder) fill(bound *Bound) error {
	values := make([]string, len(b.stdin.names))
	for i, name := range b.stdin.names {
		values[i] = argumentText(bound.Arguments.Get(name))
	}
	bound.Stdin = b.stdin.fill(values)
	for _, e := range b.command {
		filled, err := e.spread(bound.Arguments)
		if err != nil {
			return err
		}
		bound.Command = append(bound.Command, filled...)
	}
	if b.script != "" {
		if err := b.setVariables(bound); err != nil {
			return err
		}
	}
	size := 0
	for _, text := range slices.Concat(bound.Command, bound.Variables) {
		size += len(text) + 1 + pointerBytes
	}
	if size > maxCommandBytes {
		return advice("The arguments are too long for one command: make several smaller calls.")
	}
	return nil
}

// argumentText is a string itself, nothing for an absent value, and JSON for the rest.
func argumentText(value *schema.Node) string {
	switch {
	case isAbsent(value):
		return ""
	case value.Is(schema.Array) || value.Is(schema.Object):
		return string(value.Marshal())
	}
	return value.Text
}

func isAbsent(value *schema.Node) bool { return value == nil || value.Is(schema.Null) }

// spread returns the element once, once for each item of an array, or not at all.
func (e element) spread(arguments *schema.Node) ([]string, error) {
	values := make([]string, len(e.names))
	list := -1
	for i, name := range e.names {
		value := arguments.Get(name)
		switch {
		case isAbsent(value) || value.Is(schema.Array) && len(value.Items) == 0:
			if e.anchored {
				return nil, advice("Give a value for %q: it cannot be empty.", name)
			}
			return nil, nil
		case !value.Is(schema.Array):
			values[i] = argumentText(value)
		case list >= 0:
			return nil, advice("Only one of %q and %q can be an array.", e.names[list], name)
		default:
			list = i
		}
	}
	if list < 0 {
		text, err := e.fillChecked(values)
		return []string{text}, err
	}
	var texts []string
	size := 0
	for _, item := range arguments.Get(e.names[list]).Items {
		values[list] = argumentText(item)
		text, err := e.fillChecked(values)
		if err != nil {
			return nil, err
		}
		// The rest of the element is repeated, which could multiply a large value.
		if texts, size = append(texts, text), size+len(text); size > maxCommandBytes {
			break
		}
	}
	return texts, nil
}

func (e element) fillChecked(values []string) (string, error) {
	text := e.fill(values)
	if len(values) == 0 {
		return text, nil
	}
	blamed := e.names[max(0, slices.IndexFunc(values, func(value string) bool { return value != "" }))]
	switch {
	case !e.operand && !e.isOption() && strings.HasPrefix(text, "-"):
		return "", advice("%q cannot start with \"-\", which the program would take for an option. If it is a path, start it with \"./\".", blamed)
	case e.isOption() && text == e.literals[0] && !strings.Contains(text, "="):
		// A bare -C would take the next element for its value.
		return "", advice("%q cannot be empty: give a value or leave it out.", blamed)
	}
	return text, checkExecutable(text, strings.Join(e.names, `" or "`))
}

// checkExecutable refuses what the kernel cannot pass to a program.
func checkExecutable(text, name string) error {
	if len(text) > maxArgumentBytes {
		return advice(`"%.200s" is too long for a command: keep it under 128 KiB.`, name)
	}
	if strings.Contains(text, "\x00") {
		return advice(`"%.200s" cannot hold a NUL character.`, name)
	}
	return nil
}

func (b *Binder) setVariables(bound *Bound) error {
	for _, member := range bound.Arguments.Members {
		if isAbsent(member.Value) {
			continue
		}
		variable := argumentVariable(member.Key)
		assignment := variable + "=" + argumentText(member.Value)
		err := checkExecutable(assignment, member.Key)
		switch {
		case err == nil:
			bound.Variables = append(bound.Variables, assignment)
		case !slices.Contains(b.stdin.names, member.Key) || strings.Contains(b.script, variable):
			return err
		}
	}
	return nil
}

// ShellCommand returns the command that runs a Shell tool's text.
func ShellCommand(shell string, arguments *schema.Node) ([]string, error) {
	text := arguments.Get("command").Str()
	// After "--", a command that starts with a dash is not an option of the shell.
	return []string{shell, "-c", endOfOptions, text}, checkExecutable(text, "command")
}
