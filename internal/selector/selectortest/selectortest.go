// Package selectortest has the snapshots and the model service that tests of ranking share.
package selectortest

import (
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// T is what testing.TB and rapid.T have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Tool returns a tool that has one optional string for each of parameters.
func Tool(name, description string, parameters ...string) v1alpha1.ToolSpec {
	properties := make([]string, len(parameters))
	for i, parameter := range parameters {
		properties[i] = fmt.Sprintf(`%q:{"type":"string","description":"The value to use for this parameter, written as plain text on one line."}`, parameter)
	}
	return v1alpha1.ToolSpec{
		Name: v1alpha1.ToolName(name), Description: description,
		InputSchemaJSON: `{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`,
	}
}

// Office returns a few tools on unrelated subjects.
func Office() []v1alpha1.ToolSpec {
	tools := []v1alpha1.ToolSpec{
		Tool("read_file", "Read a text file.", "path"),
		Tool("write_file", "Write a text file.", "path", "content"),
		Tool("git_log", "Show the commits of a branch.", "branch"),
		Tool("git_push", "Push commits to a remote.", "remote"),
		Tool("send_email", "Send an email to someone.", "recipient", "subject"),
		Tool("get_weather", "Give the weather for a city.", "city"),
	}
	for i, group := range []string{"files", "files", "git", "git", "mail", ""} {
		tools[i].Group = group
	}
	tools[0].Priority = "Critical"
	return tools
}

// Compile returns the snapshot that a pod would get.
func Compile(t T, policy v1alpha1.ToolTierPolicySpec, view compile.ViewRequest, specs []v1alpha1.ToolSpec) *snapshot.Snapshot {
	t.Helper()
	tools := make([]v1alpha1.Tool, len(specs))
	for i, spec := range specs {
		tools[i].Name, tools[i].Spec = fmt.Sprint("tool-", i), spec
	}
	c, p := compile.New(), &v1alpha1.ToolTierPolicy{Spec: policy}
	revision, problems, err := c.Revise(p, tools, nil)
	if err != nil || len(problems) > 0 {
		t.Fatalf("revise: %v %v", err, problems)
	}
	out, err := c.Publish(compile.Input{Policy: p, Revision: revision, Number: 7, Requests: []compile.ViewRequest{view}})
	if err != nil {
		t.Fatalf("publish: %v", err)
	}
	return &snapshot.Snapshot{View: out.Views[0].View, Catalogue: out.Catalogue}
}
