package catalog

import (
	"cmp"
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
	// maxFilledBytes bounds a template that repeats a long value many times.
	maxFilledBytes = 32 << 20
)

// fill puts the arguments in the request, or in the command, the script's variables and the standard input.
func (b *Binder) fill(bound *Bound) (err error) {
	if b.request != nil {
		bound.Request, err = b.fillRequest(bound.Arguments)
		return err
	}
	if bound.Stdin, err = b.stdin.fill(b.stdin.values(bound.Arguments)); err != nil {
		return err
	}
	size := 0
	for _, e := range b.command {
		filled, err := e.spread(bound.Arguments)
		if size += execBytes(filled...); err != nil || size > maxCommandBytes {
			return cmp.Or(err, errTooLong)
		}
		bound.Command = append(bound.Command, filled...)
	}
	if b.script != "" {
		if err := b.setVariables(bound); err != nil {
			return err
		}
	}
	if size+execBytes(bound.Variables...) > maxCommandBytes {
		return errTooLong
	}
	return nil
}

var errTooLong = modelError("The arguments are too long for one command: make several smaller calls.")

// execBytes is what the texts count towards the kernel's limit.
func execBytes(texts ...string) (size int) {
	for _, text := range texts {
		size += len(text) + 1 + pointerBytes
	}
	return size
}

// values returns the argument for each placeholder, or nil where it is absent.
func (t template) values(arguments *schema.Node) []*schema.Node {
	values, index := make([]*schema.Node, len(t.placeholders)), arguments.Index()
	for i, p := range t.placeholders {
		if values[i] = arguments; p.name != "" {
			values[i] = index.Get(p.name)
		}
	}
	return values
}

func (t template) fill(values []*schema.Node) (string, error) {
	var text strings.Builder
	for i, p := range t.placeholders {
		text.WriteString(t.literals[i])
		if text.WriteString(p.text(values[i])); text.Len() > maxFilledBytes {
			return "", errTooLong
		}
	}
	text.WriteString(t.literals[len(values)])
	return text.String(), nil
}

func (p placeholder) text(value *schema.Node) (text string) {
	if p.asJSON {
		text = string(cmp.Or(value, &schema.Node{Kind: schema.Null}).Marshal())
	} else {
		text = argumentText(value)
	}
	if p.inString {
		quoted := schema.NewString(text).Marshal()
		return string(quoted[1 : len(quoted)-1])
	}
	return text
}

// argumentText returns a string without quotes, "" for an absent value, and JSON for any other.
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
	values, list := e.values(arguments), -1
	for i, p := range e.placeholders {
		spreads := values[i].Is(schema.Array) && !p.asJSON
		switch {
		case isAbsent(values[i]) || spreads && len(values[i].Items) == 0:
			if e.positional {
				return nil, modelError("Give a value for %q: it cannot be empty.", p.name)
			}
			return nil, nil
		case spreads && list >= 0:
			return nil, modelError("Only one of %q and %q can be an array.", e.placeholders[list].name, p.name)
		case spreads:
			list = i
		}
	}
	if list < 0 {
		text, err := e.fillChecked(values)
		return []string{text}, err
	}
	var texts []string
	size := 0
	for _, item := range values[list].Items {
		values[list] = item
		text, err := e.fillChecked(values)
		// The rest of the element is repeated, which could multiply a large value.
		if size += execBytes(text); err != nil || size > maxCommandBytes {
			return nil, cmp.Or(err, errTooLong)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (e element) fillChecked(values []*schema.Node) (string, error) {
	text, err := e.fill(values)
	if err != nil || len(values) == 0 {
		return text, err
	}
	names := make([]string, len(values))
	for i, p := range e.placeholders {
		names[i] = cmp.Or(p.name, "arguments")
	}
	blamed := names[max(0, slices.IndexFunc(values, func(value *schema.Node) bool { return !value.Is(schema.String) || value.Text != "" }))]
	switch {
	case !e.operand && !e.isOption() && strings.HasPrefix(text, "-"):
		return "", modelError("%q cannot start with \"-\", which the program would take for an option. If it is a path, start it with \"./\".", blamed)
	case e.isOption() && text == e.literals[0] && !strings.Contains(text, "="):
		// A bare -C would take the next element for its value.
		return "", modelError("%q cannot be empty: give a value or leave it out.", blamed)
	}
	return text, checkExecutable(text, strings.Join(names, `" or "`))
}

// checkExecutable refuses what the kernel cannot pass to a program.
func checkExecutable(text, name string) error {
	if len(text) > maxArgumentBytes {
		return modelError(`"%.200s" is too long for a command: keep it under 128 KiB.`, name)
	}
	if strings.Contains(text, "\x00") {
		return modelError(`"%.200s" cannot hold a NUL character.`, name)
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
		case !b.stdin.uses(member.Key) || strings.Contains(b.script, variable):
			return err
		}
	}
	return nil
}
