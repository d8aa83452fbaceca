package usage_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/usage"
)

var (
	compiler = compile.New()
	today    = time.Date(2030, 5, 10, 12, 0, 0, 0, time.UTC)
)

// fixture is a policy, its tools, and the text of a log.
type fixture struct {
	t        selectortest.T
	policy   *v1alpha1.ToolTierPolicy
	tools    []v1alpha1.Tool
	revision *compile.Revision
	text     strings.Builder
	sessions int
}

// tool runs on a runner, and has the given number of sentences of description.
func tool(name string, sentences int, edits ...func(*v1alpha1.ToolSpec)) v1alpha1.ToolSpec {
	spec := selectortest.Tool(name, strings.Repeat("It does one more useful thing. ", sentences), "path")
	spec.Run = &v1alpha1.Run{Runner: "main", Command: []string{"true"}}
	for _, edit := range edits {
		edit(&spec)
	}
	return spec
}

func newTeam(t selectortest.T, spec v1alpha1.ToolTierPolicySpec, tools ...v1alpha1.ToolSpec) *fixture {
	m := &fixture{t: t, policy: &v1alpha1.ToolTierPolicy{Spec: spec}, tools: make([]v1alpha1.Tool, len(tools))}
	m.policy.Name = "team"
	for i := range tools {
		m.tools[i].Name, m.tools[i].Spec = fmt.Sprint("tool-", i), tools[i]
	}
	m.setTiers(spec.Tiers)
	return m
}

func (m *fixture) setTiers(tiers []v1alpha1.Tier) {
	m.t.Helper()
	m.policy.Spec.Tiers = tiers
	revision, problems, err := compiler.Revise(m.policy, m.tools, nil)
	if m.revision = revision; err != nil || len(problems) > 0 {
		m.t.Fatalf("revise: %v %v", err, problems)
	}
}

func logLine(session, tool string, edits ...func(*call.LogLine)) string {
	line := call.LogLine{Time: today, Event: call.LogEvent, Policy: "team", Session: session, Model: "gpt-4o", ContextWindow: 8192, Tool: tool, Status: "ok"}
	for _, edit := range edits {
		edit(&line)
	}
	text, _ := json.Marshal(line)
	return string(text) + "\n"
}

// work logs the given number of sessions, in each of which all the tools are called.
func (m *fixture) work(sessions, window int, tools ...string) {
	for range sessions {
		m.sessions++
		for _, name := range tools {
			m.text.WriteString(logLine(fmt.Sprint(m.sessions), name, func(l *call.LogLine) { l.ContextWindow = window }))
		}
	}
}

func (m *fixture) read(filter usage.Filter, text string) *usage.Log {
	m.t.Helper()
	filter.Policy = m.policy.Name
	log := usage.NewLog(filter, m.revision)
	if err := log.Read(strings.NewReader(text)); err != nil {
		m.t.Fatalf("read: %v", err)
	}
	return log
}

func (m *fixture) suggest(invalid ...string) *usage.Suggestion {
	m.t.Helper()
	suggestion, err := usage.Suggest(usage.Input{
		Compiler: compiler, Policy: m.policy, Revision: m.revision, Log: m.read(usage.Filter{}, m.text.String()),
		Invalid: invalid, MinSessions: usage.DefaultMinSessions,
	})
	if err != nil {
		m.t.Fatalf("suggest: %v", err)
	}
	return suggestion
}

func (m *fixture) publish(window int) *compile.Output {
	m.t.Helper()
	out, err := compiler.Publish(compile.Input{Policy: m.policy, Revision: m.revision, Requests: []compile.ViewRequest{{Model: "gpt-4o", ContextWindow: window}}})
	if err != nil {
		m.t.Fatalf("publish: %v", err)
	}
	return out
}
