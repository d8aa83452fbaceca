package provider

import "github.com/toolcrib/toolcrib/internal/catalog/schema"

// merge moves into s the keywords of other schemas that apply to the same
// value. Those that s has with another value go under allOf.
func merge(s *schema.Node, others ...*schema.Node) {
	keywords := s.Index()
	addParts := func(parts ...*schema.Node) {
		if keywords.Get("allOf") == nil {
			keywords.Set("allOf", schema.NewArray())
		}
		all := keywords.Get("allOf")
		all.Items = append(all.Items, parts...)
	}
	var required []string
	var properties []schema.Member
	for _, other := range others {
		for _, group := range [...][]string{{"if", "then", "else"}, {"contains", "minContains", "maxContains"}} {
			// These mean something only beside their own "if" or "contains".
			if keywords.Get(group[0]) != nil && other.Get(group[0]) != nil {
				addParts(schema.NewObject(other.Take(isOneOf(group...))...))
			}
		}
		for _, m := range other.Members {
			switch own := keywords.Get(m.Key); {
			case own == nil:
				keywords.Set(m.Key, m.Value)
			case m.Key == "required":
				required = append(required, m.Value.Strings()...)
			case m.Key == "allOf":
				addParts(m.Value.Items...)
			case m.Key == "properties":
				properties = append(properties, m.Value.Members...)
			case m.Key == "description" || m.Key == "default" || m.Key == "examples" || !informsModel(m):
				// For annotations, the outer schema's value wins.
			case !own.Equal(m.Value):
				addParts(schema.NewObject(m))
			}
		}
	}
	require(s, required)
	mergeProperties(s.Get("properties"), properties)
}

func mergeProperties(properties *schema.Node, more []schema.Member) {
	index, others := properties.Index(), map[*schema.Node][]*schema.Node{}
	for _, p := range more {
		switch own := index.Get(p.Key); {
		case own == nil || own.IsTrue() || p.Value.IsFalse():
			index.Set(p.Key, p.Value)
		case own.Is(schema.Object):
			others[own] = append(others[own], p.Value)
		}
	}
	for own, parts := range others {
		merge(own, parts...)
	}
}

func require(s *schema.Node, names []string) {
	if len(names) == 0 {
		return
	}
	required := s.Ensure("required", schema.Array)
	present := required.StringSet()
	for _, name := range names {
		if !present[name] {
			required.Items, present[name] = append(required.Items, schema.NewString(name)), true
		}
	}
}
