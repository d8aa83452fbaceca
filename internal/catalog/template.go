package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	placeholderOpen = "$(args."
	jsonSuffix      = "|json"
	allArguments    = "$(args" + jsonSuffix + ")"
	escapedOpen     = "$$("
)

// template is text with placeholders: literals[0], the value of placeholders[0],
// literals[1], and so on. It has one more literal than placeholders.
type template struct {
	literals     []string
	placeholders []placeholder
}

type placeholder struct {
	// name is empty for all the arguments together.
	name string
	// asJSON writes the value as JSON, so a string keeps its quotes.
	asJSON bool
	// inString escapes the text, because it stands inside a JSON string.
	inString bool
	// style is set only in a request.
	style Style
}

func (t template) is(literal string) bool {
	return len(t.placeholders) == 0 && t.literals[0] == literal
}

// uses reports whether the template includes the argument.
func (t template) uses(name string) bool {
	return slices.ContainsFunc(t.placeholders, func(p placeholder) bool { return p.name == name || p.name == "" })
}

// parseTemplate leaves any other "$(" as it is, since awk and make have their own uses for it.
func parseTemplate(text string) (template, error) {
	var t template
	var literal strings.Builder
	add := func(p placeholder) {
		t.literals, t.placeholders = append(t.literals, literal.String()), append(t.placeholders, p)
		literal.Reset()
	}
	for text != "" {
		switch {
		case strings.HasPrefix(text, escapedOpen):
			literal.WriteString("$(")
			text = text[len(escapedOpen):]
		case strings.HasPrefix(text, allArguments):
			add(placeholder{asJSON: true})
			text = text[len(allArguments):]
		case strings.HasPrefix(text, placeholderOpen):
			inside, rest, closed := strings.Cut(text[len(placeholderOpen):], ")")
			name, asJSON := strings.CutSuffix(inside, jsonSuffix)
			if !closed || name == "" {
				return t, errors.New(`a placeholder is unfinished: write $(args.NAME), or $$( for a literal "$("`)
			}
			add(placeholder{name: name, asJSON: asJSON})
			text = rest
		case strings.HasPrefix(text, "$(arg."):
			return t, errors.New(`write $(args.NAME), not $(arg.NAME), or $$( for a literal "$("`)
		default:
			literal.WriteByte(text[0])
			text = text[1:]
		}
	}
	t.literals = append(t.literals, literal.String())
	return t, t.markJSON(jsonPosition{})
}

// parseStdin also recognises JSON that has no key, such as ["$(args.a)", $(args.b)].
// In a command, that could as well be a pattern or a glob.
func parseStdin(text string) (template, error) {
	t, err := parseTemplate(text)
	if sample := strings.TrimSpace(strings.Join(t.literals, "0")); err == nil && json.Valid([]byte(sample)) && strings.ContainsAny(sample[:1], `["`) {
		err = t.markJSON(jsonPosition{depth: 1, sawKey: true})
	}
	return t, err
}

// markJSON finds the placeholders that stand in JSON, where plain text could add structure.
func (t template) markJSON(at jsonPosition) error {
	for i := range t.placeholders {
		for _, c := range []byte(t.literals[i]) {
			at.advance(c)
		}
		p := &t.placeholders[i]
		if at.escaped {
			return fmt.Errorf(`a backslash before the placeholder of %q would let its value end the string: write \\`, p.name)
		}
		p.inString, p.asJSON = at.inString, p.asJSON || at.sawKey && !at.inString
	}
	return nil
}

// jsonPosition follows the JSON in a text that may hold other things too, such as an HTTP request.
type jsonPosition struct {
	// depth counts the open brackets and braces. Outside them, a quote is only text.
	depth             int
	inString, escaped bool
	// afterString and sawKey recognise `"key":`, which tells JSON from other uses of brackets.
	afterString, sawKey bool
}

func (at *jsonPosition) advance(c byte) {
	switch {
	case at.escaped:
		at.escaped = false
	case at.inString:
		at.escaped, at.inString, at.afterString = c == '\\', c != '"', true
	case c == '"':
		at.inString = at.depth > 0
	case c > ' ':
		switch c {
		case '{', '[':
			at.depth++
		case '}', ']':
			at.depth = max(0, at.depth-1)
		}
		at.sawKey, at.afterString = at.depth > 0 && (at.sawKey || at.afterString && c == ':'), false
	}
}
