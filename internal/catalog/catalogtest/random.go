package catalogtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

type object = map[string]any

// RandomTool draws a tool with an awkward schema, and arguments that it accepts.
func RandomTool(t *rapid.T) (catalog.Tool, map[string]any) {
	g := generator{t: t, defs: object{}}
	root, arguments := g.object(3)
	g.combine(root, arguments)
	if len(g.defs) > 0 {
		root["$defs"] = g.defs
	}
	data, err := json.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	return catalog.Tool{Name: "random", Description: RandomProse(t), InputSchema: data}, arguments
}

// NearMisses returns valid arguments, and others that differ from them in one value and may not be.
func NearMisses(valid map[string]any) []map[string]any {
	candidates := []object{valid, {}}
	for _, name := range slices.Sorted(maps.Keys(valid)) {
		for _, other := range []any{nil, "", "abc", 0, 1.5, []any{}, object{}} {
			changed := maps.Clone(valid)
			changed[name] = other
			candidates = append(candidates, changed)
		}
	}
	return candidates
}

// RandomProse draws a text in a mix of scripts.
func RandomProse(t *rapid.T) string {
	words := []string{"Find", "files", "by name.", "e.g.", "v1.2", "(recursively)", "\n\n", "查询天气。", "ファイルを検索", "파일을", "खोजें।", "ค้นหาไฟล์", "بحث؟", "👩‍👩‍👧", "e\u0301", `"<b>"`, "12345"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 60).Draw(t, "words"), " ")
}

type generator struct {
	t    *rapid.T
	defs object
}

func (g generator) pick(n int) int { return rapid.IntRange(0, n-1).Draw(g.t, "choice") }

func (g generator) object(depth int) (s, value object) {
	names := []string{"path", "description", "title", "examples", "properties", "pattern", "$ref", "type", "definitions", "page[size]", "a/b", "名前"}
	properties, value, required := object{}, object{}, []string{}
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names), 0, 4, rapid.ID).Draw(g.t, "names") {
		properties[name], value[name] = g.described(depth - 1)
		if g.pick(2) == 0 {
			required = append(required, name)
		}
	}
	s = object{"type": "object", "properties": properties, "required": required}
	if depth < 3 && g.pick(3) == 0 {
		s["additionalProperties"] = false
	}
	return s, value
}

// combine may add a combinator, or recursion, to the root.
func (g generator) combine(root, value object) {
	switch kind := g.pick(8); kind {
	case 0, 1:
		branch, extra := g.described(1)
		root[[]string{"anyOf", "oneOf"}[kind]] = []object{{"properties": object{"id": branch}, "required": []string{"id"}}, {"required": []string{"url"}}}
		value["id"] = extra
	case 2:
		branch, extra := g.described(1)
		g.defs["base"] = object{"properties": object{"id": branch}}
		root["allOf"] = []object{{"$ref": "#/$defs/base"}, {"required": []string{"id"}}}
		value["id"] = extra
	case 3:
		root["not"] = object{"required": []string{"forbidden"}}
		root["if"], root["then"] = object{"required": []string{"url"}}, object{"properties": object{"depth": object{"type": "integer"}}}
	case 4:
		root["properties"].(object)["parent"] = object{"$ref": "#", "description": "The parent."}
		value["parent"] = maps.Clone(value)
	}
}

func (g generator) described(depth int) (s object, value any) {
	s, value = g.schema(depth)
	if g.pick(2) == 0 {
		s["description"], s["title"], s["examples"] = RandomProse(g.t), "Title", []any{value}
	}
	return s, value
}

func (g generator) schema(depth int) (s object, value any) {
	leaves := []struct {
		schema object
		value  any
	}{
		{object{"type": "string", "pattern": "[a-f]+", "maxLength": 5000}, "xyzabc"},
		{object{"type": []string{"string", "null"}, "format": "uri", "default": nil}, nil},
		{object{"type": "integer", "minimum": 0, "exclusiveMinimum": true, "default": 10}, 1},
		{object{"type": "integer", "enum": []int{1, 2}}, 2},
		{object{"const": object{"description": "data", "title": "data"}}, object{"description": "data", "title": "data"}},
		{object{"type": "array", "uniqueItems": true}, []any{1, "a"}},
		{object{"type": "array", "items": []any{object{"type": "number"}, true}, "additionalItems": false}, []any{1.5, "a"}},
		{object{"type": "array", "prefixItems": []object{{"type": "number"}}, "items": object{"type": "string"}}, []any{1.5, "a"}},
		{object{"type": "object", "patternProperties": object{"^x-": true}, "additionalProperties": false}, object{"x-a": 1}},
		{object{"type": "string", "not": object{"pattern": `\d`}}, "abc"},
		{object{"type": "string", "oneOf": []object{{"pattern": `\d`}, {"pattern": "b"}}}, "abc"},
		{object{"type": "string", "if": object{"pattern": `\d`}, "then": object{"maxLength": 1}}, "abc"},
	}
	if depth == 0 || g.pick(2) == 0 {
		leaf := leaves[g.pick(len(leaves))]
		return leaf.schema, leaf.value
	}
	kind := g.pick(6)
	if kind == 0 {
		return g.object(depth)
	}
	inner, value := g.described(depth - 1)
	switch kind {
	case 1:
		return object{"type": "array", "items": inner, "minItems": 1}, []any{value}
	case 2:
		return object{"anyOf": []object{inner, {"type": "boolean"}}}, value
	case 3:
		return object{"allOf": []object{inner}}, value
	case 4:
		return object{"type": "object", "additionalProperties": inner}, object{"key": value}
	default:
		name := fmt.Sprint("def", len(g.defs))
		g.defs[name] = inner
		return object{"$ref": "#/$defs/" + name}, value
	}
}
