package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/selector"
)

type mediaTypes map[string]struct{ Example any }

type described struct {
	Ref     string `yaml:"$ref"`
	Headers map[string]any
	Content mediaTypes
}

// openAPI is docs/openapi.yaml.
type openAPI struct {
	Paths map[string]map[string]struct {
		RequestBody described `yaml:"requestBody"`
		Responses   map[string]described
	}
	Components struct {
		Schemas map[string]struct{ Properties map[string]any }
	}
	compiler *jsonschema.Compiler
}

func readOpenAPI(t *testing.T) *openAPI {
	data, err := os.ReadFile("../../docs/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	api := &openAPI{compiler: jsonschema.NewCompiler()}
	var tree any
	if err := cmp.Or(yaml.Unmarshal(data, api), yaml.Unmarshal(data, &tree)); err != nil {
		t.Fatal(err)
	}
	if err := api.compiler.AddResource("urn:api", closeObjects(tree)); err != nil {
		t.Fatal(err)
	}
	return api
}

// closeObjects makes a field that is not described a fault.
func closeObjects(node any) any {
	if object, ok := node.(map[string]any); ok {
		for _, child := range object {
			closeObjects(child)
		}
		if object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
	return node
}

func (api *openAPI) validate(t *testing.T, pointer string, data []byte) {
	t.Helper()
	schema, err := api.compiler.Compile("urn:api" + pointer + "/content/application~1json/schema")
	if err != nil {
		t.Fatal(err)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err := cmp.Or(err, schema.Validate(value)); err != nil {
		t.Errorf("%s: %s: %v", pointer, data, err)
	}
}

// exchange makes a request, and checks it and its reply against the description.
func (api *openAPI) exchange(t *testing.T, f *fixture, method, path, body string, status int) {
	t.Helper()
	got := f.do(strings.ToUpper(method), path, body)
	if got.status != status {
		t.Errorf("%s %s: got %d %s, want %d", path, body, got.status, got.body, status)
	}
	operation := "#/paths/" + strings.ReplaceAll(path, "/", "~1") + "/" + method
	if body != "" && status == http.StatusOK {
		api.validate(t, operation+"/requestBody", []byte(body))
	}
	responses, key := api.Paths[path][method].Responses, strconv.Itoa(status)
	if _, ok := responses[key]; !ok {
		key = "default"
	}
	if status != http.StatusNoContent {
		api.validate(t, cmp.Or(responses[key].Ref, operation+"/responses/"+key), got.body)
	}
	for name := range responses[key].Headers {
		if got.header.Get(name) == "" {
			t.Errorf("%s: no header %s", path, name)
		}
	}
}

func TestOpenAPIDescribesEveryRouteAndItsExampleWorks(t *testing.T) {
	api, f, empty := readOpenAPI(t), start(t, echo), startEmpty(t, echo)
	if got, want := slices.Sorted(maps.Keys(api.Paths)), slices.Sorted(maps.Keys(routes)); !slices.Equal(got, want) {
		t.Errorf("describes %v, want %v", got, want)
	}
	// These tools give no access to files. test/transfer has the successes.
	for method := range api.Paths[filesRoute] {
		api.exchange(t, f, method, filesRoute, "", http.StatusForbidden)
		api.exchange(t, empty, method, filesRoute, "", http.StatusServiceUnavailable)
	}
	delete(api.Paths, filesRoute)
	for path, operations := range api.Paths {
		for method, operation := range operations {
			var body []byte
			if example := operation.RequestBody.Content["application/json"].Example; example != nil {
				body, _ = json.Marshal(example)
				api.exchange(t, f, method, path, "{", http.StatusBadRequest)
			}
			success := http.StatusOK
			if method == "delete" {
				success = http.StatusNoContent
			}
			api.exchange(t, f, method, path, string(body), success)
			api.exchange(t, empty, method, path, string(body), http.StatusServiceUnavailable)
		}
		if got := f.do(http.MethodPut, path, ""); got.status != http.StatusMethodNotAllowed || got.header.Get("Allow") == "" {
			t.Errorf("PUT %s: got %d %v", path, got.status, got.header)
		}
	}
	got := f.do(http.MethodGet, "/v2/tools", "")
	api.validate(t, "#/components/responses/Error", got.body)
}

func TestOpenAPIDescribesEveryField(t *testing.T) {
	api := readOpenAPI(t)
	for _, value := range []any{CallRequest{}, CallReply{}, selector.DiscoverRequest{}, selector.SelectRequest{}, selector.Usage{}} {
		kind := reflect.TypeOf(value)
		var want []string
		for field := range kind.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			want = append(want, name)
		}
		slices.Sort(want)
		if got := slices.Sorted(maps.Keys(api.Components.Schemas[kind.Name()].Properties)); !slices.Equal(got, want) {
			t.Errorf("%s: describes %v, want %v", kind.Name(), got, want)
		}
	}

	// These replies have the fields that the examples' lack.
	service := httptest.NewServer(http.NotFoundHandler())
	defer service.Close()
	f := startEmpty(t, returning(call.Result{Status: call.Failed, ExitCode: new(1), Structured: structure(1), Content: []call.Block{image}}))
	f.load(revision{window: 32768})
	api.exchange(t, f, "post", CallPath, `{"name":"echo","arguments":"{}","active":["echo"]}`, http.StatusOK)
	api.exchange(t, f, "post", CallPath, `{"name":"ask_user"}`, http.StatusUnprocessableEntity)
	long := tool("long", "Unpack. "+words(600), func(s *v1alpha1.ToolSpec) { s.Group, s.ReadOnly = "files", true })
	f.load(revision{window: 2048, tools: toolset(long), discovery: &v1alpha1.Discovery{
		DecisionModel: &v1alpha1.DecisionModel{ModelService: v1alpha1.ModelService{URL: service.URL}},
	}})
	api.exchange(t, f, "post", "/v1/discover", `{"query":"unpack","group":"files"}`, http.StatusOK)
	api.exchange(t, f, "post", "/v1/select", `{"query":"unpack","active":["peek"]}`, http.StatusOK)
}
