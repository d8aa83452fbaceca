package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var (
	startTool = define("start", catalog.Run{Builtin: catalog.Start})
	jobTool   = define("job", catalog.Run{Builtin: catalog.Job})
	// glanceTool has a ceiling below the floor of a wait.
	glanceTool = define("glance", catalog.Run{Builtin: catalog.Job, Timeout: time.Millisecond})
)

func withJobs(t *testing.T, limits snapshot.Limits, at place, more ...catalog.Definition) *fixture {
	t.Helper()
	return newFixture(t, snapshot.RunnerConfig{Limits: limits}, at, append(more, shellTool, startTool, jobTool, glanceTool)...)
}

// startJob returns a job that has printed "up" and gone on to the script.
func (f *fixture) startJob(session, script string) (id string) {
	f.t.Helper()
	result := f.callAs(session, "start", fmt.Sprintf(`{"command":%q,"until":"^up$","wait":60}`, `echo $$ >"$OUTSIDE/pid"; echo up; `+script))
	want(f.t, result, call.Running, "up\n", "Job "+result.Job+" is still running")
	return result.Job
}

func (f *fixture) job(id, more string) call.Result {
	f.t.Helper()
	return f.call("job", `{"id":"`+id+`",`+more+`}`)
}

func (f *fixture) awaitNoJobs() {
	f.t.Helper()
	eventually(f.t, "the jobs to end", func() bool { return f.jobs.Running() == 0 })
}

