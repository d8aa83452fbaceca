package main

import (
	"net/http"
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
