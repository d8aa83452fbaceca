package importer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

var (
	// inputKeys and outputKeys are where sources keep a tool's schemas, in order of preference.
	inputKeys  = []string{"inputSchema", "input_schema", "parametersJsonSchema", "parameters_json_schema", "parameters", "arguments"}
	outputKeys = []string{"outputSchema", "output_schema"}

	// inputLikeKey and outputLikeKey match other names that people give those schemas.
	inputLikeKey  = regexp.MustCompile(`(?i)schema|param|^arg(s|ument)|^inputs?$|^properties$|^required$`)
	outputLikeKey = regexp.MustCompile(`(?i)output|result|return|response`)
)

// flatten returns a tool's fields as one object. OpenAI and Bedrock nest them
// under one key, and people often leave some of them beside that key.
func flatten(outer *schema.Node) *schema.Node {
	for _, key := range []string{"function", "toolSpec"} {
		if !outer.Get(key).Is(schema.Object) {
			continue
		}
		inner := outer.Delete(key)
		tool := inner.Index()
		for _, m := range outer.Members {
			if isEmpty(tool.Get(m.Key)) {
				tool.Set(m.Key, m.Value)
			} else if !tool.Get(m.Key).Equal(m.Value) {
				tool.Set(m.Key+" beside "+key, m.Value) // Kept only to be reported, if it is a schema.
			}
		}
		return inner
	}
	return outer
}

// isEmpty reports whether a value says nothing, as a schema with no parameters does.
func isEmpty(n *schema.Node) bool {
	saysSomething := func(m schema.Member) bool { return m.Key != "type" && !isBlank(m.Value) }
	return isBlank(n) || n.Is(schema.Object) && !slices.ContainsFunc(n.Members, saysSomething)
}

func isBlank(n *schema.Node) bool {
	return n == nil || n.Is(schema.Null) || len(n.Text)+len(n.Items)+len(n.Members) == 0
}

// firstOf returns the first of the keys' values that is not null.
func firstOf(object *schema.Node, keys ...string) *schema.Node {
	for _, key := range keys {
		if value := object.Get(key); value != nil && !value.Is(schema.Null) {
			return value
		}
	}
	return nil
}

// checkAudience refuses a tool that its server offers only to its own user interface.
func checkAudience(meta *schema.Node) error {
	if visibility := meta.Get("ui").Get("visibility"); visibility != nil && !visibility.Is(schema.Null) && !slices.Contains(visibility.Strings(), "model") {
		return fmt.Errorf("it is for the server's own app, not for models: _meta.ui.visibility is %.60s", visibility.Marshal())
	}
	if meta.Get("openai/visibility").Str() == "private" {
		return errors.New(`it is for the server's own app, not for models: _meta's openai/visibility is "private"`)
	}
	return nil
}

// findInput returns a tool's input schema, or nil if it has no parameters. It
// fails if the tool's only parameters are somewhere that it does not read.
func (c *converter) findInput(tool *schema.Node) (*schema.Node, error) {
	input := firstOf(tool, inputKeys...)
	for _, key := range inputKeys {
		if isEmpty(input) && !isEmpty(tool.Get(key)) {
			input = tool.Get(key)
		}
	}
	if kind := tool.Get("type").Str(); kind != "" && kind != "function" && kind != "object" && input == nil {
		return nil, fmt.Errorf("it is a provider's own tool, of type %.60q, and has no schema", kind)
	}
	output := firstOf(tool, outputKeys...)
	for _, m := range tool.Fields() {
		switch {
		case m.Value == output || input != nil && m.Value.Equal(input) || !looksLikeSchema(m):
		case isEmpty(input) && !outputLikeKey.MatchString(m.Key):
			return nil, fmt.Errorf("its parameters seem to be in %.60q, which is not read: write them as a JSON Schema in inputSchema", m.Key)
		default:
			c.notef("left out %.60q, which looks like a schema or a part of one", m.Key)
		}
	}
	switch {
	case len(input.Fields()) == 1 && input.Get("json") != nil: // Bedrock's wrapper.
		return input.Get("json"), nil
	case input.Is(schema.Array):
		return schemaOfList(input.Items)
	}
	for _, m := range input.Fields() {
		if !schema.IsKeyword(m.Key) && m.Value.Get("type") != nil {
			c.notef(`input schema: %.60q looks like a parameter, but is not under "properties", so it is ignored`, m.Key)
		}
	}
	return input, nil
}

func looksLikeSchema(m schema.Member) bool {
	value := m.Value
	if value.Is(schema.String) {
		value, _ = schema.Parse([]byte(value.Text))
	}
	if isEmpty(value) || !value.Is(schema.Object) && !value.Is(schema.Array) {
		return false
	}
	return inputLikeKey.MatchString(m.Key) || value.Get("properties") != nil ||
		slices.ContainsFunc(value.Items, func(item *schema.Node) bool { return item.Get("name") != nil && item.Get("type") != nil })
}

// schemaOfList makes a schema of a list of parameters, as Docker's MCP registry
// writes them. A list marks either its required parameters or its optional ones.
func schemaOfList(list []*schema.Node) (*schema.Node, error) {
	marksRequired := slices.ContainsFunc(list, func(p *schema.Node) bool { return p.Get("required").Is(schema.Bool) })
	properties, required := schema.NewObject(), schema.NewArray()
	byName := properties.Index()
	for i, p := range list {
		name := p.Get("name")
		if name.Str() == "" || byName.Get(name.Text) != nil {
			return nil, fmt.Errorf("parameter %d of its list has no name, or that of an earlier one", i+1)
		}
		if p.Get("required").IsTrue() || !marksRequired && !p.Get("optional").IsTrue() {
			required.Items = append(required.Items, name)
		}
		p.Take(func(m schema.Member) bool {
			return m.Key == "name" || m.Key == "optional" || m.Key == "required" && m.Value.Is(schema.Bool) || m.Key == "type" && isBlank(m.Value)
		})
		if p.Get("description") == nil {
			p.Rename("desc", "description")
		}
		if nested := p.Get("schema"); nested.Is(schema.Object) { // As in OpenAPI.
			p.Delete("schema")
			for _, m := range nested.Members {
				p.Set(m.Key, m.Value)
			}
		}
		byName.Set(name.Text, p)
	}
	root := schema.NewObject(schema.Member{Key: "type", Value: schema.NewString("object")}, schema.Member{Key: "properties", Value: properties})
	if len(required.Items) > 0 {
		root.Set("required", required)
	}
	return root, nil
}
