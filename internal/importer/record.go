package importer

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// sourceAnnotation holds the source's name for a tool.
	sourceAnnotation = "toolcrib.dev/imported-name"
	// recordAnnotation holds a record, which tells an edit by hand from a change in the source.
	recordAnnotation = "toolcrib.dev/imported"
)

// SourceName is what the source calls an imported Tool. It is empty for a Tool that has none.
func SourceName(t *v1alpha1.Tool) string {
	if name := t.Annotations[sourceAnnotation]; name != "" || t.Spec.Run == nil || t.Spec.Run.MCP == nil {
		return name
	}
	return t.Spec.Run.MCP.Tool
}

// field is a part of a Tool's spec that comes from the source.
type field struct {
	name string
	// key is where node is written. It differs from name for a schema, which has two forms.
	key string
	// value is for comparing. It is empty, and node returns nil, when the field is not set.
	value func(*v1alpha1.ToolSpec) string
	node  func(*v1alpha1.ToolSpec) *yaml.Node
}

// fields are in the order in which they are written.
var fields = []field{
	textField("title", func(s *v1alpha1.ToolSpec) string { return s.Title }),
	textField("description", func(s *v1alpha1.ToolSpec) string { return s.Description }),
	nodeField("readOnly", func(s *v1alpha1.ToolSpec) *yaml.Node {
		return flagNode(s.ReadOnly)
	}),
	nodeField("annotations", func(s *v1alpha1.ToolSpec) *yaml.Node {
		if s.Annotations == nil {
			return nil
		}
		return mapping(
			entry{"destructiveHint", boolNode(s.Annotations.DestructiveHint)},
			entry{"idempotentHint", boolNode(s.Annotations.IdempotentHint)},
			entry{"openWorldHint", boolNode(s.Annotations.OpenWorldHint)})
	}),
	schemaField("inputSchema", func(s *v1alpha1.ToolSpec) (string, *runtime.RawExtension) { return s.InputSchemaJSON, s.InputSchema }),
	schemaField("outputSchema", func(s *v1alpha1.ToolSpec) (string, *runtime.RawExtension) { return s.OutputSchemaJSON, s.OutputSchema }),
	requestField,
}

func textField(name string, get func(*v1alpha1.ToolSpec) string) field {
	return field{name, name, get, func(s *v1alpha1.ToolSpec) *yaml.Node { return optionalText(get(s)) }}
}

// nodeField is a scalar, or a mapping of them.
func nodeField(name string, node func(*v1alpha1.ToolSpec) *yaml.Node) field {
	return field{name, name, func(s *v1alpha1.ToolSpec) string {
		n := node(s)
		if n == nil {
			return ""
		}
		parts := []string{n.Value}
		for _, part := range n.Content {
			parts = append(parts, part.Value)
		}
		return strings.Join(parts, " ")
	}, node}
}

func schemaField(name string, get func(*v1alpha1.ToolSpec) (string, *runtime.RawExtension)) field {
	value := func(s *v1alpha1.ToolSpec) string {
		text, structured := get(s)
		if structured != nil {
			text = string(structured.Raw)
		}
		if canonical, err := schema.Canonical([]byte(text)); err == nil {
			return string(canonical)
		}
		return text
	}
	return field{name, name + "JSON", value, func(s *v1alpha1.ToolSpec) *yaml.Node {
		text, _ := get(s)
		return optionalText(text)
	}}
}

// recordOf lists a short hash of each field that the source has set, as in "title=1f0c readOnly=9a3e".
func recordOf(spec *v1alpha1.ToolSpec) string {
	var pairs []string
	for _, f := range fields {
		if value := f.value(spec); value != "" {
			pairs = append(pairs, f.name+"="+hash(value))
		}
	}
	return strings.Join(pairs, " ")
}

func hash(value string) string {
	if value == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf("%x", sum[:6])
}

// parseRecord returns the hash of each field, as it was when last imported.
func parseRecord(text string) map[string]string {
	r := map[string]string{}
	for pair := range strings.FieldsSeq(text) {
		name, sum, _ := strings.Cut(pair, "=")
		r[name] = sum
	}
	return r
}
