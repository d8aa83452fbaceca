package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func (f *fixture) grantUnder(access snapshot.Access, tools ...catalog.Definition) {
	grants := &snapshot.Grants{Policies: map[string]snapshot.Access{policy: access}}
	for _, tool := range tools {
		grants.Tools = append(grants.Tools, grantOf(tool, policy))
	}
	f.SetGrants(grants)
}

func ruling(action snapshot.Action, when string, tools ...string) snapshot.Access {
	return snapshot.Access{Rules: []snapshot.Rule{{Name: "guard", Tools: tools, When: when, Action: action}}}
}

// keepAudit returns a function that reads the audit log.
func (f *fixture) keepAudit() func() []call.Record {
	var log strings.Builder
	f.audit.out = &log
	return func() (records []call.Record) {
		for line := range strings.Lines(log.String()) {
			var record call.Record
			if err := json.Unmarshal([]byte(line), &record); err != nil || strings.ContainsFunc(line[:len(line)-1], func(r rune) bool { return !unicode.IsPrint(r) }) {
				f.t.Fatalf("the log has the line %q: %v", line, err)
			}
			records = append(records, record)
		}
		return records
	}
}

func TestARuleSeesWhatTheToolGets(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{}, place{})
	tool := taking(`"n":{"type":"integer","default":7},"dry run":{"type":"boolean","default":false},"zone":{"type":"string"}`,
		define("scale", catalog.Run{Command: []string{"echo", "$(args.n)", "$(args.zone)"}}))
	tool.Arguments = catalog.ArgumentRules{Lenient: true, Fixed: map[string]json.RawMessage{"zone": []byte(`"live"`)}}
	testkit.Check(t, func(rt *rapid.T) {
		members := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{
			`"n":7`, `"n":"7"`, `"n":7.0`, `"n":0.7e1`, `"n":null`, `"n":8`, `"n":"8"`, `"N":7`, `"N":8`, `"zone":"test"`, `"ZONE":"test"`,
		}), 0, 3, rapid.ID).Draw(rt, "members")
		arguments := "{" + strings.Join(members, ",") + "}"
		f.grant(tool)
		free := f.call("scale", arguments)
		wanted := free.Status
		var n float64
		if _, err := fmt.Sscanf(call.Joined(free.Content, call.Stdout).String(), "%g live", &n); err == nil && n == 7 {
			wanted = call.Denied
		}
		f.grantUnder(ruling(snapshot.Deny, "args.n == 7 && args.zone == 'live' && !args['dry run']"), tool)
		if ruled := f.call("scale", arguments); ruled.Status != wanted {
			rt.Fatalf("%s gave %+v with no rule, and %+v with one", arguments, free, ruled)
		}
	})
}

func TestARuleSeesTheDefaultsThatAServerWouldAdd(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: []string{os.Args[0], serveMCP}}}, place{})
	f.grantUnder(ruling(snapshot.Deny, "args.zone == 'live' || args.?how.?force.orValue(false)"), taking(
		`"zone":{"type":"string","default":"live"},"how":{"properties":{"force":{"default":true}}}`, define("echo", catalog.Run{MCPTool: "echo"})))
	want(t, f.call("echo", `{}`), call.Denied, `"guard" denies`)
	want(t, f.call("echo", `{"zone":"test","how":{}}`), call.Denied, `"guard" denies`)
	want(t, f.call("echo", `{"zone":"test"}`), call.OK)
}

func TestARuleSeesTheFileThatAPathLeadsTo(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{}, place{})
	f.grantUnder(ruling(snapshot.Deny, "args.path.startsWith('private/')", "read"), shellTool, define("read", catalog.Run{Builtin: catalog.Read}))
	dir := call.Joined(f.shell("mkdir private; echo x >private/a; echo y >b; ln -s private link; printf %s $PWD").Content, call.Stdout).String()
	for _, path := range []string{"private/a", "./private//a", "x/../private/a", "link/a", dir + "/private/a"} {
		want(t, f.call("read", `{"path":"`+path+`"}`), call.Denied)
	}
	want(t, f.call("read", `{"path":"private/../b"}`), call.OK, "y")
}

func TestTheCacheIsBehindTheRules(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{}, place{})
	tool := readOnly(define("look", catalog.Run{Command: []string{"true"}, Cache: catalog.Cache{TTL: time.Hour}}))
	f.grant(tool)
	eventually(t, "a hit", func() bool { return f.call("look", "").Cached })
	f.grantUnder(ruling(snapshot.Deny, ""), tool)
	want(t, f.call("look", ""), call.Denied)
}

