package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// failer is what both testing.TB and rapid.T can do.
type failer interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

const namespace = "agents"

func decode(t failer, kind, name, spec string) *manifest.Resources {
	t.Helper()
	text := fmt.Sprintf("{apiVersion: toolcrib.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
	return load(t, text)
}

func load(t failer, text string) *manifest.Resources {
	t.Helper()
	documents, faults := manifest.Parse("test", []byte(text))
	if len(faults) > 0 {
		t.Fatal(faults[0])
	}
	resources, err := manifest.Load(documents, namespace)
	if err != nil {
		t.Fatal(err)
	}
	return resources
}

// tool returns a Tool whose spec is given in YAML's flow style. It has a description unless it is a built-in.
func tool(t failer, name, spec string) v1alpha1.Tool {
	t.Helper()
	made := decode(t, manifest.ToolKind, name, spec).Tools[0]
	if made.Spec.Description == "" && !strings.Contains(spec, "builtin") {
		made.Spec.Description = "The " + name + " tool."
	}
	return made
}

// policy selects every Tool unless its spec has a selector.
func policy(t failer, spec string) *v1alpha1.ToolTierPolicy {
	t.Helper()
	if !strings.Contains(spec, "selector") {
		spec = "selector: {}, " + spec
	}
	return &decode(t, manifest.PolicyKind, "team", spec).Policies[0]
}

// wordyTools returns tools that cost much less at each lower level, in groups of ten.
func wordyTools(count int) []v1alpha1.Tool {
	tools := make([]v1alpha1.Tool, count)
	for i := range tools {
		prose := strings.Repeat(fmt.Sprintf("It handles record number %d with care. ", i), 12)
		tools[i] = v1alpha1.Tool{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("tool-%05d", i), Namespace: namespace},
			Spec: v1alpha1.ToolSpec{
				Description:     prose,
				Group:           fmt.Sprintf("group%d", i/10),
				InputSchemaJSON: fmt.Sprintf(`{"type":"object","properties":{"id":{"type":"string","description":%q}}}`, prose),
			},
		}
	}
	return tools
}

func revise(t failer, c *compile.Compiler, p *v1alpha1.ToolTierPolicy, tools ...v1alpha1.Tool) *compile.Revision {
	t.Helper()
	revision, problems, err := c.Revise(p, tools, nil)
	if err != nil || len(problems) > 0 {
		t.Fatalf("Revise: %v, %v", problems, err)
	}
	return revision
}

func publishRevision(t failer, c *compile.Compiler, p *v1alpha1.ToolTierPolicy, revision *compile.Revision, requests ...compile.ViewRequest) *compile.Output {
	t.Helper()
	out, err := c.Publish(compile.Input{Policy: p, Revision: revision, Number: 1, Requests: requests})
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func publish(t failer, p *v1alpha1.ToolTierPolicy, request compile.ViewRequest, tools ...v1alpha1.Tool) *compile.Output {
	t.Helper()
	c := compile.New()
	return publishRevision(t, c, p, revise(t, c, p, tools...), request)
}

func memberNames(r *compile.Revision) (names []string) {
	for _, member := range r.Tools {
		names = append(names, member.Definition.Name)
	}
	return names
}

func advertised(view compile.View) (names []string) {
	for _, tool := range view.Manifest.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func levelOf(view compile.View, name string) catalog.Level {
	return view.Plan.Tools[slices.IndexFunc(view.Plan.Tools, func(p snapshot.Placement) bool { return p.Name == name })].Level
}

func wantWarning(t testing.TB, out *compile.Output, part string) {
	t.Helper()
	if !slices.ContainsFunc(warnings(out), func(w string) bool { return strings.Contains(w, part) }) {
		t.Errorf("no warning says %q: %q", part, warnings(out))
	}
}

func wantNames(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func warnings(out *compile.Output) (messages []string) {
	for _, notice := range out.Notices {
		messages = append(messages, notice.Message)
	}
	return messages
}
