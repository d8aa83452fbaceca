package gateway

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

func TestARequestNamesItsSessionOnEitherFace(t *testing.T) {
	f := start(t, func(_ context.Context, c *call.Invocation, _ call.Events) (call.Result, error) {
		return printed("in (" + c.Session + ")"), nil
	})
	for path, body := range map[string]string{CallPath: `{"name":"echo"}`, "/mcp": `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}`} {
		for _, c := range []struct {
			query   string
			headers []string
			want    string
		}{
			{"", nil, "in ()"},
			{"", []string{SessionHeader, "chat-7"}, "in (chat-7)"},
			{"?session=ann%40example.com:1", nil, "in (ann@example.com:1)"},
			{"?session=a", []string{SessionHeader, "a"}, "in (a)"},
			{"", []string{"Mcp-Session-Id", "transport"}, "in ()"},
			{"", []string{SessionHeader, call.ManualSession}, "in ()"},
			{"?session=a", []string{SessionHeader, "b"}, "two sessions"},
			{"?session=", nil, "name is empty"},
			{"?session=a;b", nil, "cannot read the query"},
			{"?session=../a", nil, "cannot name a session"},
			{"?session=a%0Ab", nil, "cannot name a session"},
			{"?session=" + strings.Repeat("a", 129), nil, "cannot name a session"},
		} {
			got := f.post(path+c.query, body, c.headers...)
			if !strings.Contains(string(got.body), c.want) || (got.status == http.StatusOK) != strings.HasPrefix(c.want, "in") {
				t.Errorf("%s%s with %q: got %d %s, want %q", path, c.query, c.headers, got.status, got.body, c.want)
			}
		}
	}
}

func TestDeletingASessionEndsItOnTheRunners(t *testing.T) {
	f := start(t, echo)
	if got := f.do(http.MethodDelete, "/v1/session?session=chat-7", ""); got.status != http.StatusNoContent || f.ended.String() != `"chat-7"`+"\n" {
		t.Errorf("got %d %s, and the runner ended %s", got.status, got.body, f.ended.String())
	}
}
