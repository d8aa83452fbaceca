package tokens

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// typeScript is OpenAI's layout: a type in a namespace. What the hosted models
// keep of a schema is not documented, so this writes all that any of them, or
// gpt-oss, is known to keep, and puts every other keyword in a comment.
func (f *function) typeScript() []byte {
	w := typeWriter{targets: f.parameters.Targets()}
	w.comment(f.description, "")
	w.write("type ", f.name, " = (")
	if len(f.parameters.Get("properties").Fields()) > 0 {
		w.write("_: ")
		w.comment(f.parameters.Get("description").Str(), "")
		w.object(f.parameters, "")
	}
	w.write(") => any;\n\n")
	return w.b
}

type typeWriter struct {
	targets map[string]*schema.Node
	b       []byte
	// open holds the targets of the references that are being written.
	open []*schema.Node
}

func (w *typeWriter) write(texts ...string) {
	for _, text := range texts {
		w.b = append(w.b, text...)
	}
}

func (w *typeWriter) comment(text, indent string) {
	for line := range strings.Lines(text) {
		w.write(indent, "// ", strings.TrimSuffix(line, "\n"), "\n")
	}
}

func (w *typeWriter) object(s *schema.Node, indent string) {
	required := s.Get("required").StringSet()
	w.write("{\n")
	for _, p := range s.Get("properties").Fields() {
		w.comment(p.Value.Get("title").Str(), indent)
		w.comment(p.Value.Get("description").Str(), indent)
		w.write(indent, p.Key)
		if !required[p.Key] {
			w.write("?")
		}
		w.write(": ")
		if p.Value.Get("type").Str() == "object" {
			w.comment(p.Value.Get("description").Str(), indent) // gpt-oss is given it twice.
		}
		w.typeOf(p.Value, indent)
		w.write(",")
		w.remarks(p.Value)
		w.write("\n")
	}
	w.write(indent, "}")
}

// remarks writes the keywords that a type cannot say, such as a default or a bound.
func (w *typeWriter) remarks(s *schema.Node) {
	for _, m := range s.Members {
		switch m.Key {
		case "type", "title", "description", "enum", "const", "properties", "required", "items", "anyOf", "oneOf", "allOf", "$ref":
		default:
			if schema.IsKeyword(m.Key) && (m.Key != "additionalProperties" || m.Value.Is(schema.Object)) {
				w.write(" // ", m.Key, ": ", string(lineJSON(m.Value, false)))
			}
		}
	}
}

func (w *typeWriter) typeOf(s *schema.Node, indent string) {
	start := len(w.b)
	next := func() {
		if len(w.b) > start {
			w.write(" | ")
		}
	}
	values := s.Get("enum").Elements()
	if value := s.Get("const"); value != nil {
		values = []*schema.Node{value}
	}
	for _, value := range values {
		next()
		w.b = value.Append(w.b)
	}
	for _, keyword := range [...]string{"anyOf", "oneOf", "allOf"} {
		for _, branch := range s.Get(keyword).Elements() {
			next()
			w.inner(branch, indent)
		}
	}
	if target := w.targets[s.Get("$ref").Str()]; target != nil && !slices.Contains(w.open, target) {
		next()
		w.open = append(w.open, target)
		w.inner(target, indent)
		w.open = w.open[:len(w.open)-1]
	}
	if len(s.Get("properties").Fields()) > 0 {
		next()
		w.object(s, indent+"  ")
	}
	if items := s.Get("items"); items != nil {
		next()
		w.inner(items, indent)
		w.write("[]")
	}
	if types := s.Get("type").Strings(); len(w.b) == start || len(types) > 1 {
		next()
		w.write(strings.Join(types, " | "))
	}
	if len(w.b) == start {
		w.write("any")
	}
}

// inner writes a schema that is not a property, so its prose has no line of its own.
func (w *typeWriter) inner(s *schema.Node, indent string) {
	w.comment(s.Get("description").Str(), " ")
	w.typeOf(s, indent)
	w.remarks(s)
}
