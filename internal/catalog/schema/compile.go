package schema

import (
	"bytes"
	"fmt"
	"slices"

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

// The library searches a list of all that one call compiles, which is quadratic.
// So each call gets one schema, after those inside it, and each $ref is linked here.
func compile(data []byte, patterns func(string) (*Pattern, error)) (*jsonschema.Schema, error) {
	const location = "urn:toolcrib:schema"
	root, err := Load(data)
	if err != nil {
		return nil, err
	}
	type part struct {
		schema, target *Node
		pointer        string
	}
	var parts []part
	targets := root.Targets()
	// Any call would compile the document's own root, so the schema stands below it.
	document := NewObject(Member{"$defs", NewObject(Member{"root", root})})
	root.walkPointers("#/$defs/root", func(pointer string, s *Node) {
		parts = append(parts, part{s, targets[s.Get("$ref").Str()], pointer})
		s.Rename("$ref", "$comment") // Left empty, the schema would compile to true.
	})
	c, err := newCompiler(location, document, patterns)
	if err != nil {
		return nil, err
	}
	compiled := make(map[*Node]*jsonschema.Schema, len(parts))
	for _, p := range slices.Backward(parts) {
		if compiled[p.schema], err = c.Compile(location + p.pointer); err != nil {
			return nil, err
		}
	}
	for _, p := range parts {
		compiled[p.schema].Ref = compiled[p.target]
	}
	return compiled[root], nil
}

func newCompiler(location string, document *Node, patterns func(string) (*Pattern, error)) (*jsonschema.Compiler, error) {
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(document.Marshal()))
	if err != nil {
		return nil, fmt.Errorf("decode schema: %w", err)
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(nil) // The default one reads files.
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) { return patterns(pattern) })
	if err := c.AddResource(location, decoded); err != nil {
		return nil, fmt.Errorf("add schema: %w", err)
	}
	return c, nil
}
