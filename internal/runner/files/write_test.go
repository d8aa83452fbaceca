package files

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestWriteCreatesAndReplaces(t *testing.T) {
	a := newAgent(t, nil)
	a.wantText(catalog.Write, args{"path": "a/b/file", "content": "one\ntwo"}, "Created a/b/file (2 lines).\n")
	a.wantText(catalog.Write, args{"path": "a/b/file", "content": "three\n"}, "Replaced a/b/file (1 line).\n")
	a.wantFile("a/b/file", "three\n")
	a.wantText(catalog.List, args{"path": "a/b"}, "a/b/file\n")
	a.wantStatus(catalog.Write, args{"path": "dir/", "content": ""}, call.InvalidArguments, "slash")
}

func TestOnlyWhatWasReadCanBeOverwritten(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "old"})
	change := args{"path": "file", "content": "new"}
	a.wantStatus(catalog.Write, change, call.Failed, "you have not read it")
	a.read("./file")
	stranger := a
	stranger.reads = &Reads{}
	stranger.wantStatus(catalog.Write, change, call.Failed, "you have not read it")

	// The same size and time of modification, as from cp -p.
	info, err := os.Stat(a.path("file"))
	a.must(err)
	a.put("copy", "OLD")
	a.must(os.Chtimes(a.path("copy"), info.ModTime(), info.ModTime()))
	a.must(os.Rename(a.path("copy"), a.path("file")))
	a.wantStatus(catalog.Write, change, call.Failed, "has changed since you read it")
	a.wantFile("file", "OLD")

	a.put("file", "old")
	stamp, _ := a.workspace.Stamp(a.encode(change))
	stranger.reads.Note(stamp)
	stranger.wantStatus(catalog.Write, change, call.OK, "Replaced")
	a.wantFile("file", "new")
	if now, ok := a.workspace.Stamp(a.encode(change)); !ok || now == stamp {
		t.Error("the stamp did not change")
	}
}

func TestAnEditNeedsNoReadAndDoesNotCountAsOne(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "a b c"})
	overwrite := args{"path": "file", "content": "new"}
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "a", "new": "A"}, call.OK, "A b c")
	a.wantStatus(catalog.Write, overwrite, call.Failed, "you have not read it")

	a.read("file")
	a.put("file", "A b c formatted")
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "b", "new": "B"}, call.OK, "A B c formatted")
	a.wantStatus(catalog.Write, overwrite, call.Failed, "has changed since you read it")

	a.read("file")
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "c", "new": "C"}, call.OK, "A B C")
	a.wantStatus(catalog.Write, overwrite, call.OK, "Replaced")
}

func TestAChangeIsRefusedIfACommandMadeOneMeanwhile(t *testing.T) {
	a := newAgent(t, nil)
	j := &job{Workspace: a.workspace, ctx: t.Context(), path: "file"}
	for _, text := range []string{"created", "a command's"} {
		if _, err := j.rewrite(func(original) (content, error) {
			a.put("file", text)
			return content{text: "new"}, nil
		}); err == nil {
			t.Error("the other change was overwritten")
		}
	}
	a.wantFile("file", "a command's")
	a.wantText(catalog.List, nil, "file\n")
}

func TestChangesKeepModeAndLinks(t *testing.T) {
	a := newAgent(t, map[string]string{"script": "old", "link": "-> script", "locked": "old"})
	a.must(os.Chmod(a.path("script"), 0o750))
	a.must(os.Chmod(a.path("locked"), 0o444))
	a.read("script")
	a.wantStatus(catalog.Edit, args{"path": "link", "old": "old", "new": "newer"}, call.OK, "in script")
	a.wantStatus(catalog.Write, args{"path": "link", "content": "newest"}, call.OK, "Replaced script")
	a.wantFile("script", "newest")
	if info, err := os.Stat(a.path("script")); err != nil || info.Mode() != 0o750 {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
	a.read("locked")
	a.wantStatus(catalog.Write, args{"path": "locked", "content": "new"}, call.Failed, "read-only")
	a.wantText(catalog.List, nil, "link -> script\nlocked\nscript\n")
}

func TestWritesAreAtomic(t *testing.T) {
	a := newAgent(t, nil)
	write := func(letter string) {
		a.wantStatus(catalog.Write, args{"path": "file", "content": strings.Repeat(letter, 200_000)}, call.OK, "")
	}
	write("a")
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 10 {
			write("b")
			write("a")
		}
	}()
	for whole := true; whole; {
		data, err := os.ReadFile(a.path("file"))
		if whole = err == nil && len(data) == 200_000 && data[0] == data[len(data)-1]; !whole {
			t.Errorf("read %d bytes, %v", len(data), err)
		}
		select {
		case <-done:
			return
		default:
		}
	}
	<-done
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "0 1 2 3 4 5 6 7"})
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			a.wantStatus(catalog.Edit, args{"path": "file", "old": fmt.Sprint(i), "new": "x"}, call.OK, "")
		})
	}
	wg.Wait()
	a.wantFile("file", "x x x x x x x x")
}

