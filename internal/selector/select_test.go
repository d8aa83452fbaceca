package selector_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
)

type turn = selector.SelectRequest

func choose(t *testing.T, s *selector.Selector, request turn) selector.Selection {
	t.Helper()
	selection, err := s.Select(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return selection
}

func TestWhichToolsFollowThePinnedOnes(t *testing.T) {
	s, active := over(t, selectortest.Office()...), []string{"git_log"}
	for name, c := range map[string]struct {
		request turn
		want    string
	}{
		"nothing":               {turn{}, ""},
		"active":                {turn{Active: active}, " git_log"},
		"query replaces":        {turn{Query: "weather", Active: active}, " get_weather"},
		"query adds":            {turn{Query: "weather", Active: active, Mode: selector.Add}, " get_weather git_log"},
		"no match keeps active": {turn{Query: "zebra", Active: active}, " git_log"},
		"discovered over query": {turn{Query: "weather", Discovered: []string{"send_email"}, Active: active}, " send_email"},
		"discovered adds":       {turn{Discovered: []string{"send_email"}, Active: active, Mode: selector.Add}, " git_log send_email"},
		"nothing discovered":    {turn{Discovered: []string{}, Active: active}, " git_log"},
		"removed and repeated":  {turn{Active: []string{"gone", "git_log", "read_file", "git_log"}}, " git_log"},
		"group and limit":       {turn{Query: "push commits by email", Group: "git", Limit: 1}, " git_push"},
		"group alone":           {turn{Group: "Git", Active: []string{"send_email"}}, " git_log git_push"},
		"group adds":            {turn{Group: "mail", Active: active, Mode: selector.Add}, " git_log send_email"},
		"no such group":         {turn{Group: "zoo", Active: active}, " git_log"},
	} {
		t.Run(name, func(t *testing.T) { wantNames(t, choose(t, s, c.request).Names, "read_file discover_tools"+c.want) })
	}
}

func TestTiersFullListIsPinned(t *testing.T) {
	policy := v1alpha1.ToolTierPolicySpec{Tiers: []v1alpha1.Tier{{Name: "only", Full: []v1alpha1.ToolName{"git_log"}, Others: "Full"}}}
	s := newSelector(t, selectortest.Compile(t, policy, compile.ViewRequest{}, selectortest.Office()), selector.Options{})
	wantNames(t, choose(t, s, turn{}).Names, "git_log read_file discover_tools")
}

func TestToolsAreOmittedRatherThanShortened(t *testing.T) {
	tools := []v1alpha1.ToolSpec{wide("a", "A.", 10), wide("b", "B.", 10), wide("c", "C.", 10), wide("d", "D.", 1), wide("big", "Big.", 40)}
	s := newSelector(t, compileFor(t, 2400, tools...), selector.Options{})
	got := choose(t, s, turn{Discovered: []string{"c", "b", "a", "big", "d"}})
	wantNames(t, got.Names, "discover_tools b c d")
	wantNames(t, got.Omitted, "a big")
	if described := bytes.Count(got.Tools, []byte("on one line")); described != 21 {
		t.Errorf("%d parameters have their whole description, want 21", described)
	}
	// A best match that can never fit at Full still comes, and stays.
	got = choose(t, s, turn{Discovered: []string{"big"}})
	wantNames(t, got.Names, "discover_tools big")
	wantNames(t, choose(t, s, turn{Active: got.Names}).Names, "discover_tools big")
}

func TestPinnedToolsKeepWithinTheBudget(t *testing.T) {
	tools := []v1alpha1.ToolSpec{wide("a", "A.", 20), wide("b", "B.", 200)}
	tools[0].Priority, tools[1].Priority = "Critical", "Critical"
	got := choose(t, newSelector(t, compileFor(t, 1200, tools...), selector.Options{}), turn{})
	wantNames(t, got.Names, "a discover_tools")
	wantNames(t, got.Omitted, "b")
}

func TestStableTransport(t *testing.T) {
	for format, choice := range map[provider.Format]string{
		provider.OpenAI:          `{"type":"function","function":{"name":"get_weather"}}]}}`,
		provider.OpenAIResponses: `{"type":"function","name":"get_weather"}]}`,
		provider.Gemini:          `"allowedFunctionNames":["read_file","discover_tools","get_weather"]}}`,
		provider.Anthropic:       "",
	} {
		view := compile.ViewRequest{ContextWindow: 32768, Format: format}
		s := newSelector(t, selectortest.Compile(t, v1alpha1.ToolTierPolicySpec{}, view, selectortest.Office()), selector.Options{})
		first := choose(t, s, turn{Query: "weather", Transport: selector.Stable})
		if !strings.HasSuffix(string(first.ToolChoice), choice) || (choice == "") != (first.ToolChoice == nil) {
			t.Errorf("%s: toolChoice is %s", format, first.ToolChoice)
		}
		if !strings.Contains(first.AvailabilityMessage, "read_file, discover_tools, get_weather.") || !bytes.Contains(first.Tools, []byte("git_push")) {
			t.Errorf("%s: got %s", format, first.AppendJSON(nil))
		}
		same := choose(t, s, turn{Query: "weather", Active: []string{"get_weather", "read_file", "discover_tools"}, Transport: selector.Stable})
		changed := choose(t, s, turn{Query: "email", Active: first.Names, Transport: selector.Stable})
		if same.AvailabilityMessage != "" || changed.AvailabilityMessage == "" {
			t.Errorf("%s: messages %q with no change, and %q with one", format, same.AvailabilityMessage, changed.AvailabilityMessage)
		}
	}
}

func TestStableIsRefusedWithTheFigures(t *testing.T) {
	snap := compileFor(t, 1000, wide("a", "A.", 100))
	cost := snap.Plan.Overhead + snap.Plan.Tools[0].Tokens.Stub + snap.Plan.GatewayTools[0].Tokens
	_, err := newSelector(t, snap, selector.Options{}).Select(t.Context(), turn{Transport: selector.Stable})
	wantError(t, err, call.OverBudget, fmt.Sprintf("cost %d tokens even as stubs, and the budget is 250", cost))

	snap = selectortest.Compile(t, v1alpha1.ToolTierPolicySpec{MaxTools: 4}, compile.ViewRequest{}, selectortest.Office())
	_, err = newSelector(t, snap, selector.Options{}).Select(t.Context(), turn{Transport: selector.Stable})
	wantError(t, err, call.OverBudget, "all 7 tools, and this view may have 4")
}

func TestSelectionOnTheWire(t *testing.T) {
	got := choose(t, over(t), turn{})
	want := fmt.Sprintf(`{"names":["discover_tools"],"tools":%s,"tokens":%d,"budget":8192,"revision":7}`, got.Tools, got.Tokens)
	if encoded, err := json.Marshal(got); err != nil || string(encoded) != want {
		t.Errorf("got %s, %v, want %s", encoded, err, want)
	}
}

func TestBadSelectionsNameTheCause(t *testing.T) {
	s := over(t, selectortest.Office()...)
	for want, request := range map[string]turn{
		"replace or add":             {Mode: "merge"},
		"subset, stable or deferred": {Transport: "all"},
		"20000 names":                {Active: make([]string, 20_001)},
		"limit is 32768":             {Query: strings.Repeat("a", 40_000)},
	} {
		_, err := s.Select(t.Context(), request)
		wantError(t, err, call.BadRequest, want)
	}
}

func TestShortenedToolDisplacesNoOtherLater(t *testing.T) {
	big := wide("big", "Big.", 40)
	big.Priority = "High"
	snap := compileFor(t, 8192, big, wide("small", "Small.", 1))
	// There is room for big at Compact, or for it as a stub beside small.
	snap.Manifest.Budget = snap.Plan.Overhead + snap.Plan.GatewayTools[0].Tokens + snap.Plan.Tools[0].Tokens.Compact
	s := newSelector(t, snap, selector.Options{})
	wantNames(t, choose(t, s, turn{Active: []string{"big", "small"}}).Names, "discover_tools big small")
}

func TestATurnReusesRenderedTools(t *testing.T) {
	s := over(t, wide("a", "Rotate.", 100))
	// Parsing this schema again would take hundreds of allocations.
	if allocations := testing.AllocsPerRun(20, func() {
		choose(t, s, turn{Query: "rotate"})
		find(t, s, "rotate")
	}); allocations > 60 {
		t.Errorf("a selection and a discovery make %v allocations", allocations)
	}
}
