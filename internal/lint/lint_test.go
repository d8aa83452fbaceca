package lint_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/lint"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

func TestOneDocumentsRejectionsAreBounded(t *testing.T) {
	var text strings.Builder
	text.WriteString("apiVersion: toolcrib.dev/v1alpha1\nkind: Tool\nmetadata: {name: a}\nspec:\n  description: A tool.\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "  stray%d: 1\n", i)
	}
	documents, unreadable := manifest.Parse("f", []byte(text.String()))
	if got := check(t, documents, unreadable).Count(lint.Error); got != 100 {
		t.Errorf("got %d errors", got)
	}
}

// findings returns what lint says of a resource with a spec, apart from its missing runner.
func findings(t *testing.T, kind, spec string) string {
	t.Helper()
	documents, unreadable := manifest.Parse("f", fmt.Appendf(nil, "apiVersion: toolcrib.dev/v1alpha1\nkind: %s\nmetadata: {name: a}\nspec: {%s}\n", kind, spec))
	var all []string
	for _, f := range check(t, documents, unreadable).Findings {
		if f.Field != "spec.run.runner" {
			all = append(all, f.Field+": "+f.Message)
		}
	}
	return strings.Join(all, "\n")
}

func TestAdviceForAnUnknownField(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"ToolRunner", "image: i, colour: red", "remove it"},
		{"ToolRunner", "image: i, name: b", "remove it"},
		{"ToolRunner", "image: i, value: b", "remove it"},
		{"ToolRunner", "image: i, labels: {a: b}", "move it to metadata.labels"},
		{"ToolRunner", "image: i, nodeSelector: {a: b}", "move it to spec.placement.nodeSelector"},
		{"ToolRunner", "image: i, limits: {image: j}", "remove it"},
		{"ToolTierPolicy", "selector: {}, timeout: 1s", "move it to spec.discovery.decisionModel.timeout or spec.discovery.embeddings.timeout"},
	} {
		if got := findings(t, c.kind, c.spec); !strings.Contains(got, "unknown field: "+c.want) {
			t.Errorf("%s: got %q, want %q", c.spec, got, c.want)
		}
	}
}

func TestVariablesThatNothingExpandsAreReported(t *testing.T) {
	tool := func(run string) string { return "description: A tool., run: {runner: r, " + run + "}" }
	for _, c := range []struct{ kind, spec, want string }{
		{"Tool", tool(`command: [curl, "-HToken: $(TOKEN)"]`), "spec.run.command[1]: $(TOKEN) is passed on as text"},
		{"Tool", tool(`command: [curl, "${API_URL}/a"]`), "spec.run.command[1]: ${API_URL} is"},
		{"Tool", tool(`command: [curl, -H, "Token: $TOKEN"]`), "spec.run.command[2]: $TOKEN is"},
		{"Tool", tool(`command: [cat], stdin: "$(TOKEN)"`), "spec.run.stdin: $(TOKEN) is"},
		{"Tool", tool(`command: [echo, "$$(TOKEN)"]`), ""},
		{"Tool", tool(`command: [awk, "{print $(NF), $NF}"]`), ""},
		{"Tool", tool(`command: [sh, -ec, "echo $(date) ${TOKEN}"]`), ""},
		{"ToolRunner", `image: i, mcpServer: {command: [server, "--token=$(TOKEN)"]}`, "spec.mcpServer.command[1]: $(TOKEN) is"},
		{"ToolRunner", `mcpServer: {url: "https://a.example", headers: [{name: A, value: "${TOKEN}"}]}`, "spec.mcpServer.headers[0].value: ${TOKEN} is"},
	} {
		if got := findings(t, c.kind, c.spec); !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.spec, got, c.want)
		}
	}
}

// What lint passes, the other commands must load.
func FuzzDocuments(f *testing.F) {
	for _, example := range []string{"policy", "runner", "builtins"} {
		text, err := os.ReadFile(root + "/examples/coding/" + example + ".yaml")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	f.Add([]byte(`{apiVersion: toolcrib.dev/v1alpha1, kind: ToolList, items: [{metadata: {name: a}, spec: {description: &d A., summary: *d,
  inputSchema: {type: object, properties: {p: {type: string, enum: [on, x]}}, required: [p]}, arguments: {fixed: {p: x}},
  run: {runner: r, command: [ls, "$(args.p)"], timeout: 1s, keepOutput: 1Ki}}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, unreadable := manifest.Parse("f", data)
		report := check(t, documents, unreadable)
		if report.Count(lint.Error) > 0 || len(documents) == 0 || len(manifest.Namespaces(documents)) > 1 {
			return
		}
		if _, err := manifest.Load(documents, ""); err != nil {
			t.Errorf("lint found no error, and yet: %v", err)
		}
	})
}
