package mcpclient

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestPagesThatNeverEndAreRefused(t *testing.T) {
	client := must(t)(scripted(t, "2025-06-18", answerWith(`{"tools":[{}],"nextCursor":"again"}`)))
	if tools, err := client.ListTools(t.Context()); !errors.Is(err, ErrRepeatedCursor) || len(tools) == 0 {
		t.Errorf("got %s and %v", tools, err)
	}
}

func TestAnEmptyCursorLeadsToAPageUnlessTheServerMeansNone(t *testing.T) {
	const first = `{"tools":[1],"nextCursor":""}`
	for name, c := range map[string]struct{ revision, second, want string }{
		"a page":            {statelessRevision, `"result":{"tools":[2]}`, "[1 2]"},
		"the first again":   {statelessRevision, `"result":` + first, "[1]"},
		"a refusal":         {statelessRevision, `"error":{"code":-32602,"message":"bad cursor"}`, "[1]"},
		"an older revision": {"2025-11-25", `"result":{"tools":[2]}`, "[1]"},
	} {
		client := must(t)(scripted(t, c.revision, func(m received, out io.WriteCloser) {
			if m.Params.Cursor == nil {
				answerWith(first)(m, out)
			} else {
				fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, c.second)
			}
		}))
		if tools, err := client.ListTools(t.Context()); err != nil || fmt.Sprintf("%s", tools) != c.want {
			t.Errorf("%s: got %s and %v, want %s", name, tools, err, c.want)
		}
	}
}

func TestAListThatIsNoneSaysWhy(t *testing.T) {
	for want, outcome := range map[string]string{
		"offers no tools": `"error":{"code":-32601,"message":"Method not found"}`,
		`type "task"`:     `"result":{"resultType":"task"}`,
	} {
		client := must(t)(scripted(t, statelessRevision, func(m received, out io.WriteCloser) {
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, outcome)
		}))
		if _, err := client.ListTools(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACallThatIsDeferredContinuesFromItsState(t *testing.T) {
	const deferred = `{"resultType":"input_required","requestState":"\u00e9 %d"}`
	var states []string
	client := must(t)(scripted(t, statelessRevision, func(m received, out io.WriteCloser) {
		if states = append(states, string(m.Params.State)); len(states) < 3 {
			answerWith(fmt.Sprintf(deferred, len(states)))(m, out)
		} else {
			answerWith(fmt.Sprintf(`{"structuredContent":%s}`, m.Params.Arguments))(m, out)
		}
	}))
	result, err := client.CallTool(t.Context(), newCall("x", `{"a":1}`))
	if got := strings.Join(states, ","); err != nil || string(result.Structured) != `{"a":1}` || got != `,"\u00e9 1","\u00e9 2"` {
		t.Errorf("got %+v and %v after the states %s", result, err, got)
	}

	exits := must(t)(scripted(t, statelessRevision, func(m received, out io.WriteCloser) {
		answerWith(fmt.Sprintf(deferred, 1))(m, out)
		_ = out.Close()
	}))
	if _, err := exits.CallTool(t.Context(), newCall("x", `{}`)); err == nil || errors.Is(err, ErrNotDelivered) {
		t.Errorf("a call that had begun may be sent again: %v", err)
	}

	asks := must(t)(scripted(t, statelessRevision, answerWith(`{"resultType":"input_required","requestState":"s","inputRequests":{"a":{"method":"roots/list"}}}`)))
	if _, err := asks.CallTool(t.Context(), newCall("x", `{}`)); err == nil || !strings.Contains(err.Error(), "roots/list") {
		t.Errorf("a request for input gave %v", err)
	}
}

func TestToolsThatCannotBeCalledAreNamed(t *testing.T) {
	server := newSDKServer()
	overHTTP := must(t)(dial(t, server.handler(mcp.StreamableHTTPOptions{Stateless: true})))
	overStdio := must(t)(scripted(t, statelessRevision, nil))
	for properties, want := range map[string]string{
		`"a":{"properties":{"b":{"type":["string","null"],"x-mcp-header":"B"}}}`: "",
		`"x-mcp-header":{"default":{"x-mcp-header":""}}`:                         "",
		`"a":{"x-mcp-header":""}`:                                                "not a header's name",
		`"a":{"x-mcp-header":"A b"}`:                                             "not a header's name",
		`"a":{"x-mcp-header":7}`:                                                 "not a header's name",
		`"a":{"x-mcp-header":"Id"},"b":{"x-mcp-header":"ID"}`:                    "two parameters",
		`"a":{"type":"number","x-mcp-header":"A"}`:                               "an integer",
		`"a":{"items":{"properties":{"b":{"x-mcp-header":"B"}}}}`:                "alone lead to",
	} {
		tool := []byte(`{"name":"t","inputSchema":{"properties":{` + properties + `}}}`)
		if err := overHTTP.CheckTool(tool); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", properties, err, want)
		}
		if err := overStdio.CheckTool(tool); err != nil {
			t.Errorf("%s: over stdio, which has no headers: %v", properties, err)
		}
	}
	if err := overStdio.CheckTool([]byte(`{"name":"t","execution":{"taskSupport":"required"}}`)); err == nil {
		t.Error("a tool that needs a task passed")
	}
}

func TestMirroredArgumentsAreSpeltAsMCPSays(t *testing.T) {
	mirrored := MirroredArguments([]byte(`{"properties":{"a":{"properties":{"b":{"x-mcp-header":"B"}}},"c":{"x-mcp-header":"no good"}}}`))
	for value, want := range map[string]string{
		`42.0`: `["42"]`, `1e3`: `["1000"]`, `-7`: `["-7"]`, `true`: `["true"]`, `""`: `[""]`, `" a"`: `["=?base64?IGE=?="]`, `null`: `[]`, `[1]`: `[]`,
	} {
		header := http.Header{}
		call := Call{Arguments: []byte(`{"a":{"b":` + value + `},"c":"x"}`), Mirrored: mirrored}
		setProtocolHeaders(header, request{revision: statelessRevision, call: call, Params: params{Name: &call.Name}}, "", "")
		if got := fmt.Sprintf("%q", header.Values("Mcp-Param-B")); got != want || header["Mcp-Param-no good"] != nil {
			t.Errorf("%s: got %v, want %s", value, header, want)
		}
	}
}
