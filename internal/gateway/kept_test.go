package gateway

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
)

// keeping is a runner that keeps every result, and answers a query with what it was asked.
func keeping(_ context.Context, c *call.Invocation, _ call.Events) (call.Result, error) {
	if c.Query != nil {
		return printed(fmt.Sprintf("%s %+v", c.Session, *c.Query)), nil
	}
	result := printed("short")
	if string(c.Arguments) == "{}" {
		result = printed(strings.Repeat("a line\n", 5000))
	}
	result.Kept = "k1"
	return result, nil
}

func TestAResultThatIsCutNamesOnlyWhatTheModelCanCall(t *testing.T) {
	f := start(t, keeping)
	check := func(body, id, note string) {
		t.Helper()
		reply := f.reply(body)
		if reply.Result != id || reply.Truncated != (id != "") || !strings.Contains(reply.Text, note) ||
			note == "" && strings.Contains(reply.Text, "read_result") || call.EstimateTokens(reply.Text) > 1024 {
			t.Errorf("%s: got %q, and a text that ends %q", body, reply.Result, reply.Text[max(len(reply.Text)-200, 0):])
		}
	}
	check(`{"name":"echo"}`, "main:k1", `call read_result with id "main:k1"`)
	check(`{"name":"echo","active":["echo","read_result"]}`, "main:k1", `call read_result with id "main:k1"`)
	check(`{"name":"echo","active":["echo","call_tool"]}`, "main:k1", "")
	check(`{"name":"echo","arguments":{"text":"a"}}`, "", "")

	s := revision{}.snapshot(t)
	s.Plan.GatewayTools[3].ListedOverMCP = false
	if err := f.Load(s); err != nil {
		t.Fatal(err)
	}
	check(`{"name":"echo"}`, "main:k1", `call call_tool {"name":"read_result","arguments":{"id":"main:k1"}}`)

	f.load(revision{tools: []v1alpha1.Tool{tool("echo", "Repeat."), tool("weather", "Forecast."), tool("read_result", "The user's own.")}})
	check(`{"name":"echo"}`, "main:k1", "")
	if reply := f.reply(`{"name":"read_result","arguments":{"id":"main:k1"}}`); reply.Text != "short" {
		t.Errorf("the user's own tool gave %q", reply.Text)
	}
}

func TestAnyGatewayReadsAResultFromItsRunner(t *testing.T) {
	f, unknown := start(t, keeping), call.UnknownResult().Notes[0]
	for body, want := range map[string]string{
		`{"name":"read_result","arguments":{"id":"main:k1","offset":"7","pattern":"a","jq":"."}}`: "chat {ID:k1 Offset:7 Pattern:a JQ:.}",
		`{"name":"call_read_only_tool","arguments":{"name":"read_result","id":"main:k1"}}`:        "chat {ID:k1 Offset:0",
		`{"name":"read_result","arguments":{"id":"absent:k1"}}`:                                   unknown,
		`{"name":"read_result","arguments":{"id":"main"}}`:                                        unknown,
		`{"name":"read_result","arguments":{"id":"main:k1","offset":-1}}`:                         "from 1",
		`{"name":"read_result"}`: "id",
	} {
		if reply := f.reply(body, SessionHeader, "chat"); !strings.Contains(reply.Text, want) || reply.IsError == strings.HasPrefix(want, "chat") {
			t.Errorf("%s: got %+v", body, reply)
		}
	}
}
