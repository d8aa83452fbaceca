package runner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestBackEnds(t *testing.T) {
	const properties = `"text":{"type":"string"},"n":{"type":"integer"}`
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool,
		taking(properties, define("print", catalog.Run{Command: []string{"printf", "--", "[%s]", "$(args.text)", "$(args.n)"}})),
		taking(properties, define("script", catalog.Run{Script: `printf '[%s]' "$ARG_N" "$(cat)"`, Stdin: "$(args.text)"})),
		readOnly(taking(properties, define("exit", catalog.Run{Script: `exit "$ARG_N"`, SuccessExitCodes: []int{1}}))),
		define("write", catalog.Run{Builtin: catalog.Write}), define("read", catalog.Run{Builtin: catalog.Read}))

	want(t, f.call("print", `{"text":"a b; $(id)","n":"12345678901234567890"}`), call.OK, "[a b; $(id)][12345678901234567890]")
	want(t, f.call("script", `{"text":"'; exit 1","n":5}`), call.OK, "[5]['; exit 1]")
	want(t, f.call("print", `{"n":"many"}`), call.InvalidArguments, `"n" must be of type integer`)
	want(t, f.call("exit", `{"n":1,"extra":true}`), call.OK, `Ignored the unknown arguments: "extra"`)
	want(t, f.call("exit", `{"n":0}`), call.Failed)
	want(t, f.call("write", `{"path":"f","content":"written"}`), call.OK)
	want(t, f.shell("cat f; echo again > f"), call.OK, "written")
	want(t, f.call("read", `{"path":"f"}`), call.OK, "again")
	want(t, f.shell("--version"), call.Failed, "not found")
	want(t, f.call("shell", `{"command":"a\u0000"}`), call.InvalidArguments, "NUL")
}

func TestTheRunnersLimitsAreDefaultsAndCeilings(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Timeout: time.Second, KillAfterOutput: 1 << 20, KeepOutput: 1000}}, place{},
		define("slow", catalog.Run{Script: "echo partial; sleep 600 & wait", Timeout: time.Hour}),
		define("loud", catalog.Run{Command: []string{"yes"}, KeepOutput: 100}))
	want(t, f.call("slow", ""), call.Timeout, "partial")
	loud := f.call("loud", "")
	want(t, loud, call.OutputLimit)
	if kept := len(call.Joined(loud.Content, call.Stdout).Head) + len(call.Joined(loud.Content, call.Stdout).Tail); kept == 0 || kept > 100 {
		t.Errorf("kept %d bytes, want up to 100", kept)
	}
}

func TestOnlyWhatIsGrantedRuns(t *testing.T) {
	r := newUngranted(t, snapshot.RunnerConfig{}, place{})
	try := func(policy, account, tool string) (call.Result, error) {
		return r.Call(t.Context(), &call.Invocation{Caller: call.Caller{Policy: policy, Session: "a", ServiceAccount: account}, Tool: tool}, call.NoEvents)
	}
	_, err := try("new", "", "which")
	wantCode(t, err, call.Unavailable)

	r.SetGrants(&snapshot.Grants{
		Policies: map[string]snapshot.Access{"new": {}, "pinned": {ServiceAccountNames: []string{"bot"}}, "empty": {}},
		Tools: []snapshot.Grant{
			grantOf(define("which", catalog.Run{Script: "echo new"}), "new", "deleted"),
			grantOf(define("which", catalog.Run{Script: "echo old"}), "pinned"),
			grantOf(define("remote", catalog.Run{MCPTool: "x"}), "new"),
		},
	})
	for policy, text := range map[string]string{"new": "new", "pinned": "old"} {
		result, _ := try(policy, "bot", "which")
		want(t, result, call.OK, text)
	}
	for _, c := range []struct {
		policy, tool string
		code         call.Code
	}{
		{"pinned", "which", call.Forbidden}, {"empty", "which", call.UnknownTool}, {"deleted", "which", call.UnknownTool},
		{"new", "other", call.UnknownTool}, {"new", "remote", call.NotRunnable},
	} {
		_, err := try(c.policy, "default", c.tool)
		wantCode(t, err, c.code)
	}
}

