package gateway

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var (
	verbs = strings.Fields("list create update delete search merge copy export approve watch")
	nouns = strings.Fields("issue branch invoice ticket bucket volume secret webhook release comment")
)

// manyTools advertises count tools of about 700 bytes.
func manyTools(count int) revision {
	r := revision{window: 2_000_000, tiers: []v1alpha1.Tier{{Name: "all", Others: "Full"}}}
	for i := range count {
		verb, noun := verbs[i%10], nouns[i/10%10]
		var properties []string
		for _, name := range []string{"owner", "project", "filter", "cursor", "note"} {
			properties = append(properties, fmt.Sprintf(`%q:{"type":"string","description":"The %s of the %s to %s, as the service spells it."}`, name, name, noun, verb))
		}
		r.tools = append(r.tools, tool(fmt.Sprintf("%s_%s_%d", verb, noun, i), fmt.Sprintf("Will %s a %s in service%d, and say what came of it.", verb, noun, i/100),
			func(s *v1alpha1.ToolSpec) {
				s.InputSchemaJSON = `{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`
			}))
	}
	return r
}

// poster returns a function that posts as a legacy MCP client, and reads the reply without parsing it.
func poster(b *testing.B, url string) func(body, want string) {
	client := &http.Client{Transport: &http.Transport{}}
	b.Cleanup(client.CloseIdleConnections)
	var reply bytes.Buffer
	return func(body, want string) {
		request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		response, err := client.Do(request)
		if err != nil {
			b.Fatal(err)
		}
		defer response.Body.Close()
		reply.Reset()
		if _, err := reply.ReadFrom(response.Body); err != nil || !bytes.Contains(reply.Bytes(), []byte(want)) {
			b.Fatalf("got %.200s: %v", reply.Bytes(), err)
		}
	}
}

// BenchmarkMCP times 1,000 tools on loopback, beside an empty request and the official SDK's server.
func BenchmarkMCP(b *testing.B) {
	f := startEmpty(b, echo, func(o *Options) { o.CallLog = io.Discard })
	f.load(manyTools(1000))
	server := sdk.NewServer(&sdk.Implementation{Name: "sdk"}, nil)
	for _, entry := range f.view.Load().Catalogue.Tools {
		server.AddTool(&sdk.Tool{Name: entry.Name, Description: entry.Description, InputSchema: entry.InputSchema},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "done"}}}, nil
			})
	}
	official := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true}))
	defer official.Close()
	empty := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer empty.Close()

	const head = `{"jsonrpc":"2.0","id":1,"method":`
	repeat := func(name, url string, request func(post func(body, want string), i int)) {
		b.Run(name, func(b *testing.B) {
			post := poster(b, url)
			for i := 0; b.Loop(); i++ {
				request(post, i)
			}
		})
	}
	repeat("empty", empty.URL, func(post func(string, string), _ int) { post("{}", "") })
	for _, to := range [][2]string{{"toolcrib", f.url + "/mcp"}, {"sdk", official.URL}} {
		repeat("list/"+to[0], to[1], func(post func(string, string), _ int) { post(head+`"tools/list"}`, "inputSchema") })
		repeat("call/"+to[0], to[1], func(post func(string, string), _ int) {
			post(head+`"tools/call","params":{"name":"list_issue_0","arguments":{"owner":"a"}}}`, `"text"`)
		})
		repeat("session/"+to[0], to[1], func(post func(string, string), _ int) {
			post(head+`"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"b","version":"1"}}}`, "serverInfo")
			post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`, "")
		})
	}
	repeat("search/toolcrib", f.url+"/mcp", func(post func(string, string), i int) {
		post(fmt.Sprintf(`%s"tools/call","params":{"name":"discover_tools","arguments":{"query":"%s the %s number %d","limit":5}}}`, head, verbs[i%10], nouns[i/10%10], i), "inputSchema")
	})
}

// BenchmarkReload times verifying, decoding and loading a snapshot.
func BenchmarkReload(b *testing.B) {
	for _, count := range []int{10, 1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			files, f := manyTools(count).files(b), startEmpty(b, echo)
			for b.Loop() {
				s, err := snapshot.Decode(files.Read)
				if err != nil || f.Load(s) != nil {
					b.Fatal("cannot load", err)
				}
			}
		})
	}
}
