package compile_test

import (
	"bytes"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
)

func wantEveryName(t *testing.T, tools []v1alpha1.Tool, window int, models ...string) {
	t.Helper()
	c, p := compile.New(), policy(t, "")
	revision := revise(t, c, p, tools...)
	for _, model := range models {
		out := publishRevision(t, c, p, revision, compile.ViewRequest{Model: model, ContextWindow: window})
		view := out.Views[0]
		checkView(t, p, revision, out, view)
		for _, placed := range view.Plan.Tools {
			if !placed.Unsupported && (placed.Level == catalog.Hidden || !bytes.Contains(view.Tools, []byte(placed.Name))) {
				t.Errorf("%q is not shown %s: %s", model, placed.Name, placed.Reason)
				break
			}
		}
		m := view.Manifest
		t.Logf("%q: %d advertised and %d listed, in %d of %d tokens", model, len(m.Tools), m.Listed, m.Tokens, m.Budget)
	}
}

func TestASmallModelSeesTheNamesOfGitHubsTools(t *testing.T) {
	_, tools := realTools(t, "github-mcp")
	wantEveryName(t, tools, 8192, "", "qwen3.5:2b", "llama3.1:8b", "gpt-4o", "azure/gpt-4o", "claude-haiku-4-5", "gemini-2.5-pro")
	// With no groups, stubs could fill the budget.
	for i := range tools {
		tools[i].Spec.Group = ""
	}
	wantEveryName(t, tools, 8192, "qwen3.5:2b")
}

func TestAMiddlingModelSeesTheNamesOfAServerWith600Tools(t *testing.T) {
	_, all := realTools(t, "mcp-large")
	tools := make([]v1alpha1.Tool, 600)
	for i := range tools {
		tools[i] = all[i*len(all)/len(tools)]
		tools[i].Spec.Group = "server"
	}
	wantEveryName(t, tools, 32_768, "", "qwen3.5:2b") // An unknown model is counted as the costliest.
}

func TestNamesPastAzuresLimitMoveToTheSchema(t *testing.T) {
	c, p := compile.New(), policy(t, "tiers: [{name: all, minContextWindow: 0, others: Listed}]")
	revision := revise(t, c, p, wordyTools(150)...)
	out := publishRevision(t, c, p, revision, compile.ViewRequest{Model: "gpt-4o", ContextWindow: 8192, Format: provider.Azure})
	view := out.Views[0]
	checkView(t, p, revision, out, view)
	if m := view.Manifest; m.Listed != 150 || m.Hidden != 150 || view.Status.Listed != 150 || !bytes.Contains(view.Tools, []byte("tool-00149")) {
		t.Errorf("got %+v and %s", m, view.Tools)
	}
}

func TestAFewSmallToolsAreShownWhole(t *testing.T) {
	view := publish(t, policy(t, ""), compile.ViewRequest{}, tool(t, "a", "description: One. Two."), tool(t, "b", "")).Views[0]
	wantNames(t, advertised(view), "a", "b")
	if levelOf(view, "a") != catalog.Full || view.Status.Demoted != 0 {
		t.Errorf("got %+v", view.Plan.Tools)
	}
}
