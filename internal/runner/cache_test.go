package runner

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var (
	forAnHour = catalog.Cache{TTL: time.Hour}
	catTool   = readOnly(taking(`"path":{"type":"string","default":"f"},"n":{"type":"integer"}`,
		define("cat", catalog.Run{Command: []string{"cat", "$(args.path)"}, Cache: forAnHour})))
	readTool  = define("read", catalog.Run{Builtin: catalog.Read, Cache: forAnHour})
	writeTool = define("write", catalog.Run{Builtin: catalog.Write})
)

func wantCached(t *testing.T, result call.Result, cached bool, texts ...string) {
	t.Helper()
	if want(t, result, call.OK, texts...); result.Cached != cached {
		t.Errorf("cached is %t, want %t", result.Cached, cached)
	}
}

func TestTheCacheIsKeyedByToolAndFinalArguments(t *testing.T) {
	uncached := readOnly(define("look", catalog.Run{Script: "true"}))
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool, catTool, uncached)
	f.shell("echo mine > f; echo other > g")
	wantCached(t, f.call("cat", `{"n":1}`), false, "mine")
	wantCached(t, f.call("look", ""), false)
	wantCached(t, f.call("look", ""), false)
	wantCached(t, f.call("cat", `{"path":"f","n":"1","extra":0}`), true, "mine", "extra")
	if again := f.call("cat", `{"n":1}`); !again.Cached || len(again.Notes) > 0 {
		t.Errorf("got %+v", again)
	}
	wantCached(t, f.call("cat", `{"path":"g"}`), false, "other")
	wantCached(t, f.call("cat", `{"n":1}`), true)

	edited := catTool
	edited.Description = "new"
	f.grant(edited)
	wantCached(t, f.call("cat", `{"n":1}`), false)
	f.grant()
	_, err := f.try(t.Context(), "a", "cat", `{"n":1}`)
	wantCode(t, err, call.UnknownTool)
}

func TestAnyCallersWriteClearsASharedWorkspace(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true}}, place{}, shellTool, catTool, writeTool)
	f.callAs("b", "write", `{"path":"f","content":"one"}`)
	wantCached(t, f.call("cat", ""), false, "one")
	wantCached(t, f.call("cat", ""), true, "one")
	f.callAs("b", "write", `{"path":"f","content":"two"}`)
	wantCached(t, f.call("cat", ""), false, "two")
	f.callAs("b", "shell", commandOf("echo three > f; exit 1"))
	wantCached(t, f.call("cat", ""), false, "three")
	wantCached(t, f.callAs("b", "cat", ""), true, "three")
}

func TestLocalRunnersClearEachOthersCache(t *testing.T) {
	local := place{local: localAt(t, t.TempDir())}
	reader, writer := newFixture(t, snapshot.RunnerConfig{}, local, catTool), newFixture(t, snapshot.RunnerConfig{}, local, shellTool)
	for _, text := range []string{"one", "two"} {
		writer.shell("echo " + text + " > f")
		wantCached(t, reader.call("cat", ""), false, text)
		wantCached(t, reader.call("cat", ""), true, text)
	}
}

func TestLocallyTheUsersOwnEditsClearTheCache(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, snapshot.RunnerConfig{}, place{local: localAt(t, dir)}, readOnly(define("all", catalog.Run{Script: "grep -r . .; ls", Cache: forAnHour})))
	for _, edit := range []struct{ script, want string }{
		{"echo one > f", "f:one"}, {"echo another > f", "f:another"}, {"mv f g", "g:another"},
		{"mkdir .git empty", "empty"}, {"echo main > .git/HEAD", "HEAD:main"},
	} {
		user := exec.Command("sh", "-c", edit.script)
		user.Dir = dir
		if err := user.Run(); err != nil {
			t.Fatal(err)
		}
		wantCached(t, f.call("all", ""), false, edit.want)
		wantCached(t, f.call("all", ""), true, edit.want)
	}
}

