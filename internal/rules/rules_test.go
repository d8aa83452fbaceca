package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func parse(t interface{ Fatal(...any) }, arguments string) *schema.Node {
	parsed, err := schema.Parse([]byte(arguments))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func callOf(t testing.TB, tool, arguments string) Call {
	return Call{
		Tool:   &catalog.Definition{Tool: catalog.Tool{Name: tool, Group: "ops"}, Run: &catalog.Run{Runner: "main"}},
		Caller: call.Caller{ServiceAccount: "bot", PodName: "agent", SessionName: "chat"}, Arguments: parse(t, arguments),
	}
}

func TestConditions(t *testing.T) {
	long := "[" + strings.Repeat("1,", 3000) + "1]"
	for _, c := range []struct{ when, arguments, want string }{
		{"args.n > 3", `{"n": 4}`, "Ask"},
		{"args.n > 3", `{"n": 3.5}`, "Ask"},
		{"args.n == 1000", `{"n": 1e3}`, "Ask"},
		{"args.n in [1, 2]", `{"n": 2.0}`, "Ask"},
		{"args.n == 9007199254740993", `{"n": 9007199254740992}`, "Allow"},
		{"args.n == 9007199254740992", `{"n": 9007199254740993.0}`, "Allow"},
		{"args.n == 18446744073709551615u", `{"n": 1.8446744073709551614e19}`, "Allow"},
		{"string(args.n) == '1000000' && args.n % 2 == 0", `{"n": 1e6}`, "Ask"},
		{"args.n > 3", `{"n": 1e999}`, "Ask"},
		{"args.a.b.exists(x, x.lowerAscii() == 'prod')", `{"a": {"b": ["dev", "PROD"]}}`, "Ask"},
		{"args.?force.orValue(false)", `{}`, "Allow"},
		{"has(args.force) && args.force", `{"force": true}`, "Ask"},
		{"args.x == null", `{"x": null}`, "Ask"},
		{"tool.name == 'scale' && tool.group == 'ops' && tool.runner == 'main' && !tool.readOnly && tool.destructive", `{}`, "Ask"},
		{"[caller.serviceAccount, caller.pod, caller.session] == ['bot', 'agent', 'chat']", `{}`, "Ask"},
		{"args.force", `{}`, `it reads "force", which the arguments lack`},
		{"args.force", `{"force": "yes"}`, "neither true nor false"},
		{"args.n > 3", `{"n": "4"}`, "does not work"},
		{"args.m[args.token]", `{"m": {}, "token": "hidden"}`, "does not work"},
		{"args.l.all(a, args.l.all(b, a == b))", `{"l": ` + long + `}`, "costs too much"},
		{"args.s.contains(args.s)", `{"s": "` + strings.Repeat("x", 20_000) + `"}`, "costs too much"},
		{"args.(", `{}`, "does not compile"},
	} {
		d := NewSet([]snapshot.Rule{{Name: "r", When: c.when, Action: snapshot.Ask}}).Decide(t.Context(), callOf(t, "scale", c.arguments))
		if failed := d.Action == snapshot.Deny && strings.Contains(d.Fault(), c.want); !failed && string(d.Action) != c.want || strings.Contains(d.Fault(), "hidden") {
			t.Errorf("%s on %.60s: got %s (%s; %v), want %s", c.when, c.arguments, d.Action, d.Fault(), d.Err, c.want)
		}
	}
}

func TestCheckNamesTheFault(t *testing.T) {
	for when, want := range map[string]string{
		"caller.account == 'x'": "caller.serviceAccount", "tool.name": "gives a string", "args.a ==": "line 1, column 10", "args.a.matches('(')": "missing closing",
	} {
		if err := Check(when); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", when, err, want)
		}
	}
}

