package mcp

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
)

func TestTheModelIsToldOfBlocksThatWereLeftOut(t *testing.T) {
	kept := call.Block{Kind: call.Text, JSON: []byte(`{"type":"text","text":"kept"}`)}
	result := resultOf(mcpclient.Result{Content: []call.Block{kept}, Dropped: 1}, 1024, nil)
	if text, _ := result.Text(0); result.Status != call.OK || !strings.HasPrefix(text, "kept\n") || !strings.Contains(text, "left out") {
		t.Errorf("got %s: %s", result.Status, text)
	}
}
