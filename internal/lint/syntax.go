package lint

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	jsonschema "github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// booleanWords are text to most YAML tools, and booleans to kubectl, which reads YAML 1.1.
var booleanWords = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// booleanKeywords are those of JSON Schema that take a boolean.
var booleanKeywords = []string{
	"additionalProperties", "additionalItems", "unevaluatedProperties", "unevaluatedItems", "uniqueItems",
	"deprecated", "readOnly", "writeOnly", "nullable", "exclusiveMinimum", "exclusiveMaximum",
}

// place is where a node stands in its document.
type place struct {
	path string
	// schema is nil inside a JSON Schema, fixed arguments and metadata.
	schema *schema.Structural
	// key is that of the nearest mapping, parent.
	key    string
	parent *yaml.Node
}

// checkSyntax finds what is lost between the text and the JSON that kubectl sends.
func (r *review) checkSyntax(root *schema.Structural) { r.walk(r.Node(), place{schema: root}) }

// walk does not follow aliases: what they stand for is checked where it is written.
func (r *review) walk(node *yaml.Node, at place) {
	switch node.Kind {
	case yaml.MappingNode:
		r.walkMapping(node, at)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			r.walk(item, place{fmt.Sprintf("%s[%d]", at.path, i), elements(at.schema), at.key, at.parent})
		}
	case yaml.ScalarNode:
		r.checkScalar(node, at)
	default:
	}
}

func (r *review) walkMapping(node *yaml.Node, at place) {
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		path := strings.TrimPrefix(at.path+"."+key.Value, ".")
		if truth, misread := readsAsBoolean(key); misread {
			r.addAt(Error, key, path, fmt.Sprintf("kubectl reads the key %s as %t: write %[1]q", key.Value, truth))
			r.refused = true
		}
		if seen[key.Value] && key.Tag != "!!merge" {
			r.addAt(Error, key, path, "the key is written twice, and only the last counts: remove one")
		}
		seen[key.Value] = true
		if isCutOff(node, key, value, at) {
			r.addAt(Error, key, path, "inside { }, a comma ends the text before it: put the whole text in quotes")
		} else if value.Tag == "!!null" {
			r.checkNull(key, path)
		}
		if path != "status" {
			r.walk(value, place{path, property(at.schema, key.Value), key.Value, node})
		}
	}
}

// isCutOff recognises the rest of a text in {description: One, or two}, which YAML reads as a key.
func isCutOff(mapping, key, value *yaml.Node, at place) bool {
	return mapping.Style == yaml.FlowStyle && key != mapping.Content[0] && value.Tag == "!!null" && value.Value == "" &&
		property(at.schema, key.Value) == nil && !jsonschema.IsKeyword(key.Value)
}

func readsAsBoolean(node *yaml.Node) (truth, misread bool) {
	truth, misread = booleanWords[node.Value]
	return truth, misread && node.Kind == yaml.ScalarNode && node.Style == 0
}

func (r *review) checkScalar(node *yaml.Node, at place) {
	truth, misread := readsAsBoolean(node)
	if !misread || wantsBoolean(at) {
		return
	}
	severity := Error
	if strings.HasPrefix(at.path, "spec.arguments.fixed.") {
		// The compiler checks the value against its parameter's schema.
		severity = Warning
	}
	r.addAt(severity, node, at.path, fmt.Sprintf("kubectl reads %s as the boolean %t: write %[1]q for text, or %[2]t", node.Value, truth))
}

func wantsBoolean(at place) bool {
	if at.schema != nil {
		return at.schema.Type == "boolean"
	}
	for pair := range slices.Chunk(at.parent.Content, 2) {
		if pair[0].Value == "type" && pair[1].Value == "boolean" && slices.Contains([]string{"default", "const", "enum", "examples"}, at.key) {
			return true
		}
	}
	return slices.Contains(booleanKeywords, at.key) || strings.HasPrefix(at.path, "metadata.ownerReferences")
}

// checkNull warns of a null that matters. Kubernetes may drop it, so the compiler always does.
func (r *review) checkNull(key *yaml.Node, path string) {
	for _, field := range []string{"inputSchema", "outputSchema"} {
		// A default of null says no more than no default does.
		if strings.HasPrefix(path, "spec."+field+".") && key.Value != "default" {
			r.addAt(Warning, key, path, fmt.Sprintf("a null is dropped here: give it a value, or write the schema as %sJSON", field))
		}
	}
	if strings.HasPrefix(path, "spec.arguments.fixed.") {
		r.addAt(Error, key, path, "a null is dropped here, so it fixes nothing: give it a value")
	}
}

func (r *review) addAt(severity Severity, node *yaml.Node, path, message string) {
	r.add(severity, &manifest.Fault{Position: r.NodePosition(node), Field: path, Message: message})
}