func TestValidatorsOutliveAReload(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool)
	binder := func() *catalog.Binder {
		shell, err := f.grants.Load().tools[toolKey{policy, "shell"}].compile()
		if err != nil {
			t.Fatal(err)
		}
		return shell.Binder
	}
	f.shell("true")
	compiled := binder()
	f.grant(define("other", catalog.Run{Script: "true"}), shellTool)
	if compiled == nil || binder() != compiled {
		t.Error("an unchanged tool lost its validator")
	}
}

func TestQueuedCallsFollowAReload(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Concurrency: 1}}, place{}, shellTool,
		define("revoked", catalog.Run{Script: "true"}), define("edited", catalog.Run{Script: "echo before"}))
	running := f.start(t.Context(), "a", "shell", commandOf(pause))
	f.awaitPause()
	revoked, edited := f.start(t.Context(), "a", "revoked", ""), f.start(t.Context(), "a", "edited", "")
	f.awaitWaiting(2)
	f.grant(define("edited", catalog.Run{Script: "echo after"}))
	f.resume()
	want(t, (<-running).Result, call.OK)
	wantCode(t, (<-revoked).err, call.UnknownTool)
	if refusal := call.AsError((<-edited).err); !refusal.Stale || refusal.MayHaveRun {
		t.Errorf("a call that was checked against another definition got %+v", refusal)
	}
	want(t, f.call("edited", ""), call.OK, "after")
}

func TestAFullQueueIsBusyAndADrainedOneUnavailable(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Concurrency: 1}}, place{}, shellTool)
	running := f.start(t.Context(), "a", "shell", commandOf(pause))
	f.awaitPause()
	ctx, leave := context.WithCancel(t.Context())
	var waiting []<-chan outcome
	for range f.admission.maxPerCaller - 1 {
		waiting = append(waiting, f.start(ctx, "a", "shell", commandOf("true")))
	}
	f.awaitWaiting(len(waiting))
	want(t, f.shell("true"), call.Busy, "did not run")
	leave()
	for _, done := range waiting {
		want(t, (<-done).Result, call.Cancelled)
	}

	other := f.start(t.Context(), "b", "shell", commandOf("true"))
	f.awaitWaiting(1)
	f.Drain()
	wantCode(t, (<-other).err, call.Unavailable)
	f.resume()
	want(t, (<-running).Result, call.OK)
}

type variables []string

func (v variables) get(name string) string {
	for _, variable := range v {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func variablesOf(f *fixture, pod string) variables {
	return strings.Split(strings.TrimSpace(call.Joined(f.callAs(pod, "env", "").Content, call.Stdout).Head), "\n")
}

var envTool = define("env", catalog.Run{Command: []string{"env"}})

func TestInAPodCommandsGetNothingOfKubernetesOrToolcrib(t *testing.T) {
	withheld := []string{"KUBERNETES_PORT_443_TCP", "KUBERNETES_SERVICE_PORT_HTTPS", "POD_NAME", "TOOLCRIB_X", "OTEL_EXPORTER_OTLP_HEADERS"}
	for _, name := range append(withheld, "DECLARED") {
		t.Setenv(name, "set")
	}
	f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, place{}, envTool, shellTool)
	a := variablesOf(f, "a")
	if i := slices.IndexFunc(withheld, func(name string) bool { return a.get(name) != "" }); i >= 0 {
		t.Errorf("a command got %s", withheld[i])
	}
	if a.get("DECLARED") != "set" || a.get("USER") != UserName {
		t.Errorf("got DECLARED %q and USER %q", a.get("DECLARED"), a.get("USER"))
	}
	want(t, f.shell(`touch "$HOME/x" "$TMPDIR/x"`), call.OK)
	if passesInPod("KUBERNETES_SERVICE_HOST", false) || !passesInPod("KUBERNETES_SERVICE_HOST", true) {
		t.Error("the API server's address must pass only with a token for it")
	}
}

func TestLocallyCommandsWorkInTheUsersDirectoryWithoutTheirKeys(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "hush")
	t.Setenv("LC_TIME", "C")
	dir := t.TempDir()
	local, config := localAt(t, dir), snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: []string{"false"}}}
	f := newFixture(t, config, place{local: local, env: []string{"DECLARED=set"}}, envTool, shellTool)
	got := variablesOf(f, "local")
	if got.get("OPENAI_API_KEY") != "" || got.get("LC_TIME") != "C" || got.get("DECLARED") != "set" || got.get("PATH") != os.Getenv("PATH") {
		t.Errorf("got %q", got)
	}
	want(t, f.shell(`touch made "$TMPDIR/x"`), call.OK)
	if !exists(filepath.Join(dir, "made")) {
		t.Error("the command did not work in the user's directory")
	}
}

