package selector_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/tokens"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

var (
	anyText = rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields(`rotate paint keys fence logs 天气 "quoted" Then. <b>`)), 1, 30),
		func(words []string) string { return strings.Join(words, " ") })
	anyName  = rapid.SampledFrom(strings.Fields("t0 t1 t2 t3 t4 t5 t6 t7 t8 t9 t10 t11 gone discover_tools call_tool"))
	anyGroup = rapid.SampledFrom([]string{"", "", "one", "two"})
)

// fixture is a catalogue under a policy, with the tools that may be shown.
type fixture struct {
	*snapshot.Snapshot
	selector *selector.Selector
	showable map[string]catalog.Tool
}

func drawWorld(t *rapid.T) fixture {
	return drawWorldIn(t, rapid.SampledFrom(provider.Formats()).Draw(t, "format"))
}

func drawWorldIn(t *rapid.T, format provider.Format) fixture {
	tools := make([]v1alpha1.ToolSpec, rapid.IntRange(0, 12).Draw(t, "tools"))
	for i := range tools {
		tools[i] = wide(fmt.Sprint("t", i), anyText.Draw(t, "description"), rapid.IntRange(0, 12).Draw(t, "parameters"))
		tools[i].Group = anyGroup.Draw(t, "group")
		tools[i].Priority = rapid.SampledFrom([]string{"Medium", "Low", "High", "Critical"}).Draw(t, "priority")
		if i > 0 && rapid.IntRange(0, 5).Draw(t, "folded") == 5 {
			tools[i].FoldInto = &v1alpha1.Fold{Tool: tools[rapid.IntRange(0, i-1).Draw(t, "target")].Name}
		}
	}
	policy := v1alpha1.ToolTierPolicySpec{MaxTools: rapid.SampledFrom([]int32{0, 0, 3, 6}).Draw(t, "maxTools")}
	view := compile.ViewRequest{
		Model: "gpt-4o", Format: format,
		ContextWindow: rapid.SampledFrom([]int{512, 1024, 2048, 4096, 8192, 32768}).Draw(t, "window"),
	}
	w := fixture{Snapshot: selectortest.Compile(t, policy, view, tools), showable: map[string]catalog.Tool{}}
	for i := range w.Plan.Tools {
		placement := &w.Plan.Tools[i]
		placement.Unsupported = rapid.IntRange(0, 7).Draw(t, "unsupported") == 7
		if !placement.Unsupported && placement.Level != catalog.Folded {
			w.showable[placement.Name] = w.Catalogue.Tools[i].Tool
		}
	}
	w.selector = newSelector(t, w.Snapshot, selector.Options{})
	return w
}

func drawTurn(t *rapid.T) turn {
	return turn{
		Query: rapid.OneOf(rapid.Just(""), anyText, anyName).Draw(t, "query"), Group: anyGroup.Draw(t, "group"),
		Limit:  rapid.IntRange(0, 12).Draw(t, "limit"),
		Active: rapid.SliceOfN(anyName, 0, 12).Draw(t, "active"), Discovered: rapid.SliceOfN(anyName, 0, 3).Draw(t, "discovered"),
		Mode: rapid.SampledFrom([]selector.Mode{"", selector.Add}).Draw(t, "mode"),
	}
}

// recount finds in a tools array each tool that may be shown, and counts them with the tokenizer.
func (w fixture) recount(t *rapid.T, array []byte) (names []string, cost int) {
	model, candidates := provider.Lookup(w.Manifest.Model), []catalog.Tool{}
	for _, tool := range w.showable {
		candidates = append(candidates, tool)
	}
	for _, own := range w.Plan.GatewayTools {
		candidates = append(candidates, own.Tool)
	}
	for _, tool := range candidates {
		for _, level := range []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub} {
			if rendered, _ := w.Manifest.Format.Render(tool, level); bytes.Contains(array, rendered.JSON) {
				names, cost = append(names, tool.Name), cost+tokens.Count(model.Family, rendered)
				break
			}
		}
	}
	if len(names) > 0 {
		cost += tokens.Overhead(model, w.Manifest.Format)
	}
	if all := bytes.Count(array, []byte(`"name":"`)); all != len(names) {
		t.Fatalf("%d tools are shown, and only %v may be: %s", all, names, array)
	}
	return names, cost
}

