package main

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/server"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestCallsAreListedOnlyForWhoeverHasThePodsKey(t *testing.T) {
	s := startUnder(t, snapshot.Access{Rules: []snapshot.Rule{{Name: "never", Action: snapshot.Deny}}}, self(t), snapshot.RunnerConfig{}, trueTool)
	if result, err := s.call(t.Context(), trueCall); result.Status != call.Denied {
		t.Fatalf("got %+v and %v", result, err)
	}
	for flag, want := range map[string]string{"--follow": `"rule":"never","status":"denied"`, "--cancel=absent": "false"} {
		output, err := exec.CommandContext(t.Context(), self(t), "calls", "--state", s.state, "--address", strings.TrimPrefix(s.url, "https://"), flag).CombinedOutput()
		if err != nil || strings.Count(string(output), want) != 1 {
			t.Errorf("%s gave %s and %v", flag, output, err)
		}
	}
	response, err := s.client.Get(s.url + server.CallsPath)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("a stranger got %s", response.Status)
	}
}

// BenchmarkRules has twenty rules that all cover the tool, and none that matches. Its floor is a
// runner with no rules: the same program, or the one that FLOOR_RUNNER names, such as one with no audit log.
func BenchmarkRules(b *testing.B) {
	var access snapshot.Access
	for i := range 20 {
		when := []string{
			"args.text.startsWith('kube-%d')", "args.text in ['a', 'b%d']", "args.text.matches('^prod-[a-z]+%d$')",
			"has(args.force) && args.force == %d", "caller.serviceAccount != 'bot%d' && size(args.text) > 50",
		}[i%5]
		access.Rules = append(access.Rules, snapshot.Rule{Name: fmt.Sprint("rule-", i), Tools: []string{"true"}, When: fmt.Sprintf(when, i), Action: snapshot.Deny})
	}
	program := build(b)
	ruled := startUnder(b, access, program, snapshot.RunnerConfig{}, trueTool)
	plain := startRunner(b, cmp.Or(os.Getenv("FLOOR_RUNNER"), program), snapshot.RunnerConfig{}, trueTool)
	compare(b, func() { ruled.mustCall(b, trueCall) }, func() { plain.mustCall(b, trueCall) })
}
