package runner

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/backend/mcp"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func wantNews(t *testing.T, result call.Result, notes ...string) {
	t.Helper()
	if want(t, result, call.OK); !slices.Equal(result.Notes, notes) {
		t.Errorf("the model was told %q, want %q", result.Notes, notes)
	}
}

func TestANoticeIsToldOnceToACallerThatListensEvenAcrossARestart(t *testing.T) {
	at := place{state: t.TempDir()}
	try := func(ctx context.Context, f *fixture) call.Result {
		caller := call.Caller{Policy: policy, Session: "a", Notice: "Lost."}
		result, _ := f.Call(ctx, &call.Invocation{Caller: caller, Tool: "shell", Arguments: []byte(commandOf("true"))}, call.NoEvents)
		return result
	}
	f := newFixture(t, snapshot.RunnerConfig{}, at, shellTool)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	want(t, try(gone, f), call.Cancelled)
	wantNews(t, try(t.Context(), f), "Lost.")
	wantNews(t, try(t.Context(), f))
	wantNews(t, try(t.Context(), newFixture(t, snapshot.RunnerConfig{}, at, shellTool)))
}

func TestEachSessionHasItsOwnStateInAnMCPServerUnlessItIsShared(t *testing.T) {
	eachServer(t, func(t *testing.T, f *fixture) {
		first, second := f.call("session", ""), f.callAs("b", "session", "")
		if again := f.call("session", ""); call.TextOf(first.Content) == call.TextOf(second.Content) || call.TextOf(first.Content) != call.TextOf(again.Content) {
			t.Errorf("a has %s and then %s, and b has %s", call.TextOf(first.Content), call.TextOf(again.Content), call.TextOf(second.Content))
		}
	})
	shared := stdioFixtureAt(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, place{})
	shared.call("count", "")
	want(t, shared.callAs("b", "count", ""), call.OK, "count 2")
}

func TestStateIsBoundedAndExpiresAndItsLossIsTold(t *testing.T) {
	f := stdioFixtureAt(t, snapshot.RunnerConfig{}, place{maxSessions: 2})
	for _, session := range []string{"a", "b", "a", "c"} {
		wantNews(t, f.callAs(session, "count", ""))
	}
	want(t, f.call("count", ""), call.OK, "count 3")
	wantNews(t, f.callAs("b", "count", ""), mcp.StateLostNote)

	brief := stdioFixtureAt(t, snapshot.RunnerConfig{}, place{idleTimeout: 50 * time.Millisecond})
	brief.call("count", "")
	eventually(t, "the state to expire", func() bool { _, known := brief.LastUse("a"); return !known })
	want(t, brief.call("count", ""), call.OK, "count 1", "is gone")
}

func TestASessionWithACallIsNotIdleOrDroppedButCanBeEnded(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{maxSessions: 1, idleTimeout: 10 * time.Millisecond}, shellTool)
	running := f.start(t.Context(), "a", "shell", commandOf(pause))
	f.awaitPause()
	asked := time.Now()
	if at, _ := f.LastUse("a"); at.Before(asked) {
		t.Errorf("a session with a running call was last used at %v", at)
	}
	want(t, f.callAs("b", "shell", commandOf("true")), call.Busy, "its limit")
	f.EndSession("a")
	want(t, (<-running).Result, call.Cancelled)
	_, err := f.try(t.Context(), "a", "shell", commandOf("true"))
	wantCode(t, err, call.Unavailable)
}

func TestNewLimitsApplyToTheNextCall(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool)
	f.shell("touch kept")
	f.SetLimits(snapshot.Limits{Timeout: 200 * time.Millisecond})
	want(t, f.shell("ls; sleep 600"), call.Timeout, "200ms")
}

func TestSetupWaitsForTheFirstCallUnlessItIsToRunAhead(t *testing.T) {
	for _, ahead := range []bool{false, true} {
		f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Setup: []string{"sh", "-c", pause}, SetupAhead: ahead}}, place{}, shellTool)
		f.WarmUp()
		if ahead {
			f.awaitPause()
		} else if time.Sleep(200 * time.Millisecond); exists(f.outside + "/paused") {
			t.Error("the setup ran before any call")
		}
		f.resume()
		want(t, f.shell("true"), call.OK)
	}
}