func TestAJobsInputIsDecidedAsACommandToo(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{}, place{})
	tools := []catalog.Definition{define("start", catalog.Run{Builtin: catalog.Start}), define("job", catalog.Run{Builtin: catalog.Job})}
	access := ruling(snapshot.Deny, "args.command.contains('drop')", "start")
	access.Rules = append(access.Rules,
		snapshot.Rule{Name: "typing", Tools: []string{"job"}, When: "args.?input.orValue('').contains('halt')", Action: snapshot.Deny}, snapshot.Rule{Name: "rest", Action: snapshot.Allow})
	f.grantUnder(access, tools...)
	id := f.call("start", `{"command":"echo up; cat","until":"up","wait":60}`).Job
	typing := func(word string) call.Result {
		return f.call("job", fmt.Sprintf(`{"id":" %s","input":"%s\n","until":%[2]q,"wait":60}`, id, word))
	}
	want(t, typing("drop"), call.Denied, "guard")
	want(t, typing("halt"), call.Denied, "typing")
	want(t, typing("select"), call.Running, "select")
	access.Rules = slices.Concat([]snapshot.Rule{{Name: "any-input", Tools: []string{"job"}, Action: snapshot.Allow}}, access.Rules)
	f.grantUnder(access, tools...)
	want(t, typing("drop"), call.Running, "drop")
}

func TestANewRuleStopsACallThatWaitsForItsTurn(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Concurrency: 1}}, place{}, shellTool)
	running := f.start(t.Context(), "a", "shell", commandOf(pause))
	f.awaitPause()
	stopped, spared := f.start(t.Context(), "a", "shell", commandOf(`touch "$OUTSIDE/ran"`)), f.start(t.Context(), "a", "shell", commandOf("true"))
	f.awaitWaiting(2)
	f.grantUnder(ruling(snapshot.Deny, "args.command != 'true'"), shellTool)
	f.resume()
	want(t, (<-running).Result, call.OK)
	want(t, (<-stopped).Result, call.Denied)
	want(t, (<-spared).Result, call.OK)
	if exists(filepath.Join(f.outside, "ran")) {
		t.Error("the call ran")
	}
}

// silent is an authority whose people never answer.
type silent struct {
	rules.Authority
	asked chan struct{}
}

func (s silent) Approve(ctx context.Context, _ *call.Invocation, _ rules.Request, _ time.Duration, waiting func(string)) (rules.Approval, error) {
	waiting("first")
	s.asked <- struct{}{}
	<-ctx.Done()
	return rules.Approval{}, ctx.Err()
}

func TestWhatEndsAWaitForApproval(t *testing.T) {
	edited := shellTool
	edited.Description = "Another."
	for wanted, event := range map[string]func(*fixture){
		"denied":                  func(f *fixture) { f.grantUnder(ruling(snapshot.Deny, ""), shellTool) },
		"ok":                      func(f *fixture) { f.grant(shellTool) },
		"unknownTool":             func(f *fixture) { f.grant() },
		"cancelled":               func(f *fixture) { f.Cancel(f.Calls()[0].ID) },
		"unavailable by an edit":  func(f *fixture) { f.grantUnder(ruling(snapshot.Ask, ""), edited) },
		"unavailable by stopping": func(f *fixture) { f.Drain() },
	} {
		f, authority := newUngranted(t, snapshot.RunnerConfig{}, place{}), silent{asked: make(chan struct{})}
		f.grantUnder(ruling(snapshot.Ask, ""), shellTool)
		done := f.start(rules.WithAuthority(t.Context(), authority), "a", "shell", commandOf("true"))
		<-authority.asked
		if calls := f.Calls(); len(calls) != 1 || calls[0].Approval != "first" || calls[0].Status != "" {
			t.Errorf("the calls are %+v", calls)
		}
		event(f)
		if ended := <-done; call.Outcome(ended.Status, ended.err) != strings.Fields(wanted)[0] {
			t.Errorf("got %+v, want %s", ended, wanted)
		}
	}
}

// hasty approves whatever it is asked, after doing something.
type hasty struct {
	rules.Authority
	meanwhile func()
}

func (h hasty) Approve(context.Context, *call.Invocation, rules.Request, time.Duration, func(string)) (rules.Approval, error) {
	h.meanwhile()
	return rules.Approval{State: rules.Approved}, nil
}

func (hasty) Use(context.Context, rules.Request, string) (bool, error) { return true, nil }

func TestALinkThatChangesWhileACallWaitsForItsTurnIsDecidedAgain(t *testing.T) {
	for action, wantAsked := range map[snapshot.Action]int{snapshot.Deny: 0, snapshot.Ask: 2} {
		f, asked := newUngranted(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Concurrency: 1}}, place{}), 0
		f.grantUnder(ruling(action, fmt.Sprint("args.path == 'b' || ", action == snapshot.Ask), "read"), shellTool, define("read", catalog.Run{Builtin: catalog.Read}))
		running := f.start(t.Context(), "a", "shell", commandOf("touch a b; ln -s a link; "+pause+"; ln -sf b link"))
		f.awaitPause()
		reading := f.start(rules.WithAuthority(t.Context(), hasty{meanwhile: func() { asked++ }}), "a", "read", `{"path":"link"}`)
		f.awaitWaiting(1)
		f.resume()
		want(t, (<-running).Result, call.OK)
		if read := <-reading; (read.Status == call.Denied) != (action == snapshot.Deny) || asked != wantAsked {
			t.Errorf("under %s got %+v, after %d questions", action, read, asked)
		}
	}
}

