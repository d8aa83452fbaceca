package importer_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/provider"
)

func convertDocument(tb testing.TB, document []byte) importer.Result {
	tb.Helper()
	definitions, err := importer.Read(document)
	if err != nil {
		tb.Fatal(err)
	}
	return importer.Convert(definitions, importer.Options{})
}

// defineAll takes the Tools through their YAML, as a user does, and requires that every format accepts each.
func defineAll(tb testing.TB, tools []v1alpha1.Tool) map[string]catalog.Definition {
	tb.Helper()
	text, err := importer.Encode(tools)
	documents, faults := manifest.Parse("tools.yaml", text)
	if err != nil || len(faults) > 0 {
		tb.Fatal(err, faults)
	}
	var resources manifest.Resources
	for _, document := range documents {
		if fault := resources.Add(document)[0]; fault != nil {
			tb.Fatal(fault)
		}
	}
	defined := map[string]catalog.Definition{}
	for i := range resources.Tools {
		tool := &resources.Tools[i]
		member, err := compile.New().Define(tool)
		if err != nil {
			tb.Errorf("%s: %v", tool.Name, err)
			continue
		}
		for _, format := range provider.Formats() {
			if _, err := format.Render(member.Definition.Tool, catalog.Full); err != nil {
				tb.Error(err)
			}
		}
		if unsent := member.Definition.UnsentParameters(); len(unsent) > 0 {
			tb.Errorf("%s never sends %v", tool.Name, unsent)
		}
		defined[importer.SourceName(tool)] = member.Definition
	}
	return defined
}

func requestOf(d catalog.Definition, arguments []byte) (*http.Request, error) {
	binder, err := d.Binder()
	if err != nil {
		return nil, err
	}
	bound, err := binder.Bind(arguments)
	if err != nil {
		return nil, err
	}
	request := httptest.NewRequest(d.Run.HTTP.Method, bound.Request.Path, bytes.NewReader(bound.Request.Body))
	request.URL.RawQuery, request.Header = bound.Request.Query, bound.Request.Header
	return request, nil
}

type wantedCall struct{ tool, arguments, want string }

// checkCalls compares each request, or the refusal of its arguments, on one line and without brackets' escapes.
func checkCalls(t *testing.T, tools map[string]catalog.Definition, calls []wantedCall) {
	t.Helper()
	for _, c := range calls {
		if tools[c.tool].Run == nil {
			t.Errorf("there is no tool %s", c.tool)
			continue
		}
		var text bytes.Buffer
		if r, err := requestOf(tools[c.tool], []byte(c.arguments)); err != nil {
			text.WriteString(err.Error())
		} else {
			fmt.Fprint(&text, r.Method, " ", r.URL.RequestURI(), " ")
			_ = r.Header.Write(&text)
			_, _ = text.ReadFrom(r.Body)
		}
		if got := strings.NewReplacer("\r\n", " ", "%5B", "[", "%5D", "]").Replace(text.String()); !strings.Contains(got+"$", c.want) {
			t.Errorf("%s %s:\n got %s\nwant %s", c.tool, c.arguments, got, c.want)
		}
	}
}

