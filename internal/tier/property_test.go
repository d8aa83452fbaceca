package tier_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/tier"
)

var ladder = []catalog.Level{catalog.Hidden, catalog.Listed, catalog.Stub, catalog.Compact, catalog.Full}

func drawRequest(t *rapid.T) tier.Request {
	r := tier.Request{
		Tier:     tier.Tier{Name: "t", Others: rapid.SampledFrom([]catalog.Level{catalog.Full, catalog.Compact, catalog.Stub, catalog.Listed, catalog.Hidden}).Draw(t, "others")},
		Overhead: rapid.IntRange(0, 50).Draw(t, "overhead"),
		Limits:   tier.Size{Tokens: rapid.IntRange(0, 2000).Draw(t, "budget"), Tools: 31 - rapid.IntRange(1, 30).Draw(t, "tools"), Bytes: 8000 - rapid.IntRange(0, 8000).Draw(t, "bytes")},
	}
	if rapid.IntRange(0, 3).Draw(t, "gateway") < 3 {
		r.Gateway = lister
	}
	for i := range rapid.IntRange(0, 25).Draw(t, "count") {
		stub := rapid.IntRange(2, 80).Draw(t, "stub")
		compact := stub + rapid.IntRange(0, 60).Draw(t, "compact")
		full := compact + rapid.IntRange(0, 200).Draw(t, "full")
		tool := tier.Tool{
			Name: fmt.Sprint("t", i), Group: rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "group"),
			Priority: catalog.Priorities()[3-rapid.IntRange(0, 3).Draw(t, "priority")], ReadOnly: rapid.Bool().Draw(t, "readOnly"),
			Tokens: tier.Cost{Full: full, Compact: compact, Stub: stub}, Bytes: tier.Cost{Full: 4 * full, Compact: 4 * compact, Stub: 4 * stub},
			NameTokens: rapid.IntRange(1, min(stub, 12)).Draw(t, "name"),
		}
		switch rapid.IntRange(0, 15).Draw(t, "kind") {
		case 12:
			r.Tier.Full = append(r.Tier.Full, tool.Name)
		case 13:
			r.Tier.Compact = append(r.Tier.Compact, tool.Name)
		case 14:
			tool.Excluded = catalog.Folded
		case 15:
			tool.Excluded = catalog.Hidden
		}
		r.Tools = append(r.Tools, tool)
	}
	return r
}

func forAllRequests(t *testing.T, property func(*rapid.T, tier.Request, tier.Result)) {
	testkit.CheckTimes(t, 1000, func(t *rapid.T) {
		request := drawRequest(t)
		property(t, request, tier.Fit(request))
	})
}

func sizeAt(tool tier.Tool, level catalog.Level) tier.Size {
	if level == catalog.Listed {
		return tier.Size{Tokens: tool.NameTokens, Bytes: len(tool.Name + catalog.NameSeparator)}
	} else if !level.Advertised() {
		return tier.Size{}
	}
	return tier.Size{Tokens: tool.Tokens.At(level), Tools: 1, Bytes: tool.Bytes.At(level)}
}

func has(result tier.Result, levels ...catalog.Level) bool {
	return slices.ContainsFunc(result.Placements, func(p tier.Placement) bool { return slices.Contains(levels, p.Level) })
}

func sizeOf(r tier.Request, result tier.Result) (used tier.Size) {
	if has(result, catalog.Listed) {
		used = r.Gateway.Listing
	}
	for i, p := range result.Placements {
		used = used.Plus(sizeAt(r.Tools[i], p.Level))
	}
	if result.Discovery {
		used = used.Plus(r.Gateway.Discovery)
	}
	if result.ReadOnlyCall {
		used = used.Plus(r.Gateway.ReadOnlyCall)
	}
	return used
}

func fits(r tier.Request, result tier.Result) bool {
	used := sizeOf(r, result)
	return used.Tools == 0 || used.Tokens+r.Overhead <= r.Limits.Tokens && used.Tools <= r.Limits.Tools && used.Bytes <= r.Limits.Bytes
}

func tierLevel(r tier.Request, tool tier.Tool) (level catalog.Level, protected bool) {
	switch {
	case tool.Excluded != "":
		return tool.Excluded, false
	case slices.Contains(r.Tier.Full, tool.Name):
		return catalog.Full, true
	case slices.Contains(r.Tier.Compact, tool.Name):
		return catalog.Compact, true
	}
	return r.Tier.Others, tool.Priority == catalog.Critical
}

func TestAViewKeepsWithinItsLimitsAndItsTier(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		if !fits(r, result) {
			t.Fatalf("%s passes its limits", outline(result))
		}
		for i, p := range result.Placements {
			wanted, _ := tierLevel(r, r.Tools[i])
			if slices.Index(ladder, p.Level) > slices.Index(ladder, wanted) || p.Demoted != (p.Level != wanted) || p.Reason == "" && r.Tools[i].Excluded == "" {
				t.Fatalf("%s, which its tier gives %s: %+v", r.Tools[i].Name, wanted, p)
			}
		}
	})
}

