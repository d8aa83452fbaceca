package importer_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// drawer makes a value from a tool's schema alone.
type drawer struct {
	*rand.Rand
	all bool
	try int
}

func (d drawer) value(s *schema.Node) *schema.Node {
	if branches := s.Get("anyOf").Elements(); len(branches) > 0 {
		return d.value(withBranch(s, branches[d.IntN(min(d.try+1, len(branches)))]))
	}
	if values := s.Get("enum").Elements(); len(values) > 0 {
		return cmp.Or(s.Get("default"), values[0])
	}
	atLeast := func(keyword string, least float64) int {
		return int(max(least, cmp.Or(nanAsZero(s.Get(keyword).Float()), least)))
	}
	switch {
	case s.Get("const") != nil:
		return s.Get("const")
	case s.Get("type").Str() == "null":
		return &schema.Node{Kind: schema.Null}
	case s.HasType("object") || s.Get("properties") != nil:
		return d.object(s)
	case s.HasType("array"):
		list := schema.NewArray()
		for _, item := range s.Get("prefixItems").Elements() {
			list.Items = append(list.Items, d.value(item))
		}
		for len(list.Items) < atLeast("minItems", 1) {
			list.Items = append(list.Items, d.value(s.Get("items")))
		}
		return list
	case s.HasType("boolean"):
		return &schema.Node{Kind: schema.Bool, Text: "true"}
	case !s.HasType("string") && (s.HasType("integer") || s.HasType("number")):
		return &schema.Node{Kind: schema.Number, Text: strconv.Itoa(atLeast("minimum", 1))}
	case s.Get("pattern") != nil:
		return schema.NewString(rapid.StringMatching(s.Get("pattern").Text).Example(d.try))
	}
	formats := map[string]string{"date-time": "2027-01-02T03:04:05Z", "date": "2027-01-02", "byte": "AAE=", "uri": "https://example.com/", "email": "a@example.com"}
	text := awkward + strings.Repeat("x", atLeast("minLength", 0))
	if s.Get("maxLength").Float() < float64(len(text)) {
		text = strings.Repeat("x", atLeast("minLength", 1))
	}
	return schema.NewString(cmp.Or(formats[s.Get("format").Str()], text))
}

func nanAsZero(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return f
}

func withBranch(s, branch *schema.Node) *schema.Node {
	both := s.Clone()
	both.Delete("anyOf")
	for _, m := range branch.Members {
		if own := both.Get(m.Key); own != nil && (m.Key == "required" || m.Key == "properties") {
			own.Items, own.Members = append(own.Items, m.Value.Items...), append(own.Members, m.Value.Members...)
		} else {
			both.Set(m.Key, m.Value)
		}
	}
	return both
}

func (d drawer) object(s *schema.Node) *schema.Node {
	value, required := schema.NewObject(), s.Get("required").StringSet()
	for _, p := range s.Get("properties").Fields() {
		// Nothing can be drawn for an object whose fields the tool does not describe.
		inner := cmp.Or(p.Value.Get("items"), p.Value)
		isOpaque := (inner.HasType("object") || inner.HasType("array")) && cmp.Or(inner.Get("properties"), inner.Get("additionalProperties"), inner.Get("items")) == nil
		// Later tries leave some out, since a document may forbid two together.
		wanted := d.all && !isOpaque && (d.try < tries/2 || d.IntN(2) == 0) || float64(len(value.Members)) < s.Get("minProperties").Float()
		if required[p.Key] || wanted && p.Key != "base64" {
			value.Set(p.Key, d.value(p.Value))
		}
	}
	// A form has no way to write an empty object.
	if properties := s.Get("properties").Fields(); len(value.Members) == 0 && len(properties) > 0 && d.try >= tries/2 {
		p := properties[d.IntN(len(properties))]
		value.Set(p.Key, d.value(p.Value))
	}
	if more := s.Get("additionalProperties"); more.Is(schema.Object) && s.Get("properties") == nil {
		value.Set("key", d.value(more))
	}
	return value
}