func (w fixture) checkLimits(t *rapid.T, got selector.Selection) (shown []string) {
	shown, cost := w.recount(t, got.Tools)
	if cost > got.Tokens || got.Tokens > w.Manifest.Budget || w.Plan.MaxTools > 0 && len(shown) > w.Plan.MaxTools {
		t.Fatalf("%v cost %d, stated as %d; the limits are %d tokens and %d tools", shown, cost, got.Tokens, w.Manifest.Budget, w.Plan.MaxTools)
	}
	if reply := got.AppendJSON(nil); !json.Valid(reply) {
		t.Fatalf("not JSON: %s", reply)
	}
	return shown
}

func TestSubsetsKeepTheLimitsAndAreRepeatable(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for range 4 {
			got, err := w.selector.Select(context.Background(), drawTurn(t))
			if err != nil {
				t.Fatal(err)
			}
			if shown := w.checkLimits(t, got); !slices.Equal(slices.Sorted(slices.Values(shown)), slices.Sorted(slices.Values(got.Names))) {
				t.Fatalf("names %v, and shows %v", got.Names, shown)
			}
			if next, _ := w.selector.Select(context.Background(), turn{Active: got.Names}); !slices.Equal(next.Names, got.Names) {
				t.Fatalf("%v became %v with nothing new", got.Names, next.Names)
			}
		}
	})
}

func TestStableBytesNeverChange(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		first, refusal := newSelector(t, w.Snapshot, selector.Options{}).Select(context.Background(), turn{Transport: selector.Stable})
		for range 4 {
			request := drawTurn(t)
			request.Transport = selector.Stable
			got, err := w.selector.Select(context.Background(), request)
			if (err == nil) != (refusal == nil) || !bytes.Equal(got.Tools, first.Tools) {
				t.Fatalf("%s (%v) became %s (%v)", first.Tools, refusal, got.Tools, err)
			}
			if err != nil {
				continue
			}
			shown := w.checkLimits(t, got)
			if len(shown) != len(w.showable)+1 || slices.ContainsFunc(got.Names, func(name string) bool { return !slices.Contains(shown, name) }) {
				t.Fatalf("names %v, and shows %v", got.Names, shown)
			}
		}
	})
}

func TestDiscoveriesFitAndShowOnlyWhatTheyMay(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for range 4 {
			request := selector.DiscoverRequest{Query: rapid.OneOf(anyText, anyName).Draw(t, "query"), Group: anyGroup.Draw(t, "group")}
			found, err := w.selector.Discover(context.Background(), request)
			if err != nil {
				t.Fatal(err)
			}
			text := found.Text()
			if !json.Valid([]byte(text)) || !json.Valid(found.AppendJSON(nil)) || call.EstimateTokens(text) > w.Manifest.ContextWindow/8 {
				t.Fatalf("%d tokens for a window of %d: %s", call.EstimateTokens(text), w.Manifest.ContextWindow, text)
			}
			for i, name := range found.Names {
				if _, ok := w.showable[name]; !ok || slices.Index(found.Names, name) != i {
					t.Fatalf("found %v", found.Names)
				}
			}
			if len(found.Matches) < len(found.Names) && found.Notice == "" {
				t.Fatalf("matches were left out in silence: %s", text)
			}
		}
	})
}

func TestEveryNameLeadsToItsToolOrItsTarget(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		for _, entry := range w.Catalogue.Tools {
			want := entry.Name
			if entry.FoldInto.Tool != "" {
				want = entry.FoldInto.Tool
			}
			if _, ok := w.showable[want]; !ok {
				continue
			}
			found, _ := w.selector.Discover(context.Background(), selector.DiscoverRequest{Query: entry.Name})
			selected, _ := w.selector.Select(context.Background(), turn{Discovered: []string{entry.Name}})
			if found.Names[0] != want || !slices.Contains(slices.Concat(selected.Names, selected.Omitted), want) {
				t.Fatalf("%s finds %v and selects %v, want %s", entry.Name, found.Names, selected.Names, want)
			}
		}
	})
}