func TestTheFirstMatchDecidesAndAFaultDenies(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		var set []snapshot.Rule
		want, wantRule := snapshot.Allow, ""
		for i := range rapid.IntRange(0, 6).Draw(rt, "rules") {
			r := snapshot.Rule{
				Name:   fmt.Sprint(i),
				Tools:  rapid.SampledFrom([]snapshot.Patterns{nil, {"sc*"}, {"other", "*ale"}, {"scal"}}).Draw(rt, "tools"),
				When:   rapid.SampledFrom([]string{"", "args.yes", "!args.yes", "args.absent", "1 +"}).Draw(rt, "when"),
				Action: rapid.SampledFrom([]snapshot.Action{snapshot.Allow, snapshot.Ask, snapshot.Deny, "Future"}).Draw(rt, "action"),
			}
			if set = append(set, r); wantRule == "" && !reflect.DeepEqual(r.Tools, snapshot.Patterns{"scal"}) && r.When != "!args.yes" {
				if want, wantRule = r.Action, r.Name; r.When == "args.absent" || r.When == "1 +" || r.Action == "Future" {
					want = snapshot.Deny
				}
			}
		}
		if d := NewSet(set).Decide(t.Context(), callOf(t, "scale", `{"yes": true}`)); d.Action != want || d.Rule.Name != wantRule {
			rt.Fatalf("got %+v, want %s by %q", d, want, wantRule)
		}
	})
}

func TestNoConditionCanPassAnUploadsContent(t *testing.T) {
	upload := callOf(t, "write", `{"path": "a", "content": ""}`)
	upload.Upload = true
	for when, want := range map[string]snapshot.Action{
		"args.content.contains('x')": snapshot.Deny, "has(args.content) && args.content != ''": snapshot.Deny, "args.?content.orValue('') != ''": snapshot.Deny,
		"args.exists(k, args[k] == 'x')": snapshot.Deny, "args.path == 'b'": snapshot.Allow,
	} {
		if d := NewSet([]snapshot.Rule{{When: when, Action: snapshot.Ask}}).Decide(t.Context(), upload); d.Action != want {
			t.Errorf("%s: got %+v, want %s", when, d, want)
		}
	}
}

var awkward = rapid.StringOf(rapid.OneOf(rapid.Rune(), rapid.SampledFrom([]rune("\n\r\x1b\x7f\u009b\u202e\u200b\u2028\u3164\ufe0f\U000e0041\"\\ 漢"))))

func TestArgumentsAreShownWholeAndAsText(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		given := rapid.MapOf(awkward, rapid.SliceOf(awkward)).Draw(t, "arguments")
		given["long"] = []string{strings.Repeat(" 漢", 80)}
		encoded, _ := json.Marshal(given)
		var joined strings.Builder
		for line := range strings.Lines(Display(Canonical(parse(t, string(encoded))))) {
			// A line that starts within a string must be marked as continued.
			start := margin
			if soFar := joined.String(); strings.Count(strings.NewReplacer(`\\`, "", `\"`, "").Replace(soFar), `"`)%2 == 1 || strings.HasPrefix(line, continued) {
				start = continued
			}
			text, hasMargin := strings.CutPrefix(strings.TrimSuffix(line, "\n"), start)
			width := len([]rune(line)) + strings.Count(line, "漢")
			if !hasMargin || width > 80 || strings.ContainsAny(text, "\u3164\ufe0f") || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
				t.Fatalf("a line is %q", line)
			}
			joined.WriteString(text)
		}
		var read map[string][]string
		if err := json.Unmarshal([]byte(joined.String()), &read); err != nil || !reflect.DeepEqual(read, given) {
			t.Fatalf("the lines hold %q (%v)", read, err)
		}
	})
}

func TestNoPaddingCrowdsOutAnArgument(t *testing.T) {
	const room = 8 << 10
	testkit.Check(t, func(t *rapid.T) {
		padding := rapid.SampledFrom([]string{"0", strings.Repeat("9", 400), `"` + strings.Repeat(`\u0001`, 2000) + `"`}).Draw(t, "leaf")
		for range rapid.IntRange(0, 4).Draw(t, "depth") {
			parts, key := make([]string, rapid.IntRange(1, 1+100_000/len(padding)).Draw(t, "parts")), rapid.SampledFrom([]int{-1, 0, 9, 100}).Draw(t, "key")
			for i := range parts {
				if parts[i] = padding; key >= 0 {
					parts[i] = fmt.Sprintf(`"%d%s":%s`, i, strings.Repeat("\x7f", key), padding)
				}
			}
			if padding = "[" + strings.Join(parts, ",") + "]"; key >= 0 {
				padding = "{" + strings.Join(parts, ",") + "}"
			}
		}
		arguments := parse(t, `{"body":{"padding":`+padding+`,"target":"production"}}`)
		Shorten(arguments, room)
		if text := Visible(arguments.Marshal()); len(text) > 8*room || !strings.Contains(string(text), `"target":"production"`) {
			t.Fatalf("got %d bytes: %.200s", len(text), text)
		}
	})
}