func (f *fixture) lastJobIsAlive() bool {
	text, _ := os.ReadFile(filepath.Join(f.outside, "pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		f.t.Fatal(err)
	}
	return syscall.Kill(pid, 0) == nil
}

func wantText(t *testing.T, result call.Result, text string) {
	t.Helper()
	if got, _ := result.Text(0); got != text {
		t.Errorf("got %.500q, want %q", got, text)
	}
}

func TestAStartThatEndsInTimeLeavesNoJob(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	result := f.call("start", commandOf("echo one; echo two >&2; echo three; exit 3"))
	wantText(t, result, "one\ntwo\nthree\n[exit code 3]")
	if result.Status != call.Failed || result.Job != "" || !result.FromShell {
		t.Errorf("got %+v", result)
	}
	wantText(t, f.call("job", `{}`), "There are no jobs.")
	want(t, f.call("start", commandOf("sleep 600 &")), call.OK, "in the foreground")
}

func TestOneWaitOutlastsTheTimeoutAndHoldsNoTurn(t *testing.T) {
	f := withJobs(t, snapshot.Limits{Concurrency: 1}, place{})
	id := f.startJob("a", pause+"; echo built; exit 2")
	f.SetLimits(snapshot.Limits{Concurrency: 1, Timeout: time.Millisecond})
	waiting := f.start(t.Context(), "a", "job", `{"id":"`+id+`","wait":1e300}`)
	eventually(t, "the wait to begin", f.Busy)
	time.Sleep(100 * time.Millisecond)
	f.SetLimits(snapshot.Limits{Concurrency: 1})
	wantText(t, f.shell("echo free"), "free\n")
	f.resume()
	wantText(t, (<-waiting).Result, "built\n[exit code 2]\n[Job "+id+" has ended.]")
	wantText(t, f.shell("echo next"), "next\n")
}

func TestAWaitHasAFloor(t *testing.T) {
	t.Parallel()
	f := withJobs(t, snapshot.Limits{}, place{})
	id := f.startJob("a", "read; sleep 0.2; echo late; sleep 1.5; echo later")
	want(t, f.job(id, `"wait":0,"input":"\n","until":"late"`), call.Running, "late\n")
	want(t, f.job(id, `"wait":-1`), call.OK, "later\n")
}

func TestAJobsEndIsAnnouncedOnceAndOnlyToItsSession(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	id := f.startJob("a", pause+"; echo bye; exit 4")
	want(t, f.call("job", `{}`), call.OK, id+" (echo $$", "is running")
	foreign, _ := f.callAs("b", "job", `{"id":"`+id+`","kill":true}`).Text(0)
	unknown := f.callAs("b", "job", `{"id":"nobody","kill":true}`)
	want(t, unknown, call.InvalidArguments, "no job")
	wantText(t, unknown, strings.ReplaceAll(foreign, id, "nobody"))
	wantText(t, f.callAs("b", "job", `{}`), "There are no jobs.")
	f.resume()
	f.awaitNoJobs()
	wantText(t, f.callAs("b", "shell", commandOf("echo b")), "b\n")
	want(t, f.shell("echo a"), call.OK, "a\n[Job "+id, "with exit code 4", "4 bytes of output")
	wantText(t, f.shell("echo a"), "a\n")
	want(t, f.job(id, `"input":"late"`), call.Failed, "bye\n[exit code 4]", "was not sent")
}

func TestInputReachesAPipe(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	id := f.startJob("a", `read word; printf 'got \033[1m%s\033[0m\303' $word; sleep 0.05; printf '\251\n'; wc -l`)
	want(t, f.job(id, `"input":"it\n","until":"^got ité$","wait":60`), call.Running, "got ité\n", "matched until")
	want(t, f.job(id, `"input":"a\nb\n\u0004","wait":60`), call.OK, "2\n")
}

func TestInputThatIsNotReadDoesNotHang(t *testing.T) {
	t.Parallel()
	f := withJobs(t, snapshot.Limits{}, place{})
	id := f.startJob("a", "sleep 600")
	want(t, f.call("glance", `{"id":"`+id+`","input":"`+strings.Repeat("x", 2<<20)+`"}`), call.Running, "not reading its input")
}

func TestATerminalPromptsAndTakesCtrlC(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	result := f.call("start", `{"command":"stty size; printf 'Name? ' >/dev/tty; read name </dev/tty; echo Hi $name; exec cat","tty":true,"until":"Name\\? $","wait":60}`)
	want(t, result, call.Running, "50 200\nName? ")
	want(t, f.job(result.Job, `"input":"Ada\n","until":"^Hi Ada$","wait":60`), call.Running, "Ada\nHi Ada\n")
	want(t, f.job(result.Job, `"input":"\u0003","wait":60`), call.Failed, "SIGINT")
	want(t, f.call("start", `{"command":"seq 5000","tty":true,"wait":60}`), call.OK, "1\n2\n", "4999\n5000\n")
}

func TestAJobThatPrintsForEverIsBoundedAndLives(t *testing.T) {
	f := withJobs(t, snapshot.Limits{KillAfterOutput: 1 << 10, KeepOutput: 4 << 10}, place{})
	id := f.startJob("a", `read; yes | head -c 50000000; touch "$OUTSIDE/paused"; yes`)
	f.call("glance", `{"id":"`+id+`","input":"\n"}`)
	f.awaitPause()
	// This pattern is far slower than the job.
	result := f.call("glance", `{"id":"`+id+`","until":"(y\\s){200}z"}`)
	want(t, result, call.Running, "has not matched")
	if output := call.Joined(result.Content, call.Stdout); output.Omitted < 1<<20 || len(output.Head)+len(output.Tail) > 4<<10 {
		t.Errorf("kept %d and %d bytes, and omitted %d", len(output.Head), len(output.Tail), output.Omitted)
	}
	want(t, f.job(id, `"kill":true`), call.OK, "has ended")
	if f.lastJobIsAlive() {
		t.Error("the job outlived its kill")
	}
}

func TestUntilSeesOutputThatIsNotKept(t *testing.T) {
	f := withJobs(t, snapshot.Limits{KeepOutput: 1 << 10}, place{})
	id := f.startJob("a", "read; seq 100000; sleep 600")
	want(t, f.job(id, `"input":"\n","until":"^54321$","wait":60`), call.Running, "Its output matched")
}

func TestWhatEndsAJob(t *testing.T) {
	const stubborn = "trap '' TERM; sleep 600"
	t.Run("its session", func(t *testing.T) {
		f := withJobs(t, snapshot.Limits{}, place{})
		other := f.startJob("b", "cat")
		id := f.startJob("a", stubborn)
		if f.ResetSession("a"); f.lastJobIsAlive() {
			t.Error("the job outlived its session")
		}
		want(t, f.job(id, `"wait":1`), call.InvalidArguments, "no job", jobsLostNote)
		want(t, f.callAs("b", "glance", `{"id":"`+other+`"}`), call.Running)
	})
	t.Run("its grant, but not an edit", func(t *testing.T) {
		f := withJobs(t, snapshot.Limits{}, place{})
		id := f.startJob("a", "cat")
		edited := startTool
		edited.Description = "Edited."
		f.grant(edited, jobTool)
		want(t, f.job(id, `"input":"alive\n","until":"alive","wait":60`), call.Running)
		f.grant(shellTool)
		f.awaitNoJobs()
		want(t, f.shell("true"), call.OK, "no longer granted")
	})
	t.Run("its runner, which the next one tells", func(t *testing.T) {
		at := place{state: t.TempDir()}
		f := withJobs(t, snapshot.Limits{}, at)
		id := f.startJob("a", stubborn)
		f.Drain()
		want(t, f.job(id, `"wait":600`), call.Running, "stopping")
		if f.Close(); f.lastJobIsAlive() {
			t.Error("the job outlived its runner")
		}
		f = withJobs(t, snapshot.Limits{}, at)
		want(t, f.shell("true"), call.OK, jobsLostNote)
		wantText(t, withJobs(t, snapshot.Limits{}, at).shell("echo once"), "once\n")
	})
	t.Run("jobTimeout", func(t *testing.T) {
		f := withJobs(t, snapshot.Limits{JobTimeout: 50 * time.Millisecond}, place{})
		want(t, f.call("start", commandOf("sleep 600")), call.Timeout, "after 50ms")
	})
}

func TestJobsAreLimited(t *testing.T) {
	f := withJobs(t, snapshot.Limits{Jobs: 1}, place{})
	first := f.startJob("a", "cat")
	want(t, f.call("start", commandOf("true")), call.Busy, first)
	want(t, f.job(first, `"kill":true`), call.OK)
	for range 16 {
		want(t, f.job(f.startJob("a", "cat"), `"kill":true`), call.OK)
	}
	want(t, f.job(first, `"wait":1`), call.InvalidArguments, "no job")
	for session := range 8 {
		f.startJob(strconv.Itoa(session), "cat")
	}
	want(t, f.call("start", commandOf("true")), call.Busy, "too many jobs")
}

func TestAJobKeepsItsSessionInUseAndTheCacheEmpty(t *testing.T) {
	cat := readOnly(define("cat", catalog.Run{Script: "echo hi", Cache: catalog.Cache{TTL: time.Hour}}))
	f := withJobs(t, snapshot.Limits{}, place{maxSessions: 1}, cat)
	cached := func() bool { return f.call("cat", `{}`).Cached }
	cached()
	id := f.startJob("a", "cat")
	if first, second := cached(), cached(); first || second {
		t.Error("a result was cached while a job ran")
	}
	now := time.Now()
	if at, _ := f.LastUse("a"); at.Before(now) {
		t.Error("the session is idle")
	}
	want(t, f.callAs("b", "shell", commandOf("true")), call.Busy)
	f.job(id, `"kill":true`)
	if cached(); !cached() {
		t.Error("nothing is cached after the job")
	}
	now = time.Now()
	if at, _ := f.LastUse("a"); at.After(now) {
		t.Error("the session is still in use")
	}
}

func TestACancelledStartLosesNeitherItsJobNorItsOutput(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	ctx, cancel := context.WithCancel(t.Context())
	started := f.start(ctx, "a", "start", fmt.Sprintf(`{"command":%q,"wait":600}`, "echo early; "+pause))
	f.awaitPause()
	cancel()
	id := (<-started).Job
	want(t, f.shell("true"), call.OK, "Job "+id, "still running")
	f.resume()
	want(t, f.job(id, `"wait":60`), call.OK, "early\n")
}

func TestALaterWaitEndsAnEarlierOne(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	id := f.startJob("a", "read; "+pause)
	earlier := f.start(t.Context(), "a", "job", `{"id":"`+id+`","input":"\n","wait":600}`)
	f.awaitPause()
	want(t, f.call("glance", `{"id":"`+id+`"}`), call.Running)
	want(t, (<-earlier).Result, call.Running, "A later call")
}

func TestAPersonCanSeeAJobAndEndIt(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	id := f.startJob("a", "sleep 600")
	listed := f.Calls()[1]
	if listed.Event != call.JobEvent || listed.Job != id || listed.Tool != "start" || listed.Status != "" || !strings.Contains(listed.Command, "sleep 600") {
		t.Fatalf("got %+v", listed)
	}
	if !f.Cancel(listed.ID) {
		t.Fatal("the job was not found")
	}
	eventually(t, "the job's end to be listed", func() bool { return f.Calls()[1].Status == string(call.Cancelled) })
	if f.lastJobIsAlive() || f.Cancel(listed.ID) {
		t.Error("the job is still running")
	}
	want(t, f.callAs("a", "shell", commandOf("true")), call.OK, id, "A person ended the job.")
}

func TestBadJobArguments(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	want(t, f.call("start", `{"command":"touch ran","until":"("}`), call.InvalidArguments, "until", "missing closing )")
	want(t, f.call("start", `{"command":"touch ran","until":"`+strings.Repeat("a", 2000)+`"}`), call.InvalidArguments, "longer than")
	want(t, f.call("start", `{"command":"a\u0000b"}`), call.InvalidArguments, "NUL")
	want(t, f.call("job", `{"kill":true}`), call.InvalidArguments, "id")
	want(t, f.shell("test ! -e ran"), call.OK)
}

func TestARunnerThatKnowsNoJobsRefusesThem(t *testing.T) {
	for _, tool := range []catalog.Definition{startTool, jobTool} {
		if needs := grantOf(tool, policy).Needs; len(needs) != 1 || needs[0] != "job" {
			t.Errorf("%s needs %q, which older runners must not understand", tool.Name, needs)
		}
	}
}

func TestOutputIsReportedWhileACallRuns(t *testing.T) {
	f := withJobs(t, snapshot.Limits{}, place{})
	for tool, wanted := range map[string]string{"shell": "stderr é", "start": "stdout é"} {
		var got []string
		seen := filepath.Join(f.outside, tool)
		result, err := f.Call(t.Context(), &call.Invocation{
			Caller: call.Caller{Policy: policy}, Tool: tool, WantsOutput: true,
			Arguments: []byte(commandOf(`printf '\303' >&2; sleep 0.05; printf '\251' >&2; until [ -e ` + seen + ` ]; do sleep 0.01; done`)),
		}, func(event call.Event) {
			got = append(got, string(event.Stream)+" "+event.Output)
			_ = os.WriteFile(seen, nil, 0o600)
		})
		if err != nil || result.Status != call.OK || len(got) != 1 || got[0] != wanted {
			t.Errorf("%s: got %q, then %+v and %v", tool, got, result, err)
		}
	}
}
