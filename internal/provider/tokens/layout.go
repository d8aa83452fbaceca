package tokens

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// function is the part of a tool that reaches the model.
type function struct {
	name, description string
	parameters        *schema.Node
	// escapesHTML is set for Ollama, whose JSON reaches the model with \u003c in place of <.
	escapesHTML bool
	// line is the declaration on one line, which several layouts hold. It is made on first use.
	line []byte
}

func (f *function) declaration() *schema.Node {
	return schema.NewObject(
		schema.Member{Key: "name", Value: schema.NewString(f.name)},
		schema.Member{Key: "description", Value: schema.NewString(f.description)},
		schema.Member{Key: "parameters", Value: f.parameters},
	)
}

func (f *function) declarationLine() []byte {
	if f.line == nil {
		f.line = lineJSON(f.declaration(), false)
	}
	return f.line
}

// lineJSON writes as a chat template's tojson does: on one line, with a space after each comma and colon.
func lineJSON(n *schema.Node, escapeHTML bool) []byte {
	return formatJSON(n, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true),
		jsontext.EscapeForHTML(escapeHTML), jsontext.EscapeForJS(escapeHTML))
}

func formatJSON(n *schema.Node, style ...jsontext.Options) []byte {
	compact := n.Marshal()
	// A Node is always valid JSON, so its keys need not be checked.
	text, _ := jsontext.AppendFormat(make([]byte, 0, 2*len(compact)), compact, append(style, jsontext.AllowDuplicateNames(true))...)
	return text
}

// jsonLine is Qwen's layout.
func (f *function) jsonLine() []byte {
	line := f.declarationLine()
	if f.escapesHTML {
		line = lineJSON(f.declaration(), true)
	}
	return slices.Concat([]byte(`{"type": "function", "function": `), line, []byte("}\n"))
}

// indentedJSON is Llama's layout.
func (f *function) indentedJSON() []byte {
	tool := schema.NewObject(schema.Member{Key: "type", Value: schema.NewString("function")}, schema.Member{Key: "function", Value: f.declaration()})
	return append(formatJSON(tool, jsontext.WithIndent("    ")), "\n\n"...)
}

// taggedJSON stands for Claude's layout, which is said only to hold the JSON.
func (f *function) taggedJSON() []byte {
	return slices.Concat([]byte("<function>"), f.declarationLine(), []byte("</function>\n"))
}

// xml is Qwen3-Coder's layout: elements for the tool and its parameters, and JSON below them.
func (f *function) xml() []byte {
	b := fmt.Appendf(nil, "<function>\n<name>%s</name>\n<description>%s</description>\n<parameters>\n", f.name, f.description)
	for _, p := range f.parameters.Get("properties").Fields() {
		b = fmt.Appendf(b, "<parameter>\n<name>%s</name>\n", p.Key)
		for _, m := range p.Value.Members {
			b = f.appendElement(b, m)
		}
		b = append(b, "</parameter>\n"...)
	}
	for _, m := range f.parameters.Members {
		if m.Key != "type" && m.Key != "properties" {
			b = f.appendElement(b, m)
		}
	}
	return append(b, "</parameters>\n</function>\n"...)
}

func (f *function) appendElement(b []byte, m schema.Member) []byte {
	text := m.Value.Text
	if !m.Value.Is(schema.String) {
		text = string(lineJSON(m.Value, f.escapesHTML))
	}
	return fmt.Appendf(b, "<%s>%s</%[1]s>\n", m.Key, text)
}
