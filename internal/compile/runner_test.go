package compile_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestGrantsKeepEachPolicyToItsOwnDefinitions(t *testing.T) {
	c, live, pinned, other := compile.New(), policy(t, "serviceAccountNames: [b, a]"), policy(t, ""), policy(t, "")
	pinned.Name, other.Name = "pinned", "other"
	shared, elsewhere := tool(t, "ls", "run: {runner: r, script: ls}"), tool(t, "far", "run: {runner: far, script: ls}")
	served := []compile.Served{
		{Policy: live, Revision: revise(t, c, live, shared, elsewhere, tool(t, "own", ""), tool(t, "run", "run: {runner: r, script: new}"))},
		{Policy: pinned, Revision: revise(t, c, pinned, shared, tool(t, "run", "run: {runner: r, script: old}"))},
		{Policy: other, Revision: revise(t, c, other, elsewhere)},
	}
	grants := compile.Grants("r", served)
	got := map[string]string{}
	for _, grant := range grants.Tools {
		definition, err := grant.Decode()
		if err != nil {
			t.Fatal(err)
		}
		got[definition.Run.Script] = fmt.Sprint(grant.Policies)
	}
	for _, diff := range []string{
		cmp.Diff(map[string]string{"ls": "[pinned team]", "new": "[team]", "old": "[pinned]"}, got),
		cmp.Diff(map[string]snapshot.Access{"team": {ServiceAccountNames: []string{"a", "b"}}, "pinned": {}}, grants.Policies),
		cmp.Diff(grants, compile.Grants("r", []compile.Served{served[2], served[1], served[0]})),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestGrantsReuseTheRevisionsBytesAndComeOutTheSame(t *testing.T) {
	p := policy(t, "")
	made := revise(t, compile.New(), p, tool(t, "ls", `run: {runner: r, script: 'echo "<é>" && ls'}`))
	stored, err := compile.DecodeRevision(made.Encode(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, revision := range []*compile.Revision{made, stored} {
		grant := compile.Grants("r", []compile.Served{{Policy: p, Revision: revision}}).Tools[0]
		want, err := snapshot.NewGrant(revision.Tools[0].Definition, p.Name)
		if diff := cmp.Diff(want, grant); diff != "" || err != nil {
			t.Error(diff, err)
		}
	}
}

func TestRunnerConfig(t *testing.T) {
	spec := decode(t, manifest.RunnerKind, "r", `limits: {timeout: 10m, keepOutput: 1Ki, memory: 1Gi}, workspace: {claimName: c},
		env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}], envFrom: [{configMapRef: {name: c}}, {prefix: P_, secretRef: {name: s}}],
		mounts: [{configMapName: c, mountPath: /c}, {secretName: s, mountPath: /s}],
		mcpServer: {url: "http://mcp", headers: [{name: A, value: a}, {name: B, value: "Bearer ", secretKeyRef: {name: s, key: k}}]}`).Runners[0].Spec
	want := snapshot.RunnerConfig{
		Limits:    snapshot.Limits{Timeout: 10 * time.Minute, KeepOutput: 1024, Memory: 1 << 30},
		Workspace: snapshot.Workspace{Shared: true, Claimed: true},
		Secrets:   snapshot.Secrets{Variables: []string{"B"}, Prefixes: []string{"P_"}, Plain: []string{"A"}, Dirs: []string{"/s"}},
		MCPServer: &snapshot.MCPServer{URL: "http://mcp", Headers: []snapshot.Header{{Name: "A", Value: "a"}, {Name: "B", Value: "Bearer ", File: "/var/run/toolcrib-secrets/headers/1"}}},
	}
	if diff := cmp.Diff(want, compile.RunnerConfig(&spec)); diff != "" {
		t.Error(diff)
	}
	wantNames(t, compile.Exceeds(&catalog.Run{Runner: "r", MCPTool: "a", Timeout: 10 * time.Minute}, &spec))
	wantNames(t, compile.Exceeds(&catalog.Run{Runner: "r", Script: "ls", KillAfterOutput: 32 << 20}, &spec),
		`runner "r" has an mcpServer.url, and serves only mcp and http tools`,
		`killAfterOutput is 32Mi, but runner "r" allows only 16Mi: raise its limits.killAfterOutput`)
}

func TestSettingsApplyEveryDefault(t *testing.T) {
	p := policy(t, `discovery: {onError: Fail, usageBoost: false,
		embeddings: {url: "http://e", apiKey: {name: s, key: k}}, decisionModel: {url: "http://d", scores: Logits, thresholdPercent: 0}}`)
	want := snapshot.Settings{
		Runners: map[string]snapshot.Endpoint{"r": {URL: "https://toolcrib-runner-r.agents.svc:7421", CABundle: "PEM"}},
		Discovery: snapshot.Discovery{
			Embeddings:    &snapshot.Embeddings{Service: snapshot.Service{URL: "http://e", Timeout: 5 * time.Second, KeyFile: snapshot.EmbeddingsKeyFile}, API: "OpenAI", BatchSize: 32},
			DecisionModel: &snapshot.DecisionModel{Service: snapshot.Service{URL: "http://d", Timeout: 5 * time.Second}, API: "Rerank", Logits: true, Candidates: 32},
			FailOnError:   true, NoUsageBoost: true,
		},
	}
	if diff := cmp.Diff(want, compile.Settings(p, decode(t, manifest.RunnerKind, "r", "tls: {secretName: s, caBundle: PEM}").Runners, snapshot.Operator{})); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyCalibratedScoresHaveADefaultThreshold(t *testing.T) {
	for fields, want := range map[string]float64{"": 0, "api: TEI": 0, "api: JEV": 0.5, "thresholdPercent: 20": 0.2, "api: JEV, thresholdPercent: 0": 0} {
		p := policy(t, `discovery: {decisionModel: {url: "http://d", `+fields+`}}`)
		if got := compile.Settings(p, nil, snapshot.Operator{}).Discovery.DecisionModel.Threshold; got != want {
			t.Errorf("%q: got %v, want %v", fields, got, want)
		}
	}
}
