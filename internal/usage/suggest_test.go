package usage_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

type names = []v1alpha1.ToolName

func tiered(tiers ...v1alpha1.Tier) v1alpha1.ToolTierPolicySpec {
	return v1alpha1.ToolTierPolicySpec{Tiers: tiers}
}

func priority(p string) func(*v1alpha1.ToolSpec) {
	return func(s *v1alpha1.ToolSpec) { s.Priority = p }
}

func wantTiers(t *testing.T, got []v1alpha1.Tier, want ...v1alpha1.Tier) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("tiers (-want +got):\n%s", diff)
	}
}

func TestEachTierLearnsFromItsOwnSessions(t *testing.T) {
	thin := v1alpha1.Tier{Name: "thin", MinContextWindow: 100_000, Full: names{"rare", "half"}}
	m := newTeam(t, tiered(thin, v1alpha1.Tier{Name: "small", Full: names{"rare"}, Others: "Hidden"}, v1alpha1.Tier{Name: "big", MinContextWindow: 16_384}),
		tool("all", 3), tool("half", 3), tool("nearly_half", 3), tool("fifth", 3), tool("rare", 3))
	m.work(3, 16_383, "all", "half", "nearly_half", "fifth", "rare", "rare", "rare", "rare")
	m.work(1, 8192, "all", "half", "nearly_half", "fifth")
	m.work(5, 8192, "all", "half", "nearly_half")
	m.work(1, 8192, "all", "half")
	m.work(10, 8192, "all")
	m.work(10, 16_384, "rare")
	m.work(9, 100_000, "all")
	m.work(5, 100_000, "discover_tools", "invented")
	s := m.suggest()
	wantTiers(t, s.Tiers, thin,
		v1alpha1.Tier{Name: "small", Full: names{"all", "half"}, Compact: names{"fifth", "nearly_half"}, Others: "Hidden"},
		v1alpha1.Tier{Name: "big", MinContextWindow: 16_384, Full: names{"rare"}})
	if e := s.Evidence[0]; e.Sessions != 20 || e.HiddenUses != 43 || e.SuggestedHiddenUses != 3 {
		t.Errorf("the small tier's evidence is %+v", e)
	}
	if e := s.Evidence[2]; e.Sessions != 14 || e.Enough {
		t.Errorf("the thin tier's evidence is %+v", e)
	}
}

func TestToolsWhoseLevelDoesNotFollowTheLog(t *testing.T) {
	m := newTeam(t, tiered(v1alpha1.Tier{Name: "only", Full: names{"broken", "deleted", "rg"}, Compact: names{"ask_user"}, Others: "Hidden"}),
		tool("stop", 1, priority("Critical")),
		tool("ask_user", 1, func(s *v1alpha1.ToolSpec) { s.Run = nil }),
		tool("search", 1), tool("other", 1),
		tool("rg", 1, func(s *v1alpha1.ToolSpec) { s.FoldInto = &v1alpha1.Fold{Tool: "search"} }))
	m.work(2, 8192, "rg", "search")
	m.work(2, 8192, "rg")
	m.work(6, 8192, "other")
	wantTiers(t, m.suggest("broken").Tiers, v1alpha1.Tier{Name: "only", Full: names{"broken", "other", "stop"}, Compact: names{"ask_user", "search"}, Others: "Hidden"})

	// If the log has calls that the agent ran itself, such tools are judged by the log too.
	m.work(1, 8192, "ask_user")
	wantTiers(t, m.suggest().Tiers, v1alpha1.Tier{Name: "only", Full: names{"other", "stop"}, Compact: names{"search"}, Others: "Hidden"})
}

func TestUseNeverPutsAToolBelowTheUnusedOnes(t *testing.T) {
	m := newTeam(t, tiered(v1alpha1.Tier{Name: "large", Others: "Full"}), tool("often", 1), tool("sometimes", 1))
	m.work(8, 200_000, "often")
	m.work(2, 200_000, "sometimes")
	wantTiers(t, m.suggest().Tiers, v1alpha1.Tier{Name: "large", Full: names{"often", "sometimes"}, Others: "Full"})
}

func TestDefaultTiersWithoutEvidenceStayExactlyAsTheyWere(t *testing.T) {
	m := newTeam(t, tiered(), tool("a", 20, priority("Critical")), tool("b", 20, priority("High")), tool("c", 20), tool("d", 20, priority("Low")))
	m.work(9, 8192, "d")
	if s := m.suggest(); s.Changed || s.Tiers != nil {
		t.Errorf("nine sessions gave %+v", s)
	}
	m.work(1, 8192, "d")
	standard, large := m.publish(16_384).Views[0], m.publish(128_000).Views[0]
	m.setTiers(m.suggest().Tiers)
	wantTiers(t, m.policy.Spec.Tiers,
		v1alpha1.Tier{Name: "edge", Full: names{"a", "d"}, Others: "ByPriority"},
		v1alpha1.Tier{Name: "standard", MinContextWindow: 16_384, Others: "ByPriority"},
		v1alpha1.Tier{Name: "large", MinContextWindow: 128_000, Others: "Full"})
	if !bytes.Equal(standard.Tools, m.publish(16_384).Views[0].Tools) || !bytes.Equal(large.Tools, m.publish(128_000).Views[0].Tools) {
		t.Error("writing the default tiers out changed what their models see")
	}
}

