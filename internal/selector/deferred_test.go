package selector_test

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// declaration is an element of a tools array.
type declaration struct {
	Type        string `json:"type"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Deferred    bool   `json:"defer_loading"`
}

func declarations(t selectortest.T, array []byte) (all []declaration) {
	if err := json.Unmarshal(array, &all); err != nil {
		t.Fatalf("%v in %s", err, array)
	}
	return all
}

func deferredOffice(t *testing.T, format provider.Format, tools []v1alpha1.ToolSpec) *selector.Selector {
	policy := v1alpha1.ToolTierPolicySpec{Tiers: []v1alpha1.Tier{{Name: "all", Full: []v1alpha1.ToolName{"read_file"}, Others: "Listed"}}}
	return newSelector(t, selectortest.Compile(t, policy, compile.ViewRequest{Format: format, ContextWindow: 200_000}, tools), selector.Options{})
}

func TestADeferredSearchLoadsOnlyWhatTheModelLacks(t *testing.T) {
	claude, gpt := deferredOffice(t, provider.Anthropic, selectortest.Office()), deferredOffice(t, provider.OpenAIResponses, selectortest.Office())
	for _, c := range []struct {
		selector    *selector.Selector
		query, want string
	}{
		{claude, "commits", `{"type":"tool_result","tool_use_id":"c\"1","content":[{"type":"tool_reference","tool_name":"git_log"}]}`},
		{claude, "push", `"content":"You already have: git_push."}`},
		{claude, "zebra", `"content":"No tool matches. Try other words."}`},
		{claude, "", `"content":"query is empty: say what the tool should do"}`},
		{gpt, "commits", `{"type":"tool_search_output","execution":"client","call_id":"c\"1","status":"completed","tools":[{"type":"function","name":"git_log",`},
		{gpt, "", `"tools":[]}`},
	} {
		found, err := c.selector.Discover(t.Context(), selector.DiscoverRequest{Query: c.query, Transport: selector.Deferred, CallID: `c"1`, Discovered: []string{"git_push"}})
		if err != nil || !strings.Contains(string(found.ProviderResult), c.want) {
			t.Errorf("%q: got %s, %v", c.query, found.ProviderResult, err)
		}
	}
	got, err := gpt.Select(t.Context(), turn{Transport: selector.Deferred})
	if tools := declarations(t, got.Tools); err != nil || len(tools) != 2 || tools[1].Type != "tool_search" || !strings.Contains(tools[1].Description, "git_log, git_push") {
		t.Errorf("got %s, %v", got.Tools, err)
	}
}

func TestADeferredSearchForANameLoadsThatToolAlone(t *testing.T) {
	s := deferredOffice(t, provider.Anthropic, selectortest.Office())
	// A name that the model already has is searched for as words, of which "read" is a synonym of "get".
	for query, want := range map[string]string{"git_log": "git_log", "git log": "git_log git_push", "read_file": "write_file get_weather"} {
		found, err := s.Discover(t.Context(), selector.DiscoverRequest{Query: query, Transport: selector.Deferred, CallID: "1"})
		if got := strings.Join(found.Names, " "); err != nil || got != want {
			t.Errorf("%q loaded %q (%v), want %q", query, got, err, want)
		}
	}
}

func TestDeferredRefusalsNameTheFix(t *testing.T) {
	claude := deferredOffice(t, provider.Anthropic, selectortest.Office())
	_, format := deferredOffice(t, provider.Gemini, selectortest.Office()).Select(t.Context(), turn{Transport: selector.Deferred})
	_, query := claude.Select(t.Context(), turn{Transport: selector.Deferred, Query: "commits"})
	_, id := claude.Discover(t.Context(), selector.DiscoverRequest{Transport: selector.Deferred, Query: "commits"})
	for want, err := range map[string]error{"anthropic or openai-responses": format, "/v1/discover": query, "callId": id} {
		if err == nil || call.AsError(err).Code != call.BadRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Each turn may be served by another revision, in which any tool may have gone, or been folded, pinned or enlarged.
func TestNoRevisionBreaksADeferredConversation(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var discovered []string
		for range 3 {
			w := drawWorldIn(t, provider.Anthropic)
			var first []byte
			for range 3 {
				got, err := w.selector.Select(context.Background(), turn{Transport: selector.Deferred, Discovered: discovered})
				if err != nil && call.AsError(err).Code == call.OverBudget {
					break
				} else if err != nil {
					t.Fatal(err)
				}
				if first == nil {
					first = got.Tools
				}
				if !bytes.Equal(got.Tools, first) || got.Tokens > w.Manifest.Budget {
					t.Fatalf("%s became %s, for %d tokens", first, got.Tools, got.Tokens)
				}
				found, err := w.selector.Discover(context.Background(), selector.DiscoverRequest{
					Query: rapid.OneOf(anyText, anyName).Draw(t, "query"), Transport: selector.Deferred, CallID: "1", Discovered: discovered,
				})
				if err != nil {
					t.Fatal(err)
				}
				discovered = append(discovered, found.Names...)
				w.checkReferences(t, declarations(t, got.Tools), discovered, found)
			}
		}
	})
}

// checkReferences applies Anthropic's rules for a request, and the limit on a result.
func (w fixture) checkReferences(t *rapid.T, tools []declaration, referenced []string, found selector.Discovery) {
	declared := map[string]int{}
	for _, tool := range tools {
		if declared[tool.Name]++; declared[tool.Name] > 1 {
			t.Fatalf("%s is declared twice", tool.Name)
		}
	}
	if tools[0].Deferred {
		t.Fatalf("every tool is deferred")
	}
	for _, name := range referenced {
		if declared[name] == 0 {
			t.Fatalf("%s is not among %+v", name, tools)
		}
	}
	cost := 0
	for _, match := range found.Matches {
		if !slices.ContainsFunc(tools, func(d declaration) bool { return d.Name == match.Name && d.Deferred }) {
			t.Fatalf("%s is not deferred in %+v", match.Name, tools)
		}
		for _, p := range w.Plan.Tools {
			if p.Name == match.Name {
				cost += p.Tokens.At(match.Level)
			}
		}
	}
	if cost > w.Manifest.ResultTokens() {
		t.Fatalf("%v cost %d tokens", found.Names, cost)
	}
}

func TestALoadedToolStaysDeclaredWhenItIsRemovedOrPinned(t *testing.T) {
	tools := selectortest.Office()
	tools[3].Priority = "Critical"
	s := deferredOffice(t, provider.Anthropic, slices.Delete(tools, 2, 3))
	got, err := s.Select(t.Context(), turn{Transport: selector.Deferred, Discovered: []string{"git_log", "git_push"}})
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]declaration{}
	for _, tool := range declarations(t, got.Tools) {
		byName[tool.Name] = tool
	}
	if gone := byName["git_log"]; !gone.Deferred || !strings.Contains(gone.Description, "no longer available") || !byName["git_push"].Deferred || byName["read_file"].Deferred {
		t.Errorf("got %s", got.Tools)
	}
}
