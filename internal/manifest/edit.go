package manifest

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// KeyIndex returns where a mapping's key is in its Content, or -1.
func KeyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// Member returns the value under a mapping's key, or nil.
func Member(mapping *yaml.Node, key string) *yaml.Node {
	if i := KeyIndex(mapping, key); i >= 0 {
		return mapping.Content[i+1]
	}
	return nil
}

// SetMember changes a mapping's value and keeps its comments. A nil value removes the key.
func SetMember(mapping *yaml.Node, key string, value *yaml.Node) {
	switch i := KeyIndex(mapping, key); {
	case i < 0 && value != nil:
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: key}, value)
	case i >= 0 && value == nil:
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	case i >= 0:
		old := mapping.Content[i+1]
		value.HeadComment, value.LineComment, value.FootComment = old.HeadComment, old.LineComment, old.FootComment
		mapping.Content[i+1] = value
	}
}

// Editable reports whether a resource is block YAML in which a change stays
// where it is made. One to an anchored value would change its aliases too.
func Editable(resource *yaml.Node) bool {
	return resource.Style&yaml.FlowStyle == 0 && Member(resource, "spec") != nil && !hasAlias(resource)
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}
