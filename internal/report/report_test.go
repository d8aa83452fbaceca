package report_test

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/report"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/usage"
)

const markup = `</script></title><!--<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

func publish(t testing.TB, specs []v1alpha1.ToolSpec) (*compile.Revision, *compile.Output) {
	t.Helper()
	tools := make([]v1alpha1.Tool, len(specs))
	for i, spec := range specs {
		tools[i].Name, tools[i].Spec = fmt.Sprint("tool-", i), spec
	}
	policy := &v1alpha1.ToolTierPolicy{Spec: v1alpha1.ToolTierPolicySpec{Tiers: []v1alpha1.Tier{
		{Name: "<b>small</b>", Full: []v1alpha1.ToolName{"marked"}, Others: "Hidden"}, {Name: "large", MinContextWindow: 100_000, Others: "Compact"},
	}}}
	policy.Name = "team"
	compiler := compile.New()
	revision, _, err := compiler.Revise(policy, tools, nil)
	if err != nil {
		t.Fatal(err)
	}
	out, err := compiler.Publish(compile.Input{Policy: policy, Revision: revision, Requests: []compile.ViewRequest{
		{Model: markup, ContextWindow: 8192, Format: "mcp"}, {Model: "claude-haiku-4-5"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return revision, out
}

// input has markup wherever a user's text can reach, and the given number of other tools.
func input(t testing.TB, others int) report.Input {
	t.Helper()
	specs := []v1alpha1.ToolSpec{selectortest.Tool("marked", markup, "path")}
	for i := range others {
		specs = append(specs, selectortest.Tool(fmt.Sprintf("tool_%04d", i), fmt.Sprintf("Does job%d well.", i), "path"))
	}
	revision, out := publish(t, specs)
	earlier, before := publish(t, []v1alpha1.ToolSpec{selectortest.Tool("marked", "Plain.", "path")})
	changes := diff.Compare(diff.Side{Revision: earlier, View: before.Views[0].View}, diff.Side{Revision: revision, View: out.Views[0].View})
	return report.Input{
		Tools: out.Catalogue.Tools, Views: out.Views, Warnings: []string{markup},
		Changes: &report.Changes{Title: markup, Report: changes},
		Usage: &report.Usage{
			Totals: usage.Totals{Calls: 9, Sessions: 4}, Tools: []usage.ToolUse{{Name: "tool_0001", Sessions: 3, Calls: 9}},
			Evidence: []usage.Evidence{{Tier: markup}},
		},
	}
}

func render(t testing.TB, in report.Input) string {
	t.Helper()
	var page strings.Builder
	if err := report.Write(&page, in); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTextStaysText(t *testing.T) {
	page := render(t, input(t, 3))
	for tag, want := range map[string]int{"<script": 2, "</script": 2, "<img": 0, "<b>": 0, "<!--": 0, "http://": 0, "https://": 0} {
		if got := strings.Count(page, tag); got != want {
			t.Errorf("the page has %s %d times, want %d", tag, got, want)
		}
	}
	if !strings.Contains(page, "<ins>&#34;&lt;/script&gt;") {
		t.Error("the changed description is not shown")
	}
}

func TestABarsSegmentsAddUpToTheViewsTokens(t *testing.T) {
	in := input(t, 40)
	bars := regexp.MustCompile(`(?s)<svg class="bar stacked".*?</svg>`).FindAllString(render(t, in), -1)
	if len(bars) != len(in.Views) {
		t.Fatalf("got %d bars for %d models", len(bars), len(in.Views))
	}
	for i, bar := range bars {
		end := 0.0
		for _, segment := range regexp.MustCompile(`x="([\d.]+)%" width="([\d.]+)%"`).FindAllStringSubmatch(bar, -1) {
			start, _ := strconv.ParseFloat(segment[1], 64)
			width, _ := strconv.ParseFloat(segment[2], 64)
			if math.Abs(start-end) > 0.02 {
				t.Errorf("a segment starts at %v%%, after one that ends at %v%%", start, end)
			}
			end = start + width
		}
		if m := in.Views[i].Manifest; math.Abs(end-100*float64(m.Tokens)/float64(m.Budget)) > 0.02 {
			t.Errorf("the bar of %d in %d tokens ends at %v%%", m.Tokens, m.Budget, end)
		}
	}
}

func TestManyChangesAreCutAndSayIt(t *testing.T) {
	if page := render(t, input(t, 250)); !strings.Contains(page, "These are 200 of 251.") || !strings.Contains(page, "250 added. 1 changed.") {
		t.Error("the page does not say how many changes it left out")
	}
}

func TestAPolicyWithNoToolsHasAPage(t *testing.T) {
	_, out := publish(t, nil)
	if page := render(t, report.Input{Views: out.Views}); !strings.Contains(page, `"tools":[]`) || strings.Contains(page, `id="usage"`) {
		t.Errorf("got %s", page)
	}
}

func BenchmarkWrite(b *testing.B) {
	in := input(b, 2770)
	for b.Loop() {
		if err := report.Write(io.Discard, in); err != nil {
			b.Fatal(err)
		}
	}
}
