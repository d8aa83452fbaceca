package importer

import (
	"cmp"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/importer/openapi"
)

// RunnerFor names a runner after an API's title.
func RunnerFor(api *openapi.API) string {
	return cmp.Or(strings.Trim(cut(illegalInObject.ReplaceAllString(strings.ToLower(api.Title), "-"), maxRunnerName), "-"), "api")
}

func requestOf(spec *v1alpha1.ToolSpec) *v1alpha1.HTTPRequest {
	if spec.Run == nil {
		return nil
	}
	return spec.Run.HTTP
}

// requestField is the one field of the source's that lies under run.
var requestField = field{
	name: "run.http", key: "http",
	value: func(spec *v1alpha1.ToolSpec) string {
		request := requestOf(spec)
		if request == nil {
			return ""
		}
		data, _ := json.Marshal(request)    // Its raw parts were read as JSON.
		sorted, _ := schema.Canonical(data) // A part that this refuses has no value to compare.
		return string(sorted)
	},
	node: func(spec *v1alpha1.ToolSpec) *yaml.Node {
		r := requestOf(spec)
		if r == nil {
			return nil
		}
		var contentType *yaml.Node
		if r.ContentType != "" {
			contentType = templateNode(r.ContentType)
		}
		return mapping(
			entry{"method", textNode(r.Method)}, entry{"sideEffects", flagNode(r.SideEffects)},
			entry{"path", templateNode(r.Path)}, entry{"query", rawNode(r.Query)},
			entry{"headers", textMapping(r.Headers)}, entry{"cookies", textMapping(r.Cookies)},
			entry{"contentType", contentType}, entry{"body", rawNode(r.Body)}, entry{"omitDefaults", flagNode(r.OmitDefaults)})
	},
}

// flagNode leaves out a field that is false.
func flagNode(set bool) *yaml.Node {
	if !set {
		return nil
	}
	return boolNode(&set)
}

// templateNode needs no quotes for a text that starts with / or $, which YAML can take for nothing else.
func templateNode(text string) *yaml.Node {
	node := textNode(text)
	if strings.IndexAny(text, "/$") == 0 && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		node.Style = 0
	}
	return node
}

// rawNode writes a string or a map of them, which is all that an imported request holds.
func rawNode(raw *runtime.RawExtension) *yaml.Node {
	if raw == nil {
		return nil
	}
	value, _ := schema.Parse(raw.Raw)
	if value.Is(schema.String) {
		return templateNode(value.Text)
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, m := range value.Fields() {
		node.Content = append(node.Content, textNode(m.Key), templateNode(m.Value.Text))
	}
	return node
}