func TestNoConditionReadsArgumentsThatLackDefaults(t *testing.T) {
	c := callOf(t, "scale", `{}`)
	c.incomplete = true
	for _, when := range []string{"has(args.force)", "args.?force.orValue(false)", "'force' in args", "args.exists(k, true)"} {
		if d := NewSet([]snapshot.Rule{{When: when, Action: snapshot.Ask}}).Decide(t.Context(), c); d.Action != snapshot.Deny || d.Fault() != errTooCostly.Error() {
			t.Errorf("%s: got %+v", when, d)
		}
	}
}

func TestCanonicalIgnoresOnlyTheOrderOfKeys(t *testing.T) {
	if got := Canonical(parse(t, `{"b": [2, 1.0], "a": {"y": "\u0041", "x": null}}`)); got != `{"a":{"x":null,"y":"A"},"b":[2,1.0]}` {
		t.Error(got)
	}
}

func TestALimitIsNeverPassedAndRefusesOnlyNearIt(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		limit := snapshot.RateLimit{Calls: rapid.IntRange(1, 30).Draw(t, "calls"), Per: time.Minute, By: snapshot.BySession}
		counts, now, started := Counts{}, time.Unix(1_800_000_000, 0), map[string][]time.Time{}
		within := func(session string, period time.Duration) (n int) {
			for _, at := range started[session] {
				if now.Sub(at) <= period {
					n++
				}
			}
			return n
		}
		for range 200 {
			now = now.Add(time.Duration(rapid.Int64Range(0, int64(4*time.Second)).Draw(t, "pause")))
			caller := call.Caller{SessionName: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "session")}
			exceeded := counts.Take(now, []snapshot.RateLimit{limit, limit}, caller)
			if exceeded != nil && within(caller.SessionName, limit.Per*21/20) < limit.Calls {
				t.Fatal("a call was refused although there was room")
			}
			if exceeded != nil && rapid.Bool().Draw(t, "retry") {
				now = now.Add(exceeded.RetryAfter)
				if exceeded = counts.Take(now, []snapshot.RateLimit{limit}, caller); exceeded != nil {
					t.Fatal("a call was refused at the time that it was told")
				}
			}
			if exceeded == nil {
				started[caller.SessionName] = append(started[caller.SessionName], now)
			}
			if n := within(caller.SessionName, limit.Per); n > limit.Calls {
				t.Fatalf("%d calls started within the period", n)
			}
		}
	})
}

func TestWhoSharesACount(t *testing.T) {
	first := call.Caller{ServiceAccount: "bot", Pod: "1", SessionName: "a", Session: "x/1"}
	others := []call.Caller{
		{ServiceAccount: "bot", Pod: "2", SessionName: "a", Session: "y/1"}, {ServiceAccount: "bot", Pod: "1", SessionName: "b"}, {ServiceAccount: "other", SessionName: "a"},
	}
	for by, sharers := range map[snapshot.Scope]int{snapshot.BySession: 1, snapshot.ByUser: 2, snapshot.ByPolicy: 3, "Future": 3} {
		counts, limits := Counts{}, []snapshot.RateLimit{{Calls: 1, Per: time.Hour, By: by}}
		counts.Take(time.Now(), limits, first)
		for i, other := range others {
			if refused := counts.Take(time.Now(), limits, other) != nil; refused != (i < sharers) {
				t.Errorf("by %s, %+v is refused: %t", by, other, refused)
			}
		}
	}
}

func TestARefusedCallCountsAgainstNoLimit(t *testing.T) {
	counts, wide, narrow := Counts{}, snapshot.RateLimit{Calls: 2, Per: time.Hour}, snapshot.RateLimit{Tools: []string{"a"}, Calls: 1, Per: time.Hour}
	for range 5 {
		counts.Take(time.Now(), []snapshot.RateLimit{wide, narrow}, call.Caller{})
	}
	if exceeded := counts.Take(time.Now(), []snapshot.RateLimit{wide}, call.Caller{}); exceeded != nil {
		t.Errorf("got %+v", exceeded)
	}
}

