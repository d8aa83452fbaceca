package schema

import (
	"slices"
	"strings"
)

// Upgrade rewrites the schema n in draft 2020-12, and reports whether any
// keyword was in an older draft's form. It goes by the keywords themselves,
// because real schemas mix drafts whatever their $schema says. It removes
// $schema and identifiers, and leaves each $ref as a pointer from the root.
func (n *Node) Upgrade() (changed bool) {
	n.Rearrange(func() {}) // Brings targets under unknown keywords into the walk below.
	n.Rearrange(func() {
		n.Walk(func(s *Node) {
			for _, key := range [...]string{"$schema", "$id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"} {
				s.Delete(key)
			}
			for _, upgrade := range [...]func(*Node) bool{upgradeBounds, upgradeTuple, upgradeDependencies, upgradeNullable} {
				changed = upgrade(s) || changed
			}
			upgradeDefinitions(s)
		})
	})
	return changed
}

// upgradeBounds rewrites draft 4's {"minimum": 0, "exclusiveMinimum": true}.
func upgradeBounds(s *Node) (changed bool) {
	for _, keys := range [...][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
		if bound, exclusive := keys[0], keys[1]; s.Get(exclusive).Is(Bool) {
			changed = true
			if s.Delete(exclusive).IsTrue() {
				s.Rename(bound, exclusive)
			}
		}
	}
	return changed
}

func upgradeTuple(s *Node) bool {
	if !s.Get("items").Is(Array) {
		s.Delete("additionalItems") // It has no effect without a tuple.
		return false
	}
	if len(s.Get("items").Items) == 0 {
		s.Delete("items")
	}
	s.Rename("items", "prefixItems")
	s.Rename("additionalItems", "items")
	return true
}

func upgradeDependencies(s *Node) bool {
	dependencies := s.Delete("dependencies")
	if dependencies == nil {
		return false
	}
	indexes := map[string]*Index{}
	for _, m := range dependencies.Members {
		keyword := "dependentSchemas"
		if m.Value.Kind == Array {
			keyword = "dependentRequired"
		}
		if indexes[keyword] == nil {
			indexes[keyword] = new(s.Ensure(keyword, Object).Index())
		}
		indexes[keyword].Set(m.Key, m.Value)
	}
	return true
}

// upgradeNullable rewrites OpenAPI 3.0's way of allowing null.
func upgradeNullable(s *Node) bool {
	if !s.Get("nullable").IsTrue() || !s.Get("type").Is(String) || s.HasType("null") {
		return false
	}
	s.Delete("nullable")
	s.Set("type", NewArray(s.Get("type"), NewString("null")))
	return true
}

func upgradeDefinitions(s *Node) {
	if s.Get("$defs") == nil {
		s.Rename("definitions", "$defs")
	}
	if definitions := s.Delete("definitions").Fields(); len(definitions) > 0 {
		defs := s.Ensure("$defs", Object).Index()
		for _, m := range definitions {
			defs.Add(m.Key, m.Value)
		}
	}
}

// knownDraft reports whether a $schema names a draft that Upgrade reads.
func knownDraft(uri string) bool {
	_, path, _ := strings.Cut(strings.TrimSuffix(uri, "#"), "://json-schema.org/")
	return slices.Contains([]string{"schema", "draft-04/schema", "draft-06/schema", "draft-07/schema", "draft/2019-09/schema", "draft/2020-12/schema"}, path)
}
