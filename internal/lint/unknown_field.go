package lint

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/toolcrib/toolcrib/internal/spelling"
)

var listIndex = regexp.MustCompile(`\[\d+\]`)

// metadataFields are those that people write. A CRD's schema does not list them.
var metadataFields = schema.Structural{Properties: map[string]schema.Structural{"name": {}, "namespace": {}, "labels": {}, "annotations": {}}}

// suggestField says what to do about the unknown field at path in object: it
// may be misspelt, or written at the wrong depth.
func suggestField(crd *schema.Structural, object map[string]any, path string) string {
	root := &schema.Structural{Properties: maps.Clone(crd.Properties)}
	root.Properties["metadata"] = metadataFields
	path = listIndex.ReplaceAllString(path, "")
	parent, name := root, path
	for {
		first, rest, nested := strings.Cut(name, ".")
		inner := property(parent, first)
		if !nested || inner == nil {
			break
		}
		parent, name = elements(inner), rest
	}
	siblings := slices.Sorted(maps.Keys(parent.Properties))
	best := spelling.Closest(name, siblings)
	if name == "parameters" && parent.Properties["inputSchema"].Type != "" {
		best = "inputSchema" // OpenAI's name for it.
	}
	homes := slices.DeleteFunc(findFields(root, "", name, path), func(home string) bool {
		_, taken, _ := unstructured.NestedFieldNoCopy(object, strings.Split(home, ".")...)
		return taken
	})
	switch {
	case len(homes) > 0 && !strings.EqualFold(name, best):
		return "move it to " + strings.Join(homes, " or ")
	case best != "":
		return "write " + best
	case len(siblings) > 0:
		return "remove it, or write one of " + strings.Join(siblings, ", ")
	}
	return "remove it"
}

// findFields returns the paths of the shallowest fields that have a name. It
// looks inside a list only if the field was written in that list, at path.
func findFields(s *schema.Structural, prefix, name, path string) (found []string) {
	if _, declared := s.Properties[name]; declared {
		return []string{prefix + name}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		inner := property(s, key)
		if strings.HasPrefix(path, prefix+key+".") {
			inner = elements(inner)
		}
		if prefix+key != "status" {
			found = append(found, findFields(inner, prefix+key+".", name, path)...)
		}
	}
	depth := func(home string) int { return strings.Count(home, ".") }
	shallowest := math.MaxInt
	for _, home := range found {
		shallowest = min(shallowest, depth(home))
	}
	return slices.DeleteFunc(found, func(home string) bool { return depth(home) > shallowest })
}

// property returns the schema of an object's field, or nil where there is none.
func property(s *schema.Structural, name string) *schema.Structural {
	if s == nil {
		return nil
	}
	if inner, ok := s.Properties[name]; ok {
		return &inner
	}
	if s.AdditionalProperties != nil {
		return s.AdditionalProperties.Structural
	}
	return nil
}

// elements returns the schema of a list's elements, and any other as it is.
func elements(s *schema.Structural) *schema.Structural {
	if s != nil && s.Items != nil {
		return s.Items
	}
	return s
}
