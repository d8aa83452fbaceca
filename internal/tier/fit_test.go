package tier_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/tier"
)

const unlimited = 1 << 30

// usual costs 100 tokens at Full, 50 at Compact and 20 as a stub.
func usual(name, group string, priority catalog.Priority) tier.Tool {
	return tier.Tool{Name: name, Group: group, Priority: priority, Tokens: tier.Cost{Full: 100, Compact: 50, Stub: 20}, Bytes: tier.Cost{Full: 400, Compact: 200, Stub: 80}}
}

func costing(tool tier.Tool, full, compact, stub int) tier.Tool {
	tool.Tokens = tier.Cost{Full: full, Compact: compact, Stub: stub}
	return tool
}

// listable gives each tool a name of 3 tokens.
func listable(tools ...tier.Tool) []tier.Tool {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].NameTokens = 3
	}
	return tools
}

func readOnly(tool tier.Tool) tier.Tool {
	tool.ReadOnly = true
	return tool
}

func tokens(n int) tier.Size { return tier.Size{Tokens: n, Tools: unlimited, Bytes: unlimited} }

var (
	allFull = tier.Tier{Name: "large", Others: catalog.Full}
	// gateway never has room to list a tool, and lister does.
	gateway = &tier.Gateway{Discovery: lister.Discovery, ReadOnlyCall: lister.ReadOnlyCall, Listing: tier.Size{Tokens: 2 * unlimited}}
	lister  = &tier.Gateway{
		Discovery: tier.Size{Tokens: 10, Tools: 2, Bytes: 40}, ReadOnlyCall: tier.Size{Tokens: 5, Tools: 1, Bytes: 20}, Listing: tier.Size{Tokens: 4, Bytes: 16},
	}
)

// outline gives each tool's level by its initial, and then the gateway's tools.
func outline(result tier.Result) string {
	var text strings.Builder
	for _, p := range result.Placements {
		text.WriteByte(p.Level[0])
	}
	if result.Discovery {
		text.WriteString("+discovery")
	}
	if result.ReadOnlyCall {
		text.WriteString("+readOnlyCall")
	}
	if result.ReadResult {
		text.WriteString("+readResult")
	}
	return text.String()
}

func TestReadResultIsDroppedBeforeAProtectedToolOrTheFirstHiddenOne(t *testing.T) {
	critical, low := usual("a", "", catalog.Critical), usual("b", "", catalog.Low)
	for _, c := range []struct {
		tools  []tier.Tool
		limits tier.Size
		want   string
	}{
		{[]tier.Tool{critical, low}, tokens(230), "FF+readResult"},
		{[]tier.Tool{critical, low}, tokens(200), "FC+readResult"},
		{[]tier.Tool{critical}, tokens(129), "F"},
		{[]tier.Tool{critical, low}, tokens(150), "FC"},
		{[]tier.Tool{low, usual("c", "", catalog.Low)}, tier.Size{Tokens: unlimited, Tools: 2, Bytes: unlimited}, "FF"},
	} {
		own := *gateway
		own.ReadResult = tier.Size{Tokens: 30, Tools: 1}
		if got := outline(tier.Fit(tier.Request{Tier: allFull, Tools: c.tools, Limits: c.limits, Gateway: &own})); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.limits, got, c.want)
		}
	}
}