func testdata(tb testing.TB, name string) []byte {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestOpenAPI3BecomesRequests(t *testing.T) {
	result := convertDocument(t, testdata(t, "openapi3.yaml"))
	tools := defineAll(t, result.Tools)
	const asJSON = "Content-Type: application/json "
	checkCalls(t, tools, []wantedCall{
		{"pets_list", `{}`, "GET /pets $"},
		{"pets_list", `{"tags":["a","b"],"ids":[1,2],"filter":{"age":{"gt":2}},"where":{"a":1},"X_Trace":"t","session":"s"}`,
			"GET /pets?filter[age][gt]=2&ids=1%2C2&tags=a&tags=b&where=%7B%22a%22%3A1%7D Cookie: session=s X-Trace: t $"},
		{"pets_create", `{"name":"Rex","owner":null,"children":[{"name":"Pup"}]}`, "POST /pets " + asJSON + `{"children":[{"name":"Pup"}],"name":"Rex","owner":null}$`},
		{"pets_create", `{"name":"Rex","id":1}`, "unknown arguments"},
		{"pets_create", `{}`, `"name"`},
		{"put_pets_by_name", `{"name":"a","body_name":"b"}`, "PUT /pets/a " + asJSON + `{"name":"b"}$`},
		{"patchPet", `{"name":"a","body":{"owner":null}}`, `Content-Type: application/merge-patch+json {"owner":null}$`},
		{"patchPet", `{"name":"a","contentType":"application/json-patch+json","body":[{"op":"remove","path":"/owner"}]}`, `json-patch+json [{"op":"remove","path":"/owner"}]$`},
		{"adopt", `{"body":["Rex"]}`, asJSON + `["Rex"]$`},
		{"adopt", `{"body":{"owner":"me"}}`, `name`},
		{"pay", `{"amount":5,"card":{"number":"42"},"extra":{"a":1}}`, "x-www-form-urlencoded amount=5&card[number]=42&extra=%7B%22a%22%3A1%7D$"},
		{"upload", `{"photos":[{"filename":"a.png","content":"AA==","base64":true}],"note":"n"}`, `name="photos"; filename="a.png"`},
		{"file_put_files_by_path", `{"path":"a/b.txt","body":{"content":"hi"}}`, "PUT /files/a/b.txt Content-Type: application/octet-stream hi$"},
		{"file_post_files_by_path", `{"path":"a","body":"<a/>"}`, "Content-Type: application/xml <a/>$"},
	})
	if list := tools["pets_list"]; !list.ReadOnly || list.Group != "pets" || list.Description != "List pets.\n\nNewest first." || list.Run.Runner != "pet-store" ||
		strings.Contains(string(list.InputSchema), "Key") || tools["pets_create"].ReadOnly {
		t.Errorf("got %+v with %s", list, list.InputSchema)
	}
	const pet = `{"type":"object","properties":{"name":{"type":"string"},"owner":{"type":["string","null"],"enum":["me",null]},` +
		`"children":{"type":"array","items":{"description":"Another Pet, like the one that holds it.","type":"object"}}},"required":["name"]}`
	if got := string(tools["pets_create"].InputSchema); got != pet {
		t.Errorf("got %s", got)
	}
	if got, want := fmt.Sprint(result.Skipped), `[{elsewhere it is served at "https://uploads.example.com", and a runner has one baseURL} `+
		`{dangling the $ref "#/components/schemas/Gone" points to nothing} {loop parameters[0]: a $ref leads back to itself}]`; got != want {
		t.Errorf("skipped %s", got)
	}
}

func TestOpenAPI2BecomesRequests(t *testing.T) {
	checkCalls(t, defineAll(t, convertDocument(t, testdata(t, "openapi2.yaml")).Tools), []wantedCall{
		{"find", `{"id":1,"csv":["a","b"],"multi":["a","b"],"tsv":["a","b"]}`, "GET /pets/1?csv=a%2Cb&multi=a&multi=b&tsv=a%09b $"},
		{"find", `{"id":0}`, `"id"`},
		{"update", `{"id":1,"name":"Rex","port":80}`, `PUT /pets/1 Content-Type: application/json {"name":"Rex","port":80}$`},
		{"login", `{"user":"a b","scopes":["x","y"]}`, "x-www-form-urlencoded scopes=x%20y&user=a%20b$"},
		{"upload", `{"photo":{"content":"x"}}`, `name="photo"; filename="photo"`},
	})
}

func TestADocumentGivesTheSameToolsHoweverItIsSaved(t *testing.T) {
	document := testdata(t, "openapi2.yaml")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(bytes.ReplaceAll(document, []byte("\n"), []byte("\r\n")))
	asJSON, _ := yaml.YAMLToJSON(document)
	want, _ := importer.Encode(convertDocument(t, document).Tools)
	for _, saved := range [][]byte{wide, append([]byte("\uFEFF"), asJSON...)} {
		if got, _ := importer.Encode(convertDocument(t, saved).Tools); !bytes.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestNoRefLeavesTheDocument(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	file, _ := filepath.Abs("testdata/openapi3.yaml")
	for _, outside := range []string{server.URL + "/a.json", "file://" + file, file, "testdata/openapi3.yaml"} {
		ref := fmt.Sprintf(`{"$ref":"%s#/components/schemas/Pet"}`, outside)
		result := convertDocument(t, fmt.Appendf(nil, `{"openapi":"3.1.0","paths":{"/a":%[1]s,"/b":{"get":{"parameters":[%[1]s]},"put":{"requestBody":%[1]s},
			"post":{"requestBody":{"content":{"application/json":{"schema":%[1]s}}}},"delete":{"responses":{"200":%[1]s}}}}}`, ref))
		if len(result.Tools) != 1 || strings.Count(fmt.Sprint(result.Skipped), "is never fetched") != 4 {
			t.Errorf("%s: got %d tools, and skipped %v", outside, len(result.Tools), result.Skipped)
		}
	}
}

func TestASchemaThatExpandsWithoutEndIsCutShort(t *testing.T) {
	var schemas []string
	for i := range 40 {
		schemas = append(schemas, fmt.Sprintf(`"S%d":{"type":"object","properties":{"a":%[2]s,"b":%[2]s,"c":%[2]s,"d":%[2]s}}`, i, fmt.Sprintf(`{"$ref":"#/s/S%d"}`, (i+1)%40)))
	}
	result := convertDocument(t, []byte(`{"openapi":"3.0.0","s":{`+strings.Join(schemas, ",")+
		`},"paths":{"/a":{"post":{"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/s/S0"}}}}}}}}`))
	const deep = `{"a":{"b":{"c":{"d":{"a":{"b":{"c":{"d":{}}}}}}}}}`
	checkCalls(t, defineAll(t, result.Tools), []wantedCall{{"post_a", deep, deep}})
	if !strings.Contains(fmt.Sprint(result.Fixed), "levels deep") {
		t.Errorf("the notes are %v", result.Fixed)
	}
}

func TestAGETThatOpensAConnectionIsNotReadOnly(t *testing.T) {
	tools := defineAll(t, convertDocument(t, []byte(`{"openapi":"3.0.0","paths":{
		"/log":{"get":{"x-kubernetes-action":"get"}},"/exec":{"get":{"x-kubernetes-action":"connect"},"head":{"x-kubernetes-action":"connect"}}}}`)).Tools)
	if len(tools) != 3 || !tools["get_log"].ReadOnly || tools["get_exec"].ReadOnly || tools["head_exec"].ReadOnly {
		t.Errorf("got %+v", tools)
	}
}

func TestALongTextThatADocumentRepeatsDoesNotFillTheMemory(t *testing.T) {
	long, paths := strings.Repeat("x", 100_000), ""
	for i := range 500 {
		paths += fmt.Sprintf(`,"/%d":{"$ref":"#/item"}`, i)
	}
	server := `"servers":[{"url":"` + strings.Repeat("{a}", 500) + `","variables":{"a":{"default":"` + long + `"}}}]`
	for name, fields := range map[string]string{
		"an operationId":   `"item":{"get":{"operationId":"` + long + `"}}`,
		"the API's server": server + `,"item":{"get":{}}`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := importer.Read([]byte(`{"openapi":"3.0.0",` + fields + `,"paths":{` + paths[1:] + `}}`))
		if runtime.ReadMemStats(&after); err != nil || after.TotalAlloc-before.TotalAlloc > 40<<20 {
			t.Errorf("%s: allocated %d MiB: %v", name, (after.TotalAlloc-before.TotalAlloc)>>20, err)
		}
	}
}

func TestABadDocumentSaysWhy(t *testing.T) {
	bomb := "openapi: 3.0.0\na0: &a0 [x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for document, want := range map[string]string{
		`{"swagger":"1.2"}`:               "only 2.0, 3.0 and 3.1",
		`{"openapi":"3.1.0"}`:             "no operations",
		"{\"openapi\":\"3.1.0\",\n\"a\"}": "not JSON: line 2",
		"openapi: 3.0.0\npaths: [\n":      "line 2",
		bomb:                              "aliases",
	} {
		if _, err := importer.Read([]byte(document)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", document, err, want)
		}
	}
}

func TestAMergeFollowsAChangedRequest(t *testing.T) {
	document := testdata(t, "openapi2.yaml")
	text, _ := importer.Encode(convertDocument(t, document).Tools)
	file, err := importer.ParseFile("tools.yaml", bytes.ReplaceAll(text, []byte("  run:\n"), []byte("  run:\n    jq: .id\n")))
	if err != nil {
		t.Fatal(err)
	}
	definitions, _ := importer.Read(bytes.Replace(document, []byte("/login:"), []byte("/v2/login:"), 1))
	comparison, err := importer.Compare([]*importer.File{file}, definitions, importer.Options{})
	if err != nil || len(comparison.Changes) != 1 || fmt.Sprint(comparison.Changes[0].Fields) != "[description run.http]" {
		t.Fatalf("got %+v and %v", comparison, err)
	}
	if err := comparison.Merge(false); err != nil || !bytes.Contains(file.Bytes(), []byte("path: /v2/login")) || bytes.Count(file.Bytes(), []byte("jq: .id")) != 4 {
		t.Errorf("got %v and\n%s", err, file.Bytes())
	}
}

// wantValidTools requires that whatever becomes a Tool is a valid one.
func wantValidTools(t interface{ Errorf(string, ...any) }, document []byte) {
	definitions, _ := importer.Read(document)
	for _, tool := range importer.Convert(definitions, importer.Options{}).Tools {
		if _, err := compile.New().Define(&tool); err != nil && tool.Spec.Run != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
	}
}

func TestAValueOfTheWrongKindMakesNoInvalidTool(t *testing.T) {
	for _, name := range []string{"openapi2.yaml", "openapi3.yaml"} {
		asJSON, _ := yaml.YAMLToJSON(testdata(t, name))
		rapid.Check(t, func(t *rapid.T) {
			root, _ := schema.Parse(asJSON)
			values := []*schema.Node{root}
			for i := 0; i < len(values); i++ { // The list grows as it is read.
				values = append(values, values[i].Items...)
				for _, m := range values[i].Members {
					values = append(values, m.Value)
				}
			}
			wrong, _ := schema.Parse([]byte(rapid.SampledFrom([]string{`null`, `[]`, `[null]`, `{}`, `{"a":null}`, `""`, `"a|b) $("`, `1`, `true`, `false`}).Draw(t, "value")))
			*values[rapid.Uint64().Draw(t, "place")%uint64(len(values))] = *wrong
			wantValidTools(t, root.Marshal())
		})
	}
}

func FuzzOpenAPI(f *testing.F) {
	f.Add(testdata(f, "openapi2.yaml"))
	f.Add(testdata(f, "openapi3.yaml"))
	f.Fuzz(func(t *testing.T, document []byte) { wantValidTools(t, document) })
}
