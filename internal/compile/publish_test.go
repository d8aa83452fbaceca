package compile_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func everyFormat(window int) (requests []compile.ViewRequest) {
	for _, format := range provider.Formats() {
		requests = append(requests, compile.ViewRequest{ContextWindow: window, Format: format})
	}
	return requests
}

var large = compile.ViewRequest{ContextWindow: 200_000}

func TestExplicitTiers(t *testing.T) {
	p := policy(t, `tiers: [
		{name: edge, minContextWindow: 0, full: [read, shell], others: Hidden},
		{name: standard, minContextWindow: 16384, full: [read, shell, ls], compact: [test, gone]},
		{name: large, minContextWindow: 128000, others: Full}]`)
	tools := []v1alpha1.Tool{
		tool(t, "read", "run: {runner: r, builtin: Read}"), tool(t, "shell", "run: {runner: r, builtin: Shell}"),
		tool(t, "ls", "run: {runner: r, builtin: List}"), tool(t, "test", ""), tool(t, "other", ""),
	}
	// 4,096 is the window that Ollama gives on a small machine.
	edge := publish(t, p, compile.ViewRequest{Model: "qwen3.5:2b", ContextWindow: 4096}, tools...).Views[0]
	wantNames(t, advertised(edge), "read", "shell", catalog.DiscoverTools, catalog.CallTool, catalog.ReadResult)
	if edge.Manifest.Hidden != 3 || edge.Status.Demoted != 0 || levelOf(edge, "read") != catalog.Full || !edge.Plan.GatewayTools[2].ListedOverMCP {
		t.Errorf("edge: %+v", edge.Plan)
	}
	overMCP := publish(t, p, compile.ViewRequest{Format: provider.MCP}, tools...).Views[0]
	wantNames(t, advertised(overMCP), "read", "shell", catalog.DiscoverTools, catalog.CallTool, catalog.CallReadOnlyTool, catalog.ReadResult)

	out := publish(t, p, compile.ViewRequest{ContextWindow: 16_384}, tools...)
	if view := out.Views[0]; levelOf(view, "ls") != catalog.Full || levelOf(view, "test") != catalog.Compact || levelOf(view, "other") != catalog.Stub {
		t.Errorf("standard: %+v", view.Plan.Tools)
	}
	wantWarning(t, out, `tier "standard" names tools that the policy does not grant: gone`)
	wantWarning(t, out, `there is no ToolRunner "r"`)
	wantNames(t, advertised(publish(t, p, large, tools...).Views[0]), "ls", "other", "read", "shell", "test", catalog.ReadResult)
}

func TestTheGatewaysToolsStaySmall(t *testing.T) {
	tools := append(wordyTools(200), tool(t, "odd", "group: "+strings.Repeat("長", 128)))
	tools[199].Spec.Group = "group7"
	c, p := compile.New(), policy(t, "")
	revision := revise(t, c, p, tools...)
	for _, model := range []string{"", "gpt-5", "gpt-oss:20b", "claude-haiku-4-5", "claude-opus-4-7", "gemini-2.5-pro", "qwen3.5:2b", "qwen3-coder:30b", "llama3.1:8b"} {
		for _, request := range everyFormat(8192) {
			request.Model = model
			own := publishRevision(t, c, p, revision, request).Views[0].Plan.GatewayTools
			if cost := own[0].Tokens + own[1].Tokens; cost >= 200 || !strings.Contains(own[0].Tool.Description, "group7") {
				t.Errorf("%+v: %d tokens, and %q", request, cost, own[0].Tool.Description)
			}
		}
	}
}

func TestATinyBudgetGivesAnEmptyViewAndAWarning(t *testing.T) {
	for _, spec := range []string{"reservedTokens: 9000", "maxTools: 1", "budgetPercent: 1, gateway: {enabled: false}"} {
		out := publish(t, policy(t, spec), compile.ViewRequest{}, wordyTools(3)...)
		if view := out.Views[0]; string(bytes.TrimSpace(view.Tools)) != "[]" || view.Manifest.Tokens != 0 || view.Manifest.Hidden != 3 {
			t.Errorf("%s: got %s, %+v", spec, view.Tools, view.Manifest)
		}
		wantWarning(t, out, "gets no tools")
	}
}

