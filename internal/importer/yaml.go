package importer

import (
	"bytes"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

const separator = "---\n"

// Encode writes imported Tools as YAML documents. Each starts with a separator,
// so the output of several imports can be joined.
func Encode(tools []v1alpha1.Tool) ([]byte, error) {
	var out []byte
	for i := range tools {
		text, err := encode(toolNode(&tools[i]))
		if err != nil {
			return nil, err
		}
		out = append(append(out, separator...), text...)
	}
	return out, nil
}

func encode(node *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return text.Bytes(), err
}

func toolNode(t *v1alpha1.Tool) *yaml.Node {
	spec := []entry{{"name", textNode(t.ToolName())}, {"group", optionalText(t.Spec.Group)}}
	for _, f := range fields {
		if f.name != requestField.name {
			spec = append(spec, entry{f.key, f.node(&t.Spec)})
		}
	}
	if run := t.Spec.Run; run != nil {
		way := entry{requestField.key, requestField.node(&t.Spec)}
		if run.MCP != nil {
			way = entry{"mcp", mapping(entry{"tool", textNode(run.MCP.Tool)})}
		}
		spec = append(spec, entry{"run", mapping(entry{"runner", textNode(run.Runner)}, way)})
	}
	return mapping(
		entry{"apiVersion", textNode(t.APIVersion)},
		entry{"kind", textNode(t.Kind)},
		entry{"metadata", mapping(
			entry{"name", textNode(t.Name)},
			entry{"namespace", optionalText(t.Namespace)},
			entry{"labels", textMapping(t.Labels)},
			entry{"annotations", textMapping(t.Annotations)})},
		entry{"spec", mapping(spec...)})
}

type entry struct {
	key   string
	value *yaml.Node
}

// mapping leaves out nil values, and is nil itself if that is all.
func mapping(entries ...entry) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range entries {
		if e.value != nil {
			node.Content = append(node.Content, textNode(e.key), e.value)
		}
	}
	if len(node.Content) == 0 {
		return nil
	}
	return node
}

func textMapping(values map[string]string) *yaml.Node {
	var entries []entry
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, entry{key, textNode(values[key])})
	}
	return mapping(entries...)
}

func boolNode(value *bool) *yaml.Node {
	if value == nil {
		return nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: strconv.FormatBool(*value)}
}

func optionalText(text string) *yaml.Node {
	if text == "" {
		return nil
	}
	return textNode(text)
}

// kubectl reads YAML 1.1, in which these are not strings.
var notText = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)

// textNode chooses the most readable style that kubectl reads back unchanged.
// The encoder adds the quotes that YAML's own syntax calls for.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	invisible := func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }
	switch {
	case text == "" || strings.ContainsFunc(text, invisible):
	case strings.Contains(text, "\n"):
		if !strings.HasSuffix(text, "\n\n") && strings.TrimSpace(text) != "" {
			node.Style = yaml.LiteralStyle
		}
	case strings.IndexFunc(text, unicode.IsLetter) == 0 && !notText.MatchString(text):
		node.Style = 0
	}
	return node
}

// child returns the mapping under a key, adding it if there is none.
func child(node *yaml.Node, key string) *yaml.Node {
	if value := manifest.Member(node, key); value == nil || value.Tag == "!!null" {
		manifest.SetMember(node, key, &yaml.Node{Kind: yaml.MappingNode})
	}
	return manifest.Member(node, key)
}