func TestFit(t *testing.T) {
	critical, high, medium, low := usual("c", "", catalog.Critical), usual("h", "", catalog.High), usual("m", "", catalog.Medium), usual("l", "", catalog.Low)
	ranked := []tier.Tool{critical, high, medium, low}
	grouped := []tier.Tool{
		usual("a1", "a", catalog.Medium), usual("a2", "a", catalog.Medium), usual("a3", "a", catalog.Medium), usual("a4", "a", catalog.Medium),
		usual("b1", "b", catalog.Medium),
	}
	naming := tier.Tier{Name: "edge", Full: []string{"l"}, Others: catalog.Full}
	for _, c := range []struct {
		name    string
		request tier.Request
		want    string
	}{
		{"an exact fit touches nothing", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(400), Gateway: gateway}, "FFFF"},
		{"the overhead counts", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(400), Overhead: 1, Gateway: gateway}, "FFFC"},
		{"Low is a stub before Medium is touched", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(330), Gateway: gateway}, "FFFS+discovery"},
		{"then Medium steps down", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(280), Gateway: gateway}, "FFCS+discovery"},
		{"all are stubs before one is hidden", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(170), Gateway: gateway}, "FSSS+discovery"},
		{"Low is hidden first", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(169), Gateway: gateway}, "FSSH+discovery"},
		{"all are hidden before Critical is touched", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(110), Gateway: gateway}, "FHHH+discovery"},
		{"a named tool outlasts a higher priority", tier.Request{Tier: naming, Tools: ranked, Limits: tokens(210), Gateway: gateway}, "FHHF+discovery"},
		{"a named tool gives way before Critical", tier.Request{Tier: naming, Tools: ranked, Limits: tokens(190), Gateway: gateway}, "FHHC+discovery"},
		{"a group goes whole, and its room goes back", tier.Request{Tier: allFull, Tools: grouped, Limits: tokens(109), Gateway: gateway}, "HHHHC+discovery"},
		{"with no gateway, tools go one at a time", tier.Request{Tier: allFull, Tools: grouped, Limits: tokens(99)}, "SSSSH"},
		{"the gateway's tools count as tools", tier.Request{Tier: allFull, Tools: ranked, Limits: tier.Size{Tokens: unlimited, Tools: 3, Bytes: unlimited}, Gateway: gateway}, "FHHH+discovery"},
		{"bytes are a limit", tier.Request{Tier: allFull, Tools: ranked, Limits: tier.Size{Tokens: unlimited, Tools: unlimited, Bytes: 1400}, Gateway: gateway}, "FFFC"},
		{"Compact for all beats hiding", tier.Request{Tier: allFull, Tools: ranked, Limits: tier.Size{Tokens: 330, Tools: 4, Bytes: unlimited}, Gateway: gateway}, "FFCC"},
		{"a giant takes no other with it", tier.Request{Tier: allFull, Tools: []tier.Tool{costing(critical, 9000, 8000, 7000), low}, Limits: tokens(200), Gateway: gateway}, "HF+discovery"},
		{"nor does one that only fits shortened", tier.Request{Tier: allFull, Tools: []tier.Tool{costing(critical, 9000, 50, 20), low}, Limits: tokens(200), Gateway: gateway}, "CF"},
		{"a step that saves nothing is not taken", tier.Request{Tier: allFull, Tools: []tier.Tool{high, costing(low, 30, 40, 40)}, Limits: tokens(80), Gateway: gateway}, "CF"},
		{"a read-only stub brings call_read_only_tool", tier.Request{Tier: allFull, Tools: []tier.Tool{high, readOnly(low)}, Limits: tokens(135), Gateway: gateway}, "FS+discovery+readOnlyCall"},
		{"Critical is not lowered for call_read_only_tool", tier.Request{Tier: allFull, Tools: []tier.Tool{critical, readOnly(low)}, Limits: tokens(112), Gateway: gateway}, "FH+discovery"},
		{"no room for the pair leaves nothing", tier.Request{Tier: allFull, Tools: ranked, Limits: tokens(9), Gateway: gateway}, "HHHH"},
		{"the default edge tier", tier.Request{Tier: tier.Choose(nil, 16_383), Tools: ranked, Limits: tokens(unlimited), Gateway: gateway}, "FSSS+discovery"},
		{"the default standard tier", tier.Request{Tier: tier.Choose(nil, 16_384), Tools: ranked, Limits: tokens(unlimited), Gateway: gateway}, "FFCS+discovery"},
		{"the default large tier", tier.Request{Tier: tier.Choose(nil, 128_000), Tools: ranked, Limits: tokens(unlimited), Gateway: gateway}, "FFFF"},
	} {
		if got := outline(tier.Fit(c.request)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestListing(t *testing.T) {
	ranked := listable(usual("c", "", catalog.Critical), usual("h", "", catalog.High), usual("m", "", catalog.Medium), usual("l", "", catalog.Low))
	var grouped []tier.Tool
	for name := range strings.FieldsSeq("a1 a2 a3 a4 a5 a6 a7 a8 b1 b2 c1") {
		grouped = append(grouped, listable(usual(name, name[:1], catalog.Medium))...)
	}
	listed, hidden := tier.Tier{Full: []string{"h"}, Others: catalog.Listed}, tier.Tier{Full: []string{"h"}, Others: catalog.Hidden}
	for _, c := range []struct {
		name   string
		tier   tier.Tier
		tools  []tier.Tool
		budget int
		want   string
	}{
		{"all are stubs before one is listed", allFull, ranked, 170, "FSSS"},
		{"Low is listed first", allFull, ranked, 169, "FSSL"},
		{"a Medium stub makes room for every name", allFull, ranked, 150, "FSLL"},
		{"a High stub does not", allFull, ranked, 137, "FSLH"},
		{"nor does a Critical tool", allFull, ranked, 110, "FHHH"},
		{"names come before longer descriptions", allFull, grouped, 128, "LLLLLLLLCSS"},
		{"a group is listed whole or not at all", allFull, grouped, 46, "HHHHHHHHLLS"},
		{"a tier can list its other tools", listed, ranked, unlimited, "LFLL"},
		{"the highest priorities are listed first", listed, ranked, 120, "LFLH"},
		{"a tier that hides lists nothing", hidden, ranked, unlimited, "HFHH"},
	} {
		if got := outline(tier.Fit(tier.Request{Tier: c.tier, Tools: c.tools, Limits: tokens(c.budget), Gateway: lister})); got != c.want+"+discovery" {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	alone := tier.Fit(tier.Request{Tier: listed, Tools: ranked, Limits: tokens(unlimited)})
	if outline(alone) != "HFHH" || !strings.HasSuffix(alone.Placements[0].Reason, "only a gateway can list it") {
		t.Errorf("with no gateway: %+v", alone)
	}
}

func TestTheGatewaysOptionalToolsCostNoToolItsName(t *testing.T) {
	own := *lister
	own.ReadResult = tier.Size{Tokens: 2, Tools: 1}
	tools := listable(readOnly(usual("a", "g", catalog.Low)), usual("b", "g", catalog.Low))
	for budget, want := range map[int]string{20: "LL+discovery", 27: "LL+discovery+readOnlyCall+readResult"} {
		if got := outline(tier.Fit(tier.Request{Tier: allFull, Tools: tools, Limits: tokens(budget), Gateway: &own})); got != want {
			t.Errorf("%d: got %s, want %s", budget, got, want)
		}
	}
}

func TestReasonsNameTheTierAndTheLimit(t *testing.T) {
	tools := []tier.Tool{usual("a1", "a", catalog.Low), usual("a2", "a", catalog.Low), usual("b", "", catalog.High), usual("c", "", catalog.Medium)}
	result := tier.Fit(tier.Request{
		Tier: tier.Tier{Name: "edge", Compact: []string{"c"}, Others: catalog.Full}, Tools: tools,
		Limits: tier.Size{Tokens: 120, Tools: 5, Bytes: unlimited}, Gateway: gateway,
	})
	for i, want := range []string{
		"tier edge gives other tools Full; hidden with group a (2 Low tools) to fit the limit of 5 tools",
		"tier edge gives other tools Full; hidden with group a (2 Low tools) to fit the limit of 5 tools",
		"tier edge gives other tools Full; lowered to Compact to fit the budget of 120 tokens",
		"tier edge names it under compact",
	} {
		if got := result.Placements[i].Reason; got != want {
			t.Errorf("%s: got %q, want %q", tools[i].Name, got, want)
		}
	}
}

func TestAWindowBelowEveryTierGetsTheLowest(t *testing.T) {
	tiers := []tier.Tier{{Name: "low", MinContextWindow: 4096}, {Name: "high", MinContextWindow: 8192}}
	for window, want := range map[int]string{256: "low", 8191: "low", 8192: "high"} {
		if got := tier.Choose(tiers, window).Name; got != want {
			t.Errorf("window %d: got %s, want %s", window, got, want)
		}
	}
}

func TestBudgetRoundsDownAndIsNeverNegative(t *testing.T) {
	if got := tier.Budget(8191, 25, 47); got != 2000 {
		t.Errorf("got %d, want 2000", got)
	}
	if got := tier.Budget(8192, 25, 5000); got != 0 {
		t.Errorf("got %d, want 0", got)
	}
}
