package files

import (
	"context"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

func everyArgument(path string) args {
	return args{"path": path, "content": "x", "old": "secret", "new": "x", "pattern": "secret"}
}

func TestNoToolLeavesTheWorkspace(t *testing.T) {
	a := newAgent(t, map[string]string{
		"../outside/file": "secret", "../work-2/file": "secret",
		"up": "-> ..", "link": "-> ../outside/file", "dangling": "-> ../outside/new", "sub/chain": "-> ../link",
	})
	a.put("absolute", "-> "+a.path("../outside"))
	for tool := range tools {
		for _, path := range []string{
			"..", "../outside/file", "../outside/absent", "sub/../../outside/file", a.path("../outside/file"), a.dir + "-2/file",
			a.dir + "/../outside/file", "up/outside/file", "link", "dangling", "sub/chain", "absolute/file", "absent/../up/outside/file",
		} {
			a.wantStatus(tool, everyArgument(path), call.InvalidArguments, "outside the workspace")
		}
	}
	a.wantText(catalog.Search, args{"pattern": "secret"}, "[No matches.]")
	a.wantText(catalog.List, args{"glob": "file"}, "[No path matches.]")
	a.wantFile("../outside/file", "secret")
	if _, err := os.Stat(a.path("../outside/new")); err == nil {
		t.Error("a file was made outside")
	}
}

func TestAFileHasManyNames(t *testing.T) {
	a := newAgent(t, map[string]string{"dir/file": "text", "link": "-> dir/file", "other/dir": "-> ../dir"})
	a.put("absolute", "-> "+a.path("dir/file"))
	for _, path := range []string{"./dir//file", a.path("dir/file"), "link", "absolute", "other/dir/file", "other/dir/../dir/file"} {
		a.wantText(catalog.Read, args{"path": path}, "1\ttext\n")
	}
}

func TestOddPathsGetClearAnswers(t *testing.T) {
	a := newAgent(t, map[string]string{"loop": "-> loop", "dir/Main.go": ""})
	a.must(syscall.Mkfifo(a.path("fifo"), 0o644))
	for _, tool := range []catalog.Builtin{catalog.Read, catalog.Write, catalog.Edit} {
		a.wantStatus(tool, everyArgument("fifo"), call.Failed, "named pipe")
		a.wantStatus(tool, everyArgument("dir"), call.Failed, "is a directory")
		a.wantStatus(tool, everyArgument("loop"), call.Failed, "symbolic links")
		a.wantStatus(tool, everyArgument("dir/Main.go/x"), call.Failed, "not a directory")
		a.wantStatus(tool, everyArgument("a\x00b"), call.InvalidArguments, "NUL")
		a.wantStatus(tool, everyArgument(strings.Repeat("a/", 3000)), call.InvalidArguments, "4096")
	}
	a.wantStatus(catalog.Search, everyArgument("fifo"), call.Failed, "named pipe")
	a.wantStatus(catalog.Read, args{"path": "fifo/x"}, call.Failed, "not a directory")
	a.wantText(catalog.Search, everyArgument("."), "[No matches.]")
	a.wantStatus(catalog.Read, args{"path": "dir/main.py"}, call.Failed, "dir/main.py does not exist. Did you mean dir/Main.go?")
}

func TestCancellation(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "secret"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for tool := range tools {
		if r := a.workspace.Run(ctx, tool, a.encode(everyArgument("new")), a.reads, a.room); r.Status != call.Cancelled {
			t.Errorf("%s: got %+v", tool, r)
		}
	}
	// A line of 64 GiB, nearly all of it a hole in the file.
	a.put("endless", strings.Repeat("x", sniffSize))
	a.must(os.Truncate(a.path("endless"), 64<<30))
	for _, tool := range []catalog.Builtin{catalog.Read, catalog.Search} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if r := a.workspace.Run(ctx, tool, a.encode(everyArgument("endless")), a.reads, a.room); r.Status != call.Timeout {
			t.Errorf("%s: got %+v", tool, r)
		}
		cancel()
	}
}

func TestEveryAdvertisedParameterIsRead(t *testing.T) {
	kinds := map[string]reflect.Kind{}
	for field := range reflect.TypeFor[arguments]().Fields() {
		kinds[field.Tag.Get("json")] = field.Type.Kind()
	}
	want := map[string]reflect.Kind{"string": reflect.String, "integer": reflect.Float64, "boolean": reflect.Bool}
	for tool := range tools {
		root, err := schema.Load(tool.Tool().InputSchema)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range root.Get("properties").Fields() {
			if kinds[p.Key] != want[p.Value.Get("type").Str()] {
				t.Errorf("%s advertises %s, which is not read as that type", tool, p.Key)
			}
		}
	}
	a := newAgent(t, map[string]string{"file": "a\nb\n"})
	a.wantText(catalog.Read, args{"path": "file", "offset": json.Number("2.0"), "limit": json.Number("1e30")}, "2\tb\n")
}

func TestANameIsFoundAsItWouldBeTyped(t *testing.T) {
	for name, typed := range map[string]string{
		"Shot 9.41\u202fAM.txt": "Shot 9.41 AM.txt", "cafe\u0301/re\u0301sume\u0301": "café/résumé", "é": "e\u0301",
		"Ann’s": "Ann's", "caf\xe9": "caf\uFFFD", "two\nlines": "two␊lines",
	} {
		a := newAgent(t, map[string]string{name: "old\n"})
		a.wantText(catalog.Read, args{"path": typed}, "1\told\n")
		a.wantStatus(catalog.Search, args{"pattern": "old", "glob": typed}, call.OK, ":1:old")
		a.wantStatus(catalog.Write, args{"path": typed, "content": "new"}, call.OK, "Replaced")
		a.wantFile(name, "new")
	}
	a := newAgent(t, map[string]string{"a\u00a0b": "", "a\u202fb": "", "c d": "plain", "c\u00a0d": "", "e\u200bf": ""})
	a.wantStatus(catalog.Read, args{"path": "a b"}, call.Failed, "Did you mean a\u00a0b or a\u202fb?")
	a.wantStatus(catalog.Read, args{"path": "ef"}, call.Failed, "Did you mean e\u200bf?")
	a.wantText(catalog.Read, args{"path": "c d"}, "1\tplain\n")
}