func TestWhatIsWithheldCanBeDiscovered(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		withheld := has(result, catalog.Hidden, catalog.Listed, catalog.Stub)
		if want := withheld && r.Gateway != nil && result.ExhaustedLimit == ""; result.Discovery != want || (result.ReadOnlyCall || has(result, catalog.Listed)) && !result.Discovery {
			t.Fatalf("got %s", outline(result))
		}
	})
}

func TestAGroupOfOnePriorityIsListedOrHiddenWholeOrNotAtAll(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		heights := map[string]int{}
		for i, tool := range r.Tools {
			wanted, protected := tierLevel(r, tool)
			if r.Gateway == nil || tool.Group == "" || !wanted.Advertised() && wanted != catalog.Listed {
				continue
			}
			unit := fmt.Sprint(tool.Group, tool.Priority, protected, wanted == catalog.Listed)
			height := min(slices.Index(ladder, result.Placements[i].Level), slices.Index(ladder, catalog.Stub))
			if before, seen := heights[unit]; seen && before != height {
				t.Fatalf("%s splits %s", outline(result), unit)
			}
			heights[unit] = height
		}
	})
}

// raisable returns a demoted tool that would still fit one level up, if there is one.
func raisable(r tier.Request, result tier.Result) (name string, found bool) {
	for i, p := range result.Placements {
		if !p.Demoted || !p.Level.Advertised() {
			continue
		}
		raised := result
		raised.Placements = slices.Clone(result.Placements)
		raised.Placements[i].Level = ladder[slices.Index(ladder, p.Level)+1]
		if fits(r, raised) {
			return r.Tools[i].Name, true
		}
	}
	return "", false
}

func TestNoAdvertisedToolCouldBeRaised(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		if name, found := raisable(r, result); found {
			t.Fatalf("%s would fit with %s raised", outline(result), name)
		}
	})
}

func TestNoOtherToolTakesAProtectedOnesRoom(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		without := tier.Result{Placements: slices.Clone(result.Placements), Discovery: r.Gateway != nil}
		for i, tool := range r.Tools {
			if _, protected := tierLevel(r, tool); !protected || result.Placements[i].Level == catalog.Listed {
				without.Placements[i].Level = catalog.Hidden
			}
		}
		if name, found := raisable(r, without); found {
			t.Fatalf("in %s, hiding the others would raise %s", outline(result), name)
		}
	})
}

func TestNoHiddenGroupCouldBeListed(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		for i, tool := range r.Tools {
			if p := result.Placements[i]; !result.Discovery || !p.Demoted || p.Level != catalog.Hidden {
				continue
			}
			listed := result
			listed.Placements = slices.Clone(result.Placements)
			for j, other := range r.Tools {
				if p := &listed.Placements[j]; p.Demoted && p.Level == catalog.Hidden && (j == i || tool.Group != "" && other.Group == tool.Group) {
					p.Level = catalog.Listed
				}
			}
			if fits(r, listed) {
				t.Fatalf("%s has room to list %s", outline(result), tool.Name)
			}
		}
	})
}

func TestADefaultTierNeverCostsMoreThanEverythingAtFull(t *testing.T) {
	testkit.CheckTimes(t, 1000, func(t *rapid.T) {
		r := drawRequest(t)
		r.Tools = r.Tools[:min(len(r.Tools), rapid.IntRange(0, 6).Draw(t, "few"))]
		if r.Gateway != nil {
			own := *r.Gateway
			own.Discovery.Tokens = rapid.IntRange(10, 300).Draw(t, "discovery")
			r.Gateway = &own
		}
		r.Tier = allFull
		whole := tier.Fit(r)
		r.Tier = tier.Choose(nil, rapid.SampledFrom([]int{8192, 32_768}).Draw(t, "window"))
		result := tier.Fit(r)
		allFit := !slices.ContainsFunc(whole.Placements, func(p tier.Placement) bool { return p.Demoted })
		if !fits(r, result) || allFit && sizeOf(r, result).Tokens > sizeOf(r, whole).Tokens {
			t.Fatalf("%s costs %+v, and %s costs %+v", outline(result), sizeOf(r, result), outline(whole), sizeOf(r, whole))
		}
	})
}

func TestOrderChangesNothing(t *testing.T) {
	forAllRequests(t, func(t *rapid.T, r tier.Request, result tier.Result) {
		shuffled := r
		shuffled.Tools = rapid.Permutation(r.Tools).Draw(t, "order")
		for i, p := range tier.Fit(shuffled).Placements {
			if want := result.Placements[slices.Index(r.Tools, shuffled.Tools[i])]; p != want {
				t.Fatalf("%s: got %+v, want %+v", shuffled.Tools[i].Name, p, want)
			}
		}
	})
}

func BenchmarkFit(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		r := tier.Request{Tier: allFull, Limits: tokens(count * 15), Gateway: lister}
		for i := range count {
			r.Tools = append(r.Tools, readOnly(costing(usual(fmt.Sprint("t", i), fmt.Sprint("g", i/8), catalog.Priorities()[1+i%3]), 100+i%97, 50, 20+i%7)))
		}
		r.Tools = listable(r.Tools...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				tier.Fit(r)
			}
		})
	}
}
