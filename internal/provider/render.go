package provider

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Rendered is one tool in a provider's format.
type Rendered struct {
	Format Format
	// JSON is compact, and is what Format.Join takes.
	JSON json.RawMessage
	// Tool has the description and input schema that JSON holds.
	Tool catalog.Tool
	// Renamed maps each parameter's name as shown, where that differs, to its own.
	Renamed map[string]string
}

// Render returns a tool at a level, rewritten so that the provider neither
// rejects it nor silently drops part of it. The tool's schemas have passed
// schema.Check. An error says why this format cannot express the tool.
func (f Format) Render(t catalog.Tool, level catalog.Level) (Rendered, error) {
	rendered, err := f.render(t, level)
	if err != nil {
		return Rendered{}, fmt.Errorf("tool %q is left out of the %s format: %w", t.Name, f, err)
	}
	return rendered, nil
}

func (f Format) render(t catalog.Tool, level catalog.Level) (Rendered, error) {
	if err := f.checkName(t.Name); err != nil {
		return Rendered{}, err
	}
	t, err := t.At(level)
	if err != nil {
		return Rendered{}, err
	}
	if len(t.InputSchema) == 0 {
		t.InputSchema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	root, err := schema.Parse(t.InputSchema)
	if err != nil {
		return Rendered{}, err
	}
	root.DropUnusedDefs()
	if f == MCP {
		return renderMCP(t, root)
	}
	r := rewriter{root: root, unroll: f == Ollama}
	if err := r.rewrite(f); err != nil {
		return Rendered{}, err
	}
	if len(r.notes) > 0 {
		t.Description = strings.TrimSpace(t.Description + "\n" + strings.Join(r.notes, " "))
	}
	if f == Azure {
		t.Description = r.fitAzure(t.Description)
	}
	t.InputSchema = root.Marshal()
	return Rendered{Format: f, JSON: f.envelope(t), Tool: t, Renamed: r.renamed}, nil
}

func (f Format) checkName(name string) error {
	longest, punctuation := 64, "_-"
	if f == MCP || f == Gemini {
		longest, punctuation = 128, "_-."
	}
	if !isName(name, longest, punctuation) {
		return fmt.Errorf("a name takes 1 to %d letters, digits and any of %q", longest, punctuation)
	}
	if f == Gemini && strings.ContainsAny(name[:1], "0123456789-.") {
		return fmt.Errorf("a name starts with a letter or _, not %q", name[:1])
	}
	return nil
}

func isName(name string, longest int, punctuation string) bool {
	return name != "" && len(name) <= longest && !strings.ContainsFunc(name, func(r rune) bool {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		return !alphanumeric && !strings.ContainsRune(punctuation, r)
	})
}

// envelope writes a tool whose schema has been rewritten.
func (f Format) envelope(t catalog.Tool) []byte {
	open, schemaKey, end := "{", `"parameters":`, "}"
	switch f {
	case OpenAI, Azure, Ollama:
		open, end = `{"type":"function","function":{`, "}}"
	case OpenAIResponses:
		// With "strict" left out, Responses makes every optional parameter required.
		open, end = `{"type":"function",`, `,"strict":false}`
	case Anthropic:
		schemaKey = `"input_schema":`
	case Gemini:
		schemaKey = `"parametersJsonSchema":`
	case Bedrock:
		open, schemaKey, end = `{"toolSpec":{`, `"inputSchema":{"json":`, "}}}"
	}
	b := appendText([]byte(open), "name", t.Name)
	b = appendText(b, "description", t.Description)
	return append(append(append(b, schemaKey...), t.InputSchema...), end...)
}

// appendText appends a member and a comma, unless the text is empty, which Bedrock refuses.
func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	b = append(append(append(b, '"'), key...), `":`...)
	return append(schema.NewString(text).Append(b), ',')
}