func TestLocallyToolsFollowADirectoryThatIsMadeAnew(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, snapshot.RunnerConfig{}, place{local: localAt(t, dir)}, shellTool, readTool)
	temp := call.Joined(f.shell(`printf %s "$TMPDIR"`).Content, call.Stdout).Head
	if err := errors.Join(os.Remove(temp), os.Remove(dir), os.Mkdir(dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	want(t, f.shell(`echo cloned again > "$TMPDIR/f" && cp "$TMPDIR/f" .`), call.OK)
	want(t, f.call("read", `{"path":"f"}`), call.OK, "cloned again")
}

func TestLandlockHidesTheRunnersSecretsAndKeepsAReadOnlyToolFromWriting(t *testing.T) {
	needLandlock(t)
	secrets := t.TempDir()
	writeFile(t, filepath.Join(secrets, "key"), "hush")
	// In most images /var/run is a link.
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(secrets, link); err != nil {
		t.Fatal(err)
	}
	look := readOnly(define("look", catalog.Run{Builtin: catalog.Shell}))
	f := newFixture(t, snapshot.RunnerConfig{}, place{hidden: []string{link, "/var/run/no-such-directory"}}, shellTool, look)
	for _, dir := range []string{secrets, link} {
		want(t, f.shell("cat "+dir+"/key"), call.Failed, "Permission denied")
		want(t, f.shell("touch "+dir+"/new"), call.Failed, "Permission denied")
	}
	want(t, f.shell("ls /"), call.Failed, "name one, such as /usr")
	want(t, f.shell("find / -name key"), call.Failed, "name one, such as /usr")
	want(t, f.shell("ls /usr && echo mine > f"), call.OK)
	want(t, f.call("look", commandOf(`cat f && touch "$HOME/x" "$TMPDIR/x"`)), call.OK, "mine")
	want(t, f.call("look", commandOf("rm f")), call.Failed, "Permission denied")
}

func TestSetupFailureIsReportedAndTriedAgain(t *testing.T) {
	setup := []string{"sh", "-c", `echo ran >> "$OUTSIDE/runs"; cp "$OUTSIDE/source" .`}
	f := newFixture(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Concurrency: 1}, Workspace: snapshot.Workspace{Setup: setup}}, place{}, shellTool)
	want(t, f.shell("cat source"), call.Failed, "source", "workspace's setup", "tries it again")
	writeFile(t, filepath.Join(f.outside, "source"), "cloned")
	var racing []<-chan outcome
	for range 8 {
		racing = append(racing, f.start(t.Context(), "a", "shell", commandOf("cat source")))
	}
	for _, done := range racing {
		want(t, (<-done).Result, call.OK, "cloned")
	}
	want(t, f.shell(`echo runs: $(wc -l < "$OUTSIDE/runs")`), call.OK, "runs: 2")
}

func TestEachSessionIsToldOnceOfAWorkspaceThatIsMadeAnew(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, place{}, shellTool)
	f.callAs("b", "shell", commandOf(`touch f; rm -r "$HOME"`))
	wantNews(t, f.shell(`cat f && touch "$HOME/x" && rm -r "$PWD"`))
	for _, session := range []string{"a", "b"} {
		wantNews(t, f.callAs(session, "shell", commandOf("! ls f 2>&-")), newWorkspaceNote)
		wantNews(t, f.callAs(session, "shell", commandOf("true")))
	}
}

