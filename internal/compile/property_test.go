package compile_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func listedNames(discover catalog.Tool) []string {
	if _, names, found := strings.Cut(discover.Description, catalog.WithListed(catalog.Tool{}, nil).Description); found {
		return strings.Split(names, catalog.NameSeparator)
	}
	return nil
}

// checkView verifies a view from its files alone, as a pod would get them.
func checkView(t failer, p *v1alpha1.ToolTierPolicy, revision *compile.Revision, out *compile.Output, view compile.View) {
	t.Helper()
	files := maps.Clone(out.Parts)
	maps.Copy(files, view.Files)
	s, err := snapshot.Decode(files.Read)
	if err != nil {
		t.Fatal(err)
	}
	m, model := s.Manifest, provider.Lookup(view.Request.Model)
	known, places := map[string]catalog.Tool{}, map[string]int{}
	for _, entry := range s.Catalogue.Tools {
		known[entry.Name] = entry.Tool
	}
	for _, own := range s.Plan.ShownGatewayTools() {
		known[own.Tool.Name] = own.Tool
	}
	var definitions []json.RawMessage
	cost := tokens.Overhead(model, m.Format) * min(1, len(m.Tools))
	for _, shown := range m.Tools {
		rendered, err := m.Format.Render(known[shown.Name], shown.Level)
		if err != nil {
			t.Fatal(err)
		}
		if m.Format == provider.Azure && utf8.RuneCountInString(rendered.Tool.Description) > 1024 {
			t.Fatalf("Azure would refuse the description of %s", shown.Name)
		}
		definitions, cost = append(definitions, rendered.JSON), cost+tokens.Count(model.Family, rendered)
		places[shown.Name]++
	}
	budget := max(0, m.ContextWindow*revision.Rules.BudgetPercent/100-int(p.Spec.ReservedTokens))
	if string(m.Format.Join(definitions)) != string(s.Tools) || cost != m.Tokens || cost > budget || totalSize(view.Files) > snapshot.MaxFileBytes {
		t.Fatalf("%s costs %d of %d tokens in %d bytes, and its manifest says %d", view.Name, cost, budget, totalSize(view.Files), m.Tokens)
	}
	for _, limit := range []int{m.Format.MaxTools(), int(p.Spec.MaxTools)} {
		if limit > 0 && len(m.Tools) > limit {
			t.Fatalf("%s has %d tools, over the limit of %d", view.Name, len(m.Tools), limit)
		}
	}
	for _, placed := range s.Plan.Tools {
		if placed.Level == catalog.Hidden || placed.Level == catalog.Folded {
			places[placed.Name]++
		}
	}
	for _, name := range listedNames(known[catalog.DiscoverTools]) {
		places[name]++
	}
	for _, name := range memberNames(revision) {
		if places[name] != 1 {
			t.Fatalf("%s has %s in %d places", view.Name, name, places[name])
		}
	}
}

func drawResources(t *rapid.T) (*v1alpha1.ToolTierPolicy, []v1alpha1.Tool) {
	tools := wordyTools(rapid.IntRange(0, 25).Draw(t, "count"))
	name := rapid.Map(rapid.IntRange(0, 25), func(i int) v1alpha1.ToolName { return v1alpha1.ToolName(fmt.Sprintf("tool-%05d", i)) })
	for i := range tools {
		spec := &tools[i].Spec
		spec.Priority, spec.ReadOnly = string(rapid.SampledFrom(catalog.Priorities()).Draw(t, "priority")), rapid.Bool().Draw(t, "readOnly")
		spec.Group = rapid.SampledFrom([]string{"", "files", "git", "検索"}).Draw(t, "group")
		if rapid.IntRange(0, 3).Draw(t, "folds") == 3 {
			spec.FoldInto = &v1alpha1.Fold{Tool: name.Draw(t, "target"), Hint: fmt.Sprint("Hint <", i, ">.")}
		}
	}
	p := policy(t, fmt.Sprintf("budgetPercent: %d, reservedTokens: %d, maxTools: %d, readOnly: %t, gateway: {enabled: %t}",
		101-rapid.IntRange(1, 100).Draw(t, "percent"), rapid.IntRange(0, 500).Draw(t, "reserved"), rapid.IntRange(0, 20).Draw(t, "maxTools"),
		rapid.Bool().Draw(t, "readOnly"), !rapid.Bool().Draw(t, "noGateway")))
	if rapid.Bool().Draw(t, "tiers") {
		others := rapid.SampledFrom([]string{"Hidden", "Listed"}).Draw(t, "others")
		p.Spec.Tiers = []v1alpha1.Tier{{Name: "small", Full: rapid.SliceOfN(name, 0, 4).Draw(t, "full"), Others: others}, {Name: "big", MinContextWindow: 4096, Others: "Full"}}
	}
	return p, tools
}

func TestEveryViewKeepsItsPromisesInAnyOrder(t *testing.T) {
	// One compiler serves every case, so a cache that answers wrongly differs from the fresh one.
	shared := compile.New()
	testkit.Check(t, func(t *rapid.T) {
		p, tools := drawResources(t)
		request := compile.ViewRequest{
			Model:         rapid.SampledFrom([]string{"gpt-5", "claude-haiku-4-5", "gemini-2.5-pro", "qwen3.5:2b", "llama3.1:8b", ""}).Draw(t, "model"),
			ContextWindow: rapid.SampledFrom([]int{2048, 4096, 8192, 16_384, 200_000, 256}).Draw(t, "window"),
			Format:        rapid.SampledFrom(provider.Formats()).Draw(t, "format"),
		}
		revision := revise(t, shared, p, tools...)
		out := publishRevision(t, shared, p, revision, request)
		checkView(t, p, revision, out, out.Views[0])

		slices.Reverse(p.Spec.Tiers)
		other := publish(t, p, request, rapid.Permutation(tools).Draw(t, "order")...)
		if !reflect.DeepEqual(other.Parts, out.Parts) || !reflect.DeepEqual(other.Views[0].Files, out.Views[0].Files) || !slices.Equal(warnings(other), warnings(out)) {
			t.Fatal("another order gives other bytes")
		}
	})
}

func TestRealCataloguesFitEveryFormat(t *testing.T) {
	for _, set := range []string{"github-mcp", "mcp-large"} {
		_, tools := realTools(t, set)
		c, p := compile.New(), policy(t, "")
		revision := revise(t, c, p, tools...)
		requests := slices.Concat(everyFormat(8192), everyFormat(2_000_000))
		for i := range requests {
			requests[i].Model = "qwen3.5:2b"
		}
		out := publishRevision(t, c, p, revision, requests...)
		for _, view := range out.Views {
			checkView(t, p, revision, out, view)
		}
	}
}