func TestAResultThatOverlappedAWriteIsNotKept(t *testing.T) {
	t.Run("a read within a write", func(t *testing.T) {
		f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool, catTool)
		writing := f.start(t.Context(), "a", "shell", commandOf("echo one > f; "+pause+"; echo two > f"))
		f.awaitPause()
		wantCached(t, f.call("cat", ""), false, "one")
		wantCached(t, f.call("cat", ""), false, "one")
		f.resume()
		<-writing
		wantCached(t, f.call("cat", ""), false, "two")
	})
	t.Run("a write within a read", func(t *testing.T) {
		f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool, readOnly(define("slow", catalog.Run{Script: "ls; " + pause, Cache: forAnHour})))
		reading := f.start(t.Context(), "a", "slow", "")
		f.awaitPause()
		f.shell("touch made")
		f.resume()
		<-reading
		wantCached(t, f.call("slow", ""), false, "made")
	})
}

func TestAShellCachesOnlyWholeWordsOfOneSimpleCommand(t *testing.T) {
	prefixes := []catalog.CachedPrefix{{Prefix: "echo", TTL: time.Nanosecond}, {Prefix: "echo kept", TTL: time.Hour}}
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, define("shell", catalog.Run{Builtin: catalog.Shell, Cache: catalog.Cache{Prefixes: prefixes}}))
	for command, cached := range map[string]bool{
		"echo kept": true, ` echo "kept" too`: true, "echo keptx": false, "echo kept > f": false,
		"echo kept; true": false, "echo kept | cat": false, "echo kept $(true)": false, "A=1 echo kept": false,
	} {
		f.shell(command)
		if got := f.shell(command).Cached; got != cached {
			t.Errorf("%s: cached is %t", command, got)
		}
	}
	f.shell("echo kept")
	f.shell("echo expired")
	wantCached(t, f.shell("echo kept"), true)
	f.shell("true")
	wantCached(t, f.shell("echo kept"), false)
}

func TestOnAClaimOnlyReadsAreCachedAndEachIsCheckedAgainstItsFile(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Workspace: snapshot.Workspace{Shared: true, Claimed: true}}, place{}, shellTool, catTool, readTool, writeTool)
	dir := strings.TrimSpace(call.Joined(f.shell("echo one > f; pwd").Content, call.Stdout).Head)
	f.call("cat", "")
	wantCached(t, f.call("cat", ""), false)
	wantCached(t, f.call("read", `{"path":"f"}`), false, "one")
	wantCached(t, f.call("read", `{"path":"f"}`), true, "one")
	writeFile(t, filepath.Join(dir, "f"), "another replica's")
	wantCached(t, f.call("read", `{"path":"f"}`), false, "another replica's")

	const overwrite = `{"path":"f","content":"b's"}`
	want(t, f.callAs("b", "write", overwrite), call.Failed)
	f.call("read", `{"path":"f"}`)
	wantCached(t, f.callAs("b", "read", `{"path":"f"}`), true)
	want(t, f.callAs("b", "write", overwrite), call.OK)
}

func TestTheCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	c, s, now := newCache(), new(workspace.Writes), time.Now()
	key := func(i int) cacheKey { return cacheKey{writes: s, tool: strconv.Itoa(i)} }
	result := call.Result{Content: []call.Block{call.TextBlock(strings.Repeat("x", 1<<20))}}
	for i := range 100 {
		c.put(&cacheEntry{key: key(i), result: result, expires: now.Add(time.Hour)})
		if _, hit := c.get(key(0), now); !hit {
			t.Fatalf("the entry in use went after %d others", i)
		}
	}
	if _, hit := c.get(key(1), now); hit || len(c.entries)<<20 > maxCacheBytes {
		t.Errorf("%d entries of 1 MiB are kept", len(c.entries))
	}
}

func TestASmallModelsPageIsNotALargeOnes(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool, readTool)
	f.shell("seq 1000 > f")
	page, _ := f.Call(t.Context(), &call.Invocation{Caller: call.Caller{Policy: policy, Session: "a"}, Tool: "read", Arguments: []byte(`{"path":"f"}`), MaxTokens: 500}, call.NoEvents)
	wantCached(t, page, false, "Continue with offset")
	wantCached(t, f.call("read", `{"path":"f"}`), false, "1000\t1000")
}