// Without Landlock, a command can remove its workspace and clone another in its place.
func TestToolsFollowAWorkspaceThatWasReplaced(t *testing.T) {
	for _, shared := range []bool{false, true} {
		f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: shared}}, place{}, shellTool, readTool)
		first := f.shell("pwd")
		dir := strings.TrimSpace(call.Joined(first.Content, call.Stdout).Head)
		if err := errors.Join(os.Remove(dir), os.Mkdir(dir, 0o700)); err != nil {
			t.Fatal(err)
		}
		want(t, f.shell("echo cloned again > f"), call.OK)
		read := f.call("read", `{"path":"f"}`)
		if want(t, read, call.OK, "cloned again"); len(read.Notes) > 0 {
			t.Error("the caller is told that its own directory is new")
		}
	}
}

func TestAClaimIsItselfTheSharedWorkspace(t *testing.T) {
	for name, setup := range map[string][]string{"a checkout": {"false"}, "an empty claim": nil} {
		claim := t.TempDir()
		listing := "made\n"
		if setup != nil {
			writeFile(t, filepath.Join(claim, "README"), "theirs")
			listing = "README\nmade\n"
		}
		config := snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true, Claimed: true, Setup: setup}}
		f := newFixture(t, config, place{root: claim}, shellTool)
		first := f.shell(`touch made "$HOME/x" "$TMPDIR/x"; pwd`)
		want(t, first, call.OK, claim+"\n")
		next := newFixture(t, config, place{root: claim}, shellTool).callAs("b", "shell", commandOf("ls -A"))
		if call.Joined(next.Content, call.Stdout).Head != listing {
			t.Errorf("%s: the next runner found %q", name, call.Joined(next.Content, call.Stdout).Head)
		}
	}
}

func TestAnEmptyClaimIsSetUpOnceAndKeepsItsLayout(t *testing.T) {
	claim := t.TempDir()
	if err := os.Mkdir(filepath.Join(claim, "lost+found"), 0o700); err != nil {
		t.Fatal(err)
	}
	clone := []string{"sh", "-c", `[ -z "$(ls -A)" ] && echo cloned > f`}
	for _, setup := range [][]string{clone, clone, nil} {
		f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true, Claimed: true, Setup: setup}}, place{root: claim}, shellTool)
		want(t, f.shell("cat f; pwd"), call.OK, "cloned\n"+filepath.Join(claim, "shared"))
	}
}

func TestNewRefusesABadConfiguration(t *testing.T) {
	for text, config := range map[string]snapshot.RunnerConfig{
		"negative":           {Limits: snapshot.Limits{Concurrency: -1}},
		"a command or a url": {MCPServer: &snapshot.MCPServer{}},
	} {
		if _, err := New(config, Options{}); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func TestOneCallersLongCallsLeaveTurnsForAnother(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, place{}, shellTool)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for range snapshot.DefaultConcurrency + 1 {
		f.start(ctx, "a", "shell", commandOf("sleep 1000"))
	}
	f.awaitWaiting(snapshot.DefaultConcurrency/4 + 1)
	want(t, f.callAs("b", "shell", commandOf("echo served")), call.OK, "served")
}

func TestCommandsNeitherWaitForAPersonNorMatchThemselves(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool, define("find", catalog.Run{Script: "! grep -q only-in-this-[s]cript /proc/$$/cmdline # only-in-this-script"}))
	want(t, f.shell(`echo "$PYTHONUNBUFFERED $GIT_TERMINAL_PROMPT"`), call.OK, "1 0")
	want(t, f.shell("! grep -q only-in-this-[c]ommand /proc/$$/cmdline # only-in-this-command"), call.OK)
	want(t, f.call("find", ""), call.OK)
	if !f.shell("exit 1").FromShell || f.shell("kill -9 $$").FromShell || f.call("find", "").FromShell {
		t.Error("only a shell command that ran to its end answers by its exit code")
	}
}

func TestAWorkspaceThatACommandLockedIsUnlockedForTheNextCall(t *testing.T) {
	for _, shared := range []bool{false, true} {
		f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: shared}}, place{}, shellTool)
		f.shell(`chmod 644 "$HOME" "$TMPDIR" "$HOME/.." "$PWD"`)
		// Root could enter the directories regardless, so their modes are what is checked.
		want(t, f.shell(`stat -c %a "$HOME" "$TMPDIR" "$HOME/.." . | sort -u | xargs`), call.OK, "744\n")
	}
}
