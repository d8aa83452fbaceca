package usage_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/usage"
)

// workload draws sessions, each a list of the tools that it needs. The tools
// are ranked at random, whatever their priority or cost, and a session needs
// the one of rank r with probability 0.9 / r^0.8.
func workload(seed uint64, tools []snapshot.Entry, sessions int) [][]string {
	random := rand.New(rand.NewPCG(seed, 0))
	ranking := random.Perm(len(tools))
	needs := make([][]string, sessions)
	for s := range needs {
		for rank, i := range ranking {
			if random.Float64() < 0.9/math.Pow(float64(rank+1), 0.8) {
				needs[s] = append(needs[s], tools[i].Name)
			}
		}
		random.Shuffle(len(needs[s]), func(a, b int) { needs[s][a], needs[s][b] = needs[s][b], needs[s][a] })
	}
	return needs
}

// replay plays sessions against a real gateway, and returns its call log. The
// agent calls a tool that it has been shown, at any level or by an earlier
// search, and otherwise first searches for the words of its name.
func (m *fixture) replay(t *testing.T, window int, sessions [][]string) string {
	t.Helper()
	out := m.publish(window)
	view := out.Views[0].View
	if view.Manifest.Tokens > view.Manifest.Budget {
		t.Fatalf("the view takes %d of %d tokens", view.Manifest.Tokens, view.Manifest.Budget)
	}
	out.Catalogue.Settings.Runners = map[string]snapshot.Endpoint{"main": {}}
	var log strings.Builder
	g := gateway.New(gateway.Options{CallLog: &log, Dial: func(string, snapshot.Endpoint) gateway.Runner { return succeeding{} }})
	if err := g.Load(&snapshot.Snapshot{View: view, Catalogue: out.Catalogue}); err != nil {
		t.Fatal(err)
	}
	for session, needs := range sessions {
		found := ""
		for _, name := range needs {
			if slices.ContainsFunc(view.Manifest.Tools, func(a snapshot.AdvertisedTool) bool { return a.Name == name }) {
				post(t, g, session, name, "{}")
				continue
			}
			if !strings.Contains(found, fmt.Sprintf(`{"name":%q,"description"`, name)) {
				found += post(t, g, session, catalog.DiscoverTools, fmt.Sprintf(`{"query":%q}`, strings.ReplaceAll(name, "_", " ")))
			}
			post(t, g, session, catalog.CallTool, fmt.Sprintf(`{"name":%q}`, name))
		}
	}
	return log.String()
}

func post(t *testing.T, g *gateway.Gateway, session int, tool, arguments string) string {
	t.Helper()
	body := fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
	request := httptest.NewRequest(http.MethodPost, "http://127.0.0.1"+gateway.CallPath, strings.NewReader(body))
	request.Header.Set(gateway.SessionHeader, fmt.Sprint(session))
	response := httptest.NewRecorder()
	g.ServeHTTP(response, request)
	var reply gateway.CallReply
	if err := json.Unmarshal(response.Body.Bytes(), &reply); err != nil || reply.Status != call.OK {
		t.Fatalf("%s gave %s", body, response.Body)
	}
	return reply.Text
}

func exampleTools(t *testing.T) (specs []v1alpha1.ToolSpec) {
	documents, _, err := manifest.Read([]string{"../../examples/coding"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	resources, err := manifest.Load(documents, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range resources.Tools {
		tool.Spec.Name = cmp.Or(tool.Spec.Name, v1alpha1.ToolName(tool.Name))
		tool.Spec.Run.Runner = "main"
		specs = append(specs, tool.Spec)
	}
	return specs
}

func gitHubTools(t *testing.T) []v1alpha1.ToolSpec {
	specs, _ := selectortest.Import(t, "github-mcp")
	for i := range specs {
		specs[i].Run = tool("any", 1).Run
	}
	return specs
}

// TestSuggestedTiersNeedFewerDiscoveries learns from the log of some sessions,
// and replays others. With -v, it prints the figures of docs/reference/policies.md.
func TestSuggestedTiersNeedFewerDiscoveries(t *testing.T) {
	const workloads, learned, heldOut = 5, 100, 100
	for _, c := range []struct {
		name   string
		tools  func(*testing.T) []v1alpha1.ToolSpec
		window int
	}{
		{"coding", exampleTools, 2048},
		// Here the default tier shows every tool. Raising some must not hide the others.
		{"coding", exampleTools, 4096},
		{"GitHub", gitHubTools, 8192},
		{"GitHub", gitHubTools, 32_768},
	} {
		t.Run(fmt.Sprint(c.name, "-", c.window), func(t *testing.T) {
			tools := c.tools(t)
			var before, after []int
			for seed := range uint64(workloads) {
				m := newTeam(t, tiered(), tools...)
				sessions := workload(seed, m.publish(c.window).Catalogue.Tools, learned+heldOut)
				discoveries := func() int {
					return m.read(usage.Filter{}, m.replay(t, c.window, sessions[learned:])).Totals().Discoveries
				}
				before = append(before, discoveries())
				m.text.WriteString(m.replay(t, c.window, sessions[:learned]))
				m.setTiers(m.suggest().Tiers)
				after = append(after, discoveries())
			}
			t.Logf("discovery calls: %d %v with the default tiers, %d %v with the suggested ones", sum(before), before, sum(after), after)
			if sum(after) > 0 && sum(after) >= sum(before) {
				t.Error("the suggested tiers saved nothing")
			}
		})
	}
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

type succeeding struct{ gateway.Runner }

func (succeeding) Call(context.Context, *call.Invocation, call.Events) (call.Result, error) {
	return call.Result{Status: call.OK}, nil
}
