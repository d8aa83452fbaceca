package diff_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
)

func tool(name string) v1alpha1.Tool {
	return v1alpha1.Tool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ToolSpec{
		Description:     "Print text.",
		InputSchemaJSON: `{"type":"object","properties":{"a.b":{"type":"string"},"n":{"type":"integer"}}}`,
		Run:             &v1alpha1.Run{Runner: "box", Command: []string{"echo"}},
	}}
}

func side(t *testing.T, tiers []v1alpha1.Tier, tools ...v1alpha1.Tool) diff.Side {
	t.Helper()
	c, policy := compile.New(), &v1alpha1.ToolTierPolicy{Spec: v1alpha1.ToolTierPolicySpec{Tiers: tiers}}
	revision, problems, err := c.Revise(policy, tools, nil)
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	out, err := c.Publish(compile.Input{Policy: policy, Revision: revision, Requests: []compile.ViewRequest{{}}})
	if err != nil {
		t.Fatal(err)
	}
	return diff.Side{Revision: revision, View: out.Views[0].View}
}

func lines(fields []diff.Field) (text []string) {
	for _, f := range fields {
		if f.Reordered {
			text = append(text, f.Path+" reordered")
		} else {
			text = append(text, fmt.Sprintf("%s: %s > %s", f.Path, f.From, f.To))
		}
	}
	return text
}

func TestFieldsAreNamedAsInATool(t *testing.T) {
	for want, edit := range map[string]func(*v1alpha1.Tool){
		`description: "Print text." > "a < b"`:              func(x *v1alpha1.Tool) { x.Spec.Description = "a < b" },
		`run.command: ["echo"] > ["echo","-n"]`:             func(x *v1alpha1.Tool) { x.Spec.Run.Command = []string{"echo", "-n"} },
		`run.timeout:  > "1m30s"`:                           func(x *v1alpha1.Tool) { x.Spec.Run.Timeout = &metav1.Duration{Duration: 90 * time.Second} },
		`run.command: ["echo"] > |run.mcp:  > {"tool":"e"}`: func(x *v1alpha1.Tool) { x.Spec.Run.Command, x.Spec.Run.MCP = nil, &v1alpha1.MCPTool{Tool: "e"} },
		`arguments.validation: "Strict" > "Lenient"`:        func(x *v1alpha1.Tool) { x.Spec.Arguments = &v1alpha1.Arguments{Validation: "Lenient"} },
		`arguments.validation: "Strict" > "Lenient"|readOnly:  > true|run.cache:  > {"ttl":"1m0s"}|run.stdin:  > "{\"ttl\":5}"`: func(x *v1alpha1.Tool) {
			x.Spec.ReadOnly, x.Spec.Run.Stdin, x.Spec.Run.Cache = true, `{"ttl":5}`, &v1alpha1.Cache{TTL: &metav1.Duration{Duration: time.Minute}}
		},
		`run.command: ["echo"] > |run.http:  > {"method":"PUT","path":"/a","query":{"timeout":30}}`: func(x *v1alpha1.Tool) {
			x.Spec.Run = &v1alpha1.Run{Runner: "box", HTTP: &v1alpha1.HTTPRequest{Method: "PUT", Path: "/a", Query: &runtime.RawExtension{Raw: []byte(`{"timeout":30}`)}}}
		},
		`resource: "echo" > "other"`: func(x *v1alpha1.Tool) { x.Name, x.Spec.Name = "other", "echo" },
		`inputSchema.properties."a.b".type: "string" > "boolean"`: func(x *v1alpha1.Tool) {
			x.Spec.InputSchemaJSON = strings.Replace(x.Spec.InputSchemaJSON, "string", "boolean", 1)
		},
		`inputSchema.properties reordered`: func(x *v1alpha1.Tool) {
			x.Spec.InputSchemaJSON = `{"type":"object","properties":{"n":{"type":"integer"},"a.b":{"type":"string"}}}`
		},
	} {
		edited := tool("echo")
		edit(&edited)
		report := diff.Compare(side(t, nil, tool("echo"), tool("same")), side(t, nil, edited, tool("same")))
		if len(report.Tools) != 1 || report.Tools[0].Change != diff.Changed {
			t.Fatalf("%s: got %+v", want, report.Tools)
		}
		if got := strings.Join(lines(report.Tools[0].Fields), "|"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestToolsAccountForTheChangeInTokens(t *testing.T) {
	longer := tool("b")
	longer.Spec.Description += strings.Repeat(" And more.", 20)
	from := side(t, []v1alpha1.Tier{{Name: "all", Others: "Hidden", Full: []v1alpha1.ToolName{"a", "b", "c"}}}, tool("a"), tool("b"), tool("c"), tool("z"))
	to := side(t, []v1alpha1.Tier{{Name: "all", Others: "Hidden", Full: []v1alpha1.ToolName{"b", "d"}}}, longer, tool("c"), tool("d"), tool("z"))
	report := diff.Compare(from, to)

	var got []string
	tokens, full := report.From.Tokens, report.From.FullTokens
	for _, x := range report.Tools {
		got = append(got, fmt.Sprint(x.Name, " ", x.Change))
		tokens, full = tokens+x.To.Tokens-x.From.Tokens, full+x.To.FullTokens-x.From.FullTokens
	}
	got = append(got, lines(report.Rules)...)
	if d := cmp.Diff([]string{"a removed", "b changed", "c moved", "d added", `tiers.all.full: ["a","b","c"] > ["b","d"]`}, got); d != "" {
		t.Error(d)
	}
	if tokens != report.To.Tokens || full != report.To.FullTokens || full <= report.From.FullTokens {
		t.Errorf("the tools add up to %d and %d tokens, from %+v to %+v", tokens, full, report.From, report.To)
	}
}

func TestAToolThatBecomesListedHasMoved(t *testing.T) {
	report := diff.Compare(side(t, []v1alpha1.Tier{{Name: "all", Others: "Hidden"}}, tool("a")), side(t, []v1alpha1.Tier{{Name: "all", Others: "Listed"}}, tool("a")))
	if len(report.Tools) != 1 || report.Tools[0].Change != diff.Moved || report.Tools[0].To.Level != "Listed" || report.To.Listed != 1 || report.To.Tokens <= report.From.Tokens {
		t.Errorf("got %+v", report)
	}
}

func TestNothingAgainstSomethingAndItself(t *testing.T) {
	some := side(t, nil, tool("a"), tool("b"))
	if report := diff.Compare(diff.Side{}, some); report.Count(diff.Added) != 2 || len(report.Rules) != 0 {
		t.Errorf("from nothing: %+v", report)
	}
	if report := diff.Compare(some, some); len(report.Tools)+len(report.Rules) != 0 {
		t.Errorf("against itself: %+v", report)
	}
}