func TestCountsStayWithinAConfigMap(t *testing.T) {
	counts, now, limits := Counts{}, time.Now(), []snapshot.RateLimit{{Calls: 9, Per: time.Hour, By: snapshot.BySession}}
	for i := range maxSlots {
		counts[countKey(limits[0], call.Caller{SessionName: fmt.Sprint(i)})] = []slot{{now.Add(time.Minute).UnixMilli(), 1}}
	}
	known, fresh := counts.Take(now, limits, call.Caller{SessionName: "1"}), counts.Take(now, limits, call.Caller{SessionName: "new"})
	if stored, _ := json.Marshal(counts); known != nil || fresh == nil || len(stored) > 512<<10 {
		t.Errorf("a known session got %+v, a new one %+v, and the counts take %d bytes", known, fresh, len(stored))
	}
}

func TestAnAgentThatNamesSessionsAtWillLeavesRoomForOthers(t *testing.T) {
	counts, now := Counts{}, time.Now()
	bySession, byPolicy := []snapshot.RateLimit{{Calls: 9, Per: time.Hour, By: snapshot.BySession}}, []snapshot.RateLimit{{Calls: 9, Per: time.Hour}}
	greedy := func(i int) call.Caller { return call.Caller{ServiceAccount: "greedy", SessionName: fmt.Sprint(i)} }
	for i := range maxSlots - reservedSlots {
		counts[countKey(bySession[0], greedy(i))] = []slot{{now.Add(time.Minute).UnixMilli(), 1}}
	}
	if counts.Take(now, bySession, greedy(-1)) == nil {
		t.Error("a new session took one of the reserved slots")
	}
	if exceeded := counts.Take(now, bySession, greedy(1)); exceeded != nil || counts.heldBy(greedy(1)) != maxSlots-reservedSlots {
		t.Errorf("a known session got %+v, and its agent holds %d slots", exceeded, counts.heldBy(greedy(1)))
	}
	ofUser := call.Caller{ServiceAccount: "greedy", SessionName: "a", User: call.User{ID: "ada"}}
	if exceeded := cmp.Or(counts.Take(now, bySession, call.Caller{ServiceAccount: "other"}), counts.Take(now, bySession, ofUser), counts.Take(now, byPolicy, greedy(1))); exceeded != nil {
		t.Errorf("got %+v", exceeded)
	}
}

func TestCredentialsAreRedactedWithoutBeingNamed(t *testing.T) {
	const arguments = `{"db":[{"DB_Password":"x"}],"api-key":"x","token":"x","pin":7,"resetPassword":true,"pageToken":"p","secret":"its-name"}`
	const want = `{"db":[{"DB_Password":"[redacted]"}],"api-key":"[redacted]","token":"[redacted]","pin":"[redacted]","resetPassword":true,"pageToken":"p","secret":"its-name"}`
	if got := string(Redact(parse(t, arguments), []string{"PIN"}).Marshal()); got != want {
		t.Error(got)
	}
}

// FuzzDecide also writes the arguments in each form that a person reads.
func FuzzDecide(f *testing.F) {
	f.Add("args.a.b.exists(x, x.lowerAscii() == 'prod')", `{"a": {"b": ["dev", 1e30, "\u202e"]}, "password": "x"}`, uint16(64))
	f.Add("args.?n.orValue(0) > 3 && tool.destructive || 'ops' in caller.groups", `{"n": 1.8446744073709551614e19}`, uint16(200))
	f.Fuzz(func(t *testing.T, when, text string, room uint16) {
		arguments, err := schema.Parse([]byte(text))
		if err != nil || !arguments.Is(schema.Object) {
			return
		}
		d := NewSet([]snapshot.Rule{{When: when, Action: snapshot.Ask}}).Decide(t.Context(), callOf(t, "scale", text))
		if failed := d.Err != nil; failed != (d.Action == snapshot.Deny) || failed != (d.Fault() != "") {
			t.Errorf("got %+v", d)
		}
		shown := Canonical(arguments)
		if again := Canonical(parse(t, shown)); again != shown || strings.ContainsFunc(strings.ReplaceAll(Display(shown), "\n", ""), isHidden) {
			t.Errorf("%s became %s, and is shown as %s", shown, again, Display(shown))
		}
		logged := Redact(arguments, nil)
		if Shorten(logged, int(room)); !json.Valid(Visible(logged.Marshal())) {
			t.Errorf("the log would hold %s", logged.Marshal())
		}
	})
}