func TestACriticalToolThatIsDemotedIsReported(t *testing.T) {
	tools := wordyTools(10)
	for i := range tools {
		tools[i].Spec.Priority = "Critical"
	}
	out := publish(t, policy(t, ""), compile.ViewRequest{}, tools...)
	view := out.Views[0]
	if len(view.CriticalDemoted) == 0 || int(view.Status.Demoted) != len(view.CriticalDemoted) || !strings.Contains(view.Status.Message, "lowered to Compact (tool-") {
		t.Errorf("got %v and %+v", view.CriticalDemoted, view.Status)
	}
	wantWarning(t, out, "Critical tools were demoted")
}

func TestTheProvidersLimitOnToolsHolds(t *testing.T) {
	request := compile.ViewRequest{ContextWindow: 1_000_000, Format: provider.OpenAI}
	if view := publish(t, policy(t, ""), request, wordyTools(128)...).Views[0]; len(view.Manifest.Tools) != 128 || view.Manifest.Hidden != 0 {
		t.Errorf("128 tools: %+v", view.Status)
	}
	// One group of ten goes, and the rest stay at Full.
	if view := publish(t, policy(t, ""), request, wordyTools(129)...).Views[0]; len(view.Manifest.Tools) != 121 || view.Status.Demoted != 10 {
		t.Errorf("129 tools: %+v", view.Status)
	}
}

func TestAViewFitsAConfigMap(t *testing.T) {
	tools := wordyTools(30)
	for i := range tools {
		tools[i].Spec.Description = strings.Repeat("Long prose. ", 4000)
	}
	// The settings are in the plan, and their size is not known when the view's bytes are first budgeted.
	runner := v1alpha1.ToolRunner{}
	runner.Name, runner.Namespace, runner.Spec.TLS = "r", namespace, &v1alpha1.RunnerTLS{}
	for i := range 4000 {
		runner.Spec.TLS.CABundle += catalog.Digest(fmt.Append(nil, i))[7:]
	}
	tools[0].Spec.Run = &v1alpha1.Run{Runner: "r", MCP: &v1alpha1.MCPTool{Tool: "a"}}
	c, p := compile.New(), policy(t, "")
	out, err := c.Publish(compile.Input{
		Policy: p, Revision: revise(t, c, p, tools...), Runners: []v1alpha1.ToolRunner{runner},
		Requests: []compile.ViewRequest{{Model: "gpt-5", ContextWindow: 10_000_000}},
	})
	if err != nil {
		t.Fatal(err)
	}
	view := out.Views[0]
	if size := totalSize(view.Files); size > snapshot.MaxFileBytes || size < snapshot.MaxFileBytes*3/4 {
		t.Errorf("the view has %d bytes", size)
	}
	if !slices.ContainsFunc(view.Plan.Tools, func(p snapshot.Placement) bool { return strings.HasSuffix(p.Reason, "a ConfigMap's size") }) {
		t.Errorf("no reason names the limit: %+v", view.Plan.Tools)
	}
}

func totalSize(files snapshot.Files) (size int) {
	for _, data := range files {
		size += len(data)
	}
	return size
}

func TestFolds(t *testing.T) {
	tools := []v1alpha1.Tool{
		tool(t, "shell", "description: Run a command. It has a second sentence."),
		tool(t, "git", "foldInto: {tool: shell, hint: Use it for git.}"),
		tool(t, "git-log", "foldInto: {tool: git, hint: Use it for history.}"),
		tool(t, "lost", "foldInto: {tool: absent, hint: Never shown.}"),
	}
	out := publish(t, policy(t, ""), large, tools...)
	wantNames(t, advertised(out.Views[0]), "lost", "shell")
	wantWarning(t, out, `tool "lost" folds into "absent"`)
	if want := `second sentence.\nUse it for git.\nUse it for history.`; !bytes.Contains(out.Views[0].Tools, []byte(want)) {
		t.Errorf("got %s", out.Views[0].Tools)
	}
	if entries := out.Catalogue.Tools; entries[1].FoldInto.Tool != "shell" || entries[2].FoldInto != (catalog.Fold{}) || out.Views[0].Manifest.Hidden != 0 {
		t.Errorf("got %+v", entries)
	}
	stubs := publish(t, policy(t, "tiers: [{name: all, minContextWindow: 0, others: Stub}]"), compile.ViewRequest{}, tools...).Views[0].Tools
	if !bytes.Contains(stubs, []byte(`"Run a command. Use it for git. Use it for history."`)) {
		t.Errorf("got %s", stubs)
	}
}