func TestATightBudgetFavoursUsePerToken(t *testing.T) {
	wide := func(s *v1alpha1.ToolSpec) {
		*s = selectortest.Tool("wide", "Takes much.", strings.Fields("a b c d e f g h i j k l m n o p q r s t u v w x y z")...)
		s.Run = tool("wide", 1).Run
	}
	m := newTeam(t, tiered(v1alpha1.Tier{Name: "only", Others: "Hidden"}), tool("wide", 1, wide), tool("wordy", 100), tool("cheap", 1), tool("cheaper", 1))
	m.work(6, 200_000, "wide", "wordy", "cheap", "cheaper")
	m.work(4, 200_000, "wide")
	// The most used tool would fit, but only alone.
	view := m.publish(200_000).Views[0]
	m.policy.Spec.ReservedTokens = int32(view.Manifest.Budget - view.Manifest.Tokens - view.Plan.Tools[2].Tokens.Compact)
	m.setTiers(m.policy.Spec.Tiers)
	wantTiers(t, m.suggest().Tiers, v1alpha1.Tier{Name: "only", Full: names{"cheap", "cheaper"}, Compact: names{"wordy"}, Others: "Hidden"})
}

func TestARareSmallWindowDoesNotEmptyATier(t *testing.T) {
	m := newTeam(t, tiered(v1alpha1.Tier{Name: "only"}), tool("a", 30))
	m.work(1, 256, "a")
	m.work(10, 8192, "a")
	wantTiers(t, m.suggest().Tiers, v1alpha1.Tier{Name: "only", Full: names{"a"}})
}

func TestListsKeepToTheAPIsLimit(t *testing.T) {
	var tools []v1alpha1.ToolSpec
	var all []string
	for i := range 300 {
		all = append(all, fmt.Sprint("t", i))
		tools = append(tools, tool(all[i], 1))
	}
	spec := tiered(v1alpha1.Tier{Name: "only"})
	spec.Models = []v1alpha1.Model{{Name: "gpt-4o", Format: "mcp"}}
	m := newTeam(t, spec, tools...)
	m.work(10, 1_000_000, all...)
	if got := m.suggest().Tiers[0]; len(got.Full) != 128 || len(got.Compact) != 128 {
		t.Errorf("listed %d under full and %d under compact, want 128 of each", len(got.Full), len(got.Compact))
	}
}

func TestTheCompilerServesWhatIsSuggestedAndASecondRunChangesNothing(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var tools []v1alpha1.ToolSpec
		var all []string
		for i := range rapid.IntRange(1, 12).Draw(t, "tools") {
			all = append(all, fmt.Sprint("t", i))
			tools = append(tools, tool(all[i], 8*rapid.IntRange(0, 4).Draw(t, "prose")+1, priority(rapid.SampledFrom([]string{"High", "Medium", "Low"}).Draw(t, "priority"))))
		}
		spec := tiered(v1alpha1.Tier{Name: "only", Others: rapid.SampledFrom([]string{"Full", "Compact", "Stub", "Hidden", "ByPriority"}).Draw(t, "others")})
		spec.MaxTools = rapid.SampledFrom([]int32{0, 0, 3, 6}).Draw(t, "maxTools")
		m := newTeam(t, spec, tools...)
		windows := rapid.SliceOfN(rapid.IntRange(256, 8000), 1, 2).Draw(t, "windows")
		for i := range 10 {
			m.work(1, windows[i%len(windows)], rapid.SliceOfN(rapid.SampledFrom(all), 1, 8).Draw(t, "calls")...)
		}
		m.setTiers(m.suggest().Tiers)
		listed := m.revision.Rules.Tiers[0]
		for _, window := range windows {
			for _, p := range m.publish(window).Views[0].Plan.Tools {
				if slices.Contains(listed.Full, p.Name) && p.Level != catalog.Full || slices.Contains(listed.Compact, p.Name) && p.Level != catalog.Compact {
					t.Fatalf("at %d, %+v is not served as %+v lists it", window, p, listed)
				}
			}
		}
		if seen := m.suggest(); seen.Changed {
			t.Fatalf("%+v became %+v", listed, seen.Tiers)
		}
	})
}
