package gateway

import (
	"net/http"
	"testing"
)

func TestInstructionsAreGivenOverMCPAndHTTP(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		f, s := startEmpty(t, echo), revision{}.snapshot(t)
		s.Manifest.Instructions, s.Manifest.InstructionTokens = "Search <first>.", 5
		if err := f.Load(s); err != nil {
			t.Fatal(err)
		}
		if got := connect(f, nil).InitializeResult().Instructions; got != "Search <first>." {
			t.Errorf("over MCP: got %q", got)
		}
		if got := string(f.do(http.MethodGet, "/v1/instructions", "").body); got != `{"instructions":"Search <first>.","tokens":5}`+"\n" {
			t.Errorf("over HTTP: got %s", got)
		}
	})
}
