package runner

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestAGrantThatNeedsMoreThanTheRunnerKnowsRunsNothing(t *testing.T) {
	touch := define("touch", catalog.Run{Script: `touch "$OUTSIDE/ran"`})
	for says, edit := range map[string]func(*snapshot.Grant){
		"approvals": func(g *snapshot.Grant) { g.Needs = append(g.Needs, "approvals") },
		"onlyOnSundays": func(g *snapshot.Grant) {
			g.Definition = bytes.Replace(g.Definition, []byte(`"run":{`), []byte(`"run":{"onlyOnSundays":true,`), 1)
		},
		"back end": func(g *snapshot.Grant) {
			g.Definition = []byte(`{"name":"touch","run":{"builtin":"Teleport"}}`)
		},
	} {
		f, grant := newUngranted(t, snapshot.RunnerConfig{}, place{}), grantOf(touch, policy)
		edit(&grant)
		files, err := snapshot.EncodeGrants(snapshot.Grants{Policies: map[string]snapshot.Access{policy: {}}, Tools: []snapshot.Grant{grant, grantOf(shellTool, policy)}}, new(snapshot.Packer))
		if err != nil {
			t.Fatal(err)
		}
		grants, err := snapshot.DecodeGrants(files.Read)
		if err != nil {
			t.Fatal(err)
		}
		f.SetGrants(grants)
		_, err = f.try(t.Context(), "a", "touch", "")
		if wantCode(t, err, call.NotRunnable); !strings.Contains(err.Error(), says) || exists(filepath.Join(f.outside, "ran")) {
			t.Errorf("got %v, want %q", err, says)
		}
		want(t, f.shell("true"), call.OK)
	}
}

func TestACallRunsOnlyTheDefinitionThatItsGatewaySaw(t *testing.T) {
	reading := readOnly(define("tidy", catalog.Run{Script: "true"}))
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, reading)
	try := func(tool string) (call.Result, error) {
		return f.Call(t.Context(), &call.Invocation{Caller: call.Caller{Policy: policy, Session: "a"}, Tool: tool, Digest: grantOf(reading).Digest}, call.NoEvents)
	}
	result, _ := try("tidy")
	want(t, result, call.OK)

	f.grant(define("tidy", catalog.Run{Script: `touch "$OUTSIDE/ran"`}))
	if _, err := try("tidy"); err == nil || !call.AsError(err).Stale || exists(filepath.Join(f.outside, "ran")) {
		t.Errorf("a tool that stopped being read-only got %v", err)
	}
	f.grant()
	f.grant(shellTool)
	_, deleted := try("tidy")
	_, unheardOf := try("new")
	if call.AsError(deleted).Stale || !call.AsError(unheardOf).Stale {
		t.Errorf("a gateway should wait only for the tool that may be on its way: got %#v and %#v", deleted, unheardOf)
	}
}