func TestAgentsSeeNoCommandAndNoFixedValue(t *testing.T) {
	out := publish(t, policy(t, ""), large, tool(t, "issues", `
		inputSchema: {type: object, properties: {owner: {type: string, default: SECRET}, repo: {type: string}}, required: [owner]},
		arguments: {fixed: {owner: SECRET}}, run: {runner: r, command: [SECRET, $(args.owner)]}`))
	for _, files := range []snapshot.Files{out.Parts, out.Views[0].Files} {
		for name, data := range files {
			if plain, err := snapshot.Decompress(data); err == nil {
				data = plain
			}
			if bytes.Contains(data, []byte("SECRET")) || bytes.Contains(data, []byte("owner")) {
				t.Errorf("%s has %s", name, data)
			}
		}
	}
}

func TestToolsJSONChangesOnlyWithWhatTheModelSees(t *testing.T) {
	tools := append(wordyTools(40), tool(t, "run", "priority: Critical, run: {runner: r, script: ls}"))
	c, p := compile.New(), policy(t, "")
	build := func() compile.View {
		return publishRevision(t, c, p, revise(t, c, p, tools...), compile.ViewRequest{}).Views[0]
	}
	before := build()
	hidden := slices.IndexFunc(tools, func(t v1alpha1.Tool) bool { return levelOf(before, t.Name) == catalog.Listed })
	tools[40].Spec.Run.Script, tools[40].Spec.Keywords = "pwd", []string{"where"}
	tools[hidden].Spec.Description += " An edit to a hidden tool."
	if after := build(); !bytes.Equal(after.Tools, before.Tools) || after.Manifest.Digest == before.Manifest.Digest {
		t.Errorf("got %s, want %s under a new digest", after.Tools, before.Tools)
	}
	tools[40].Spec.Description = "Now different."
	if after := build(); !bytes.Contains(after.Tools, []byte("Now different.")) {
		t.Errorf("got %s", after.Tools)
	}
}

func TestAToolThatAFormatCannotExpressIsLeftOutOfItAlone(t *testing.T) {
	clash := tool(t, "clash", `inputSchemaJSON: '{"type":"object","properties":{"a b":{},"a_b":{}}}'`)
	out := publish(t, policy(t, ""), compile.ViewRequest{Model: "claude-haiku-4-5"}, clash)
	wantNames(t, warnings(out), `tool "clash" is left out of the anthropic format: the parameters "a b" and "a_b" would both be shown as "a_b": rename one`)
	wantNames(t, advertised(publish(t, policy(t, ""), large, clash).Views[0]), "clash")
}

func TestOneBadRequestDoesNotFailTheOthers(t *testing.T) {
	c, p := compile.New(), policy(t, "")
	out, err := c.Publish(compile.Input{Policy: p, Revision: revise(t, c, p), Requests: []compile.ViewRequest{{Format: "xml"}, {}, {}}})
	if err == nil || len(out.Views) != 1 || out.Views[0].Name != "default" {
		t.Errorf("got %+v, %v", out, err)
	}
}

func TestPoliciesCompileSideBySide(t *testing.T) {
	c, tools := compile.New(), wordyTools(130)
	want := publish(t, policy(t, ""), large, tools...).Views[0].Tools
	var workers sync.WaitGroup
	for i := range 4 {
		p := policy(t, "")
		p.Name = fmt.Sprint("policy-", i%2)
		workers.Go(func() {
			revision, _, _ := c.Revise(p, tools, nil)
			out, err := c.Publish(compile.Input{Policy: p, Revision: revision, Requests: []compile.ViewRequest{large}})
			if c.Retain(namespace, tools[:100]); err != nil || !bytes.Equal(out.Views[0].Tools, want) {
				t.Errorf("%s differs: %v", p.Name, err)
			}
		})
	}
	workers.Wait()
}

func TestTheCacheDropsWhatIsNoLongerUsed(t *testing.T) {
	c, p, tools := compile.New(), policy(t, ""), wordyTools(20)
	wantCached := func(want int) {
		t.Helper()
		if got := c.CachedTools(); got != want {
			t.Fatalf("%d tools are cached, want %d", got, want)
		}
	}
	for range 5 {
		tools[0].Spec.Description += " Edited."
		publishRevision(t, c, p, revise(t, c, p, tools...), large)
	}
	wantCached(20)
	stored, err := compile.DecodeRevision(revise(t, c, p, tools...).Encode(), nil)
	if err != nil {
		t.Fatal(err)
	}
	publishRevision(t, c, p, stored, large)
	wantCached(20)
	c.Retain("another", nil)
	c.Retain(namespace, tools[:5])
	wantCached(5)
}