func TestAnApprovalDoesNotFollowALinkThatChanged(t *testing.T) {
	f, access := newUngranted(t, snapshot.RunnerConfig{}, place{}), ruling(snapshot.Ask, "args.path == 'a'", "read")
	access.Rules = append(access.Rules, snapshot.Rule{Name: "others", Tools: []string{"read"}, Action: snapshot.Deny})
	f.grantUnder(access, shellTool, define("read", catalog.Run{Builtin: catalog.Read}))
	f.shell("touch a b; ln -s a link")
	result, _ := f.try(rules.WithAuthority(t.Context(), hasty{meanwhile: func() { f.shell("ln -sf b link") }}), "a", "read", `{"path":"link"}`)
	want(t, result, call.Denied, "others")
}

func TestWhatNobodyCanApproveOrCountDoesNotRun(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{}, place{})
	for _, access := range []snapshot.Access{{RateLimits: []snapshot.RateLimit{{Calls: 9, Per: time.Second}}}, ruling(snapshot.Ask, "")} {
		f.grantUnder(access, shellTool)
		_, err := f.try(t.Context(), "a", "shell", commandOf("true"))
		wantCode(t, err, call.NotRunnable)
	}
	want(t, f.shell("true "+strings.Repeat("x", rules.MaxRequestBytes)), call.Denied, "64 KiB")
}

func TestCancelEndsARunningCommand(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool)
	done := f.start(t.Context(), "a", "shell", commandOf(pause))
	f.awaitPause()
	id := f.Calls()[0].ID
	if f.Cancel("other") || !f.Cancel(id) {
		t.Fatal("the wrong call was found")
	}
	want(t, (<-done).Result, call.Cancelled, "A person cancelled")
	if calls := f.Calls(); f.Cancel(id) || len(calls) != 1 || calls[0].Status != "cancelled" {
		t.Errorf("the calls are %+v", calls)
	}
}

func TestEachCallHasOneAuditLine(t *testing.T) {
	f := newUngranted(t, snapshot.RunnerConfig{}, place{})
	read := f.keepAudit()
	f.grantUnder(ruling(snapshot.Deny, "args.command == 'bad'"), shellTool)
	f.shell("exit 3")
	f.shell("bad")
	f.call("shell", `{}`)
	_, _ = f.try(t.Context(), "a", "ab\nsent\u202e", "")
	var got []string
	for _, r := range read() {
		got = append(got, fmt.Sprintf("%s %+q %t %s %s %s %t %s", r.SessionID, r.Tool, r.Digest != "", r.Decision, r.Rule, r.Status, r.ExitCode != nil, r.Arguments))
	}
	if wanted := []string{
		`a "shell" true allowed  failed true `, `a "shell" true denied guard denied false `, `a "shell" true   invalidArguments false `, `a "ab\nsent\u202e" false   unknownTool false `,
	}; !slices.Equal(got, wanted) {
		t.Errorf("got %q, want %q", got, wanted)
	}
}

func TestAuditedArgumentsStayTextAndBounded(t *testing.T) {
	f, access := newUngranted(t, snapshot.RunnerConfig{}, place{}), ruling(snapshot.Deny, "")
	access.Audit = snapshot.Audit{Arguments: true, Redact: []string{"password"}}
	f.grantUnder(access, taking(`"text":{"type":"string"},"login":{}`, define("post", catalog.Run{Command: []string{"true"}})))
	testkit.Check(t, func(rt *rapid.T) {
		read, text := f.keepAudit(), rapid.String().Draw(rt, "text")+"\n{}\u2028\x1b[2K\u009b"
		quoted, _ := json.Marshal(text)
		f.call("post", fmt.Sprintf(`{"text":%s,"login":[{"PassWord":"hidden"}]}`, quoted))
		var logged struct{ Text string }
		if records := read(); len(records) != 1 || json.Unmarshal(records[0].Arguments, &logged) != nil || logged.Text != text || strings.Contains(string(records[0].Arguments), "hidden") {
			rt.Fatalf("the log has %+v", records)
		}
	})
	for _, arguments := range []string{`{"text":"` + strings.Repeat("x", 1<<20) + `","login":"last"}`, `{"login":[0` + strings.Repeat(",0", 50_000) + `],"text":"last"}`} {
		read := f.keepAudit()
		f.call("post", arguments)
		if r := read()[0]; !r.ArgumentsCut || len(r.Arguments) > maxAuditBytes || !strings.Contains(string(r.Arguments), "last") {
			t.Errorf("the log has %.2000s", r.Arguments)
		}
	}
	for range maxRecent {
		f.call("post", "")
	}
	if n := len(f.Calls()); n != maxRecent {
		t.Errorf("the runner remembers %d calls", n)
	}
}
