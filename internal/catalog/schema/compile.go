package schema

import (
	"encoding/json"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Compile checks a schema and returns its validator. As in draft 2020-12,
// "format" describes a value and never refuses one. Validating may panic
// with ErrSlowPattern, so untrusted values go through package catalog.
func Compile(data []byte) (*jsonschema.Schema, error) { return compile(data, compilePattern) }

// CompileUnicode is Compile with patterns whose \w, \d, \s and \b cover every script.
func CompileUnicode(data []byte) (*jsonschema.Schema, error) {
	return compile(data, compileUnicodePattern)
}

func compile(data []byte, patterns func(string) (*Pattern, error)) (*jsonschema.Schema, error) {
	const location = "urn:toolcrib:schema"
	root, err := Load(data)
	if err != nil {
		return nil, err
	}
	document, err := root.Plain()
	if err != nil {
		return nil, fmt.Errorf("decode schema: %w", err)
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(nil) // The default one reads files.
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) { return patterns(pattern) })
	if err := c.AddResource(location, document); err != nil {
		return nil, fmt.Errorf("add schema: %w", err)
	}
	return c.Compile(location)
}

// Plain converts n to the types that the validator takes. Strings are shared, not copied.
func (n *Node) Plain() (value any, err error) {
	switch n.Kind {
	case Bool:
		return n.IsTrue(), nil
	case String:
		return n.Text, nil
	case Number:
		return json.Number(n.Text), n.CheckRange()
	case Array:
		items := make([]any, len(n.Items))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = n.Items[i].Plain()
		}
		return items, err
	case Object:
		members := make(map[string]any, len(n.Members))
		for i := 0; i < len(n.Members) && err == nil; i++ {
			members[n.Members[i].Key], err = n.Members[i].Value.Plain()
		}
		return members, err
	default:
		return nil, nil
	}
}