func TestReadsAreBounded(t *testing.T) {
	var reads Reads
	for i := range 5 * rememberedFiles {
		reads.Note(Stamp{path: fmt.Sprint(i)})
	}
	if held := len(reads.recent) + len(reads.older); held < rememberedFiles || held > 2*rememberedFiles {
		t.Errorf("holds %d", held)
	}
}

func TestEdit(t *testing.T) {
	for _, c := range []struct {
		text, old, new string
		all            bool
		want           string
	}{
		{"a b c", "b", "$1 \\n", false, "a $1 \\n c"},
		{"a\nb\nc\n", "b\n", "", false, "a\nc\n"},
		{"a a\na", "a", "aa", true, "aa aa\naa"},
		{"a\r\nb\r\nc\r\n", "a\nb", "1\n2\n3", false, "1\r\n2\r\n3\r\nc\r\n"},
		{"a\r\nb", "b", "1\n2", false, "a\r\n1\r\n2"},
		{"a\nb\n", "a\r\nb", "1\r\n2", false, "1\n2\n"},
		{"x\r\nx\nx\r\n", "x", "1\n2", true, "1\r\n2\r\n1\n2\n1\r\n2\r\n"},
		{"a\r\nb\nc\r\n", "\r\n", "\n", true, "a\nb\nc\n"},
		{"a\r\nb\n", "\n", "\r\n", true, "a\r\nb\r\n"},
		{"\xfe\xff\x00a\x00\r\x00\n", "a", "é\n", false, "\xfe\xff\x00\xe9\x00\r\x00\n\x00\r\x00\n"},
		{"\uFEFFa caf\xe9\n", "a c", "b c", false, "\uFEFFb caf\xe9\n"},
	} {
		a := newAgent(t, map[string]string{"file": c.text})
		a.wantStatus(catalog.Edit, args{"path": "file", "old": c.old, "new": c.new, "all": c.all}, call.OK, "Replaced")
		a.wantFile("file", c.want)
	}
}

func TestEditShowsItsWork(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "a\nb\nc\nd\ne\nf\ng\n"})
	a.wantText(catalog.Edit, args{"path": "file", "old": "d", "new": "D\nD"}, "Replaced 1 occurrence in file:\n2\tb\n3\tc\n4\tD\n5\tD\n6\te\n7\tf\n")
}

func TestEditRefusals(t *testing.T) {
	const text = "func f() {\n\treturn x\n}\nx = aaa\n"
	a := newAgent(t, map[string]string{"file": text})
	for old, want := range map[string]string{
		"absent":          "old was not found. Read the file",
		"x":               "more than once, on lines 2, 4.",
		"aa":              "more than once, on lines 4, 4.",
		"    return x\n}": "line 2 differs only in white space",
		"2\t\treturn x":   "Leave out the line numbers",
		"caf\uFFFD":       "\uFFFD only stands for a byte",
		"␛[0m":            "␛ only stands for a byte",
	} {
		a.wantStatus(catalog.Edit, args{"path": "file", "old": old, "new": "y"}, call.Failed, want)
	}
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "", "new": "y"}, call.InvalidArguments, "old is empty")
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "f()", "new": "f()"}, call.InvalidArguments, "the same")
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "a", "new": strings.Repeat("y", 3<<20), "all": true}, call.Failed, "at most 8 MiB")
	a.wantFile("file", text)
}

func TestAnEditIsTheSameWhateverTheLineEnds(t *testing.T) {
	words := rapid.StringOf(rapid.SampledFrom([]rune("ab\n")))
	testkit.Check(t, func(t *rapid.T) {
		old, replacement := words.Draw(t, "old")+"a", words.Draw(t, "new")
		text := "first\n" + words.Draw(t, "before") + old + words.Draw(t, "after")
		for _, end := range []string{"\n", "\r\n"} {
			want := strings.ReplaceAll(strings.ReplaceAll(text, old, replacement), "\n", end)
			if got, err := substitute(strings.ReplaceAll(text, "\n", end), old, replacement, true); got.text != want {
				t.Fatalf("got %q, %v, want %q", got.text, err, want)
			}
		}
	})
}
