package files

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

func project(t *testing.T) agent {
	return newAgent(t, map[string]string{
		".gitignore":              "node_modules/\n*.log\n",
		".git/config":             "needle",
		"node_modules/x/index.js": "needle",
		"debug.log":               "needle",
		"data.bin":                "needle\x00",
		"main.go":                 "package main\n// Needle\n",
		"src/app.ts":              "1\n2\nneedle\n4\n5\n6\n7\nneedle\nneedle\n",
		"src/lib/util.js":         "needle",
	})
}

func TestList(t *testing.T) {
	a := project(t)
	a.wantText(catalog.List, nil, ".git/\n.gitignore\ndata.bin\ndebug.log\nmain.go\nnode_modules/\nsrc/\n")
	a.wantText(catalog.List, args{"depth": 2}, ".git/\n.gitignore\ndata.bin\ndebug.log\nmain.go\nnode_modules/\nsrc/\nsrc/app.ts\nsrc/lib/\n")
	a.wantText(catalog.List, args{"glob": "*.{js,ts}"}, "src/app.ts\nsrc/lib/util.js\n")
	a.wantText(catalog.List, args{"glob": "{src/**,main.go}"}, "main.go\nsrc/app.ts\nsrc/lib/\nsrc/lib/util.js\n")
	a.wantText(catalog.List, args{"glob": "{main.go,src/**}"}, "main.go\nsrc/app.ts\nsrc/lib/\nsrc/lib/util.js\n")
	a.wantText(catalog.List, args{"path": "src", "glob": "lib/*"}, "src/lib/util.js\n")
	a.wantText(catalog.List, args{"path": "src", "glob": "src/**/*.ts"}, "src/app.ts\n")
	a.wantText(catalog.List, args{"path": "node_modules", "glob": "**/*.js"}, "node_modules/x/index.js\n")
	a.wantText(catalog.List, args{"glob": "./*.{go,ts}"}, "main.go\n")
	a.wantStatus(catalog.List, args{"glob": "[ab"}, call.InvalidArguments, "glob is not valid")
	a.wantText(catalog.List, args{"path": "main.go"}, "main.go (23 bytes)\n")
	a.wantStatus(catalog.List, args{"glob": "*.log"}, call.OK, "No path matches. What git ignores was skipped")
	a.wantStatus(catalog.List, args{"glob": "{a,b"}, call.InvalidArguments, "glob is not valid")
	a.wantStatus(catalog.List, args{"path": "absent"}, call.Failed, "does not exist")
	newAgent(t, nil).wantText(catalog.List, nil, "[The directory is empty.]")
	newAgent(t, map[string]string{"two\nlines": ""}).wantText(catalog.List, nil, "two␊lines\n")
}

func TestSearch(t *testing.T) {
	a := project(t)
	a.wantText(catalog.Search, args{"pattern": "needle"}, "src/app.ts:3:needle\nsrc/app.ts:8:needle\nsrc/app.ts:9:needle\nsrc/lib/util.js:1:needle\n")
	a.wantText(catalog.Search, args{"pattern": "NEEDLE", "ignoreCase": true, "filesOnly": true}, "main.go\nsrc/app.ts\nsrc/lib/util.js\n")
	a.wantText(catalog.Search, args{"pattern": "[Nn]e+dle", "glob": "*.go"}, "main.go:2:// Needle\n")
	a.wantText(catalog.Search, args{"pattern": "eedle", "glob": "!src"}, "main.go:2:// Needle\n")
	a.wantText(catalog.Search, args{"pattern": "needle", "path": "debug.log"}, "debug.log:1:needle\n")
	a.wantText(catalog.Search, args{"pattern": "needle", "path": "node_modules"}, "node_modules/x/index.js:1:needle\n")
	a.wantText(catalog.Search, args{"pattern": "needle", "path": "src/app.ts", "context": 1},
		strings.NewReplacer("@", "src/app.ts").Replace("@-2-2\n@:3:needle\n@-4-4\n--\n@-7-7\n@:8:needle\n@:9:needle\n"))
	a.wantStatus(catalog.Search, args{"pattern": "needle", "path": "data.bin"}, call.Failed, "binary")
	a.wantStatus(catalog.Search, args{"pattern": "f("}, call.InvalidArguments, "missing closing )")
}

func TestLinesKeepTheirNumbersAcrossBuffers(t *testing.T) {
	const line = "fifteen letters\n"
	for _, end := range []string{"\n", "\r\n"} {
		for _, gap := range []int{readSize/len(line) - 1, readSize / len(line), 3 * readSize / len(line)} {
			filler := strings.Repeat(line, gap)
			a := newAgent(t, map[string]string{"f": strings.ReplaceAll(filler+"a longer line's Needle\n"+filler+"Needle", "\n", end)})
			for _, pattern := range []string{"Needle$", "(?i)needle", "absent|Needle"} {
				a.wantText(catalog.Search, args{"pattern": pattern}, fmt.Sprintf("f:%d:a longer line's Needle\nf:%d:Needle\n", gap+1, 2*gap+2))
			}
			a.wantText(catalog.Read, args{"path": "f", "offset": -1}, fmt.Sprintf("%d\tNeedle\n", 2*gap+2))
		}
	}
}

func TestCommonMistakesGetAHint(t *testing.T) {
	a := project(t)
	a.wantText(catalog.Search, args{"pattern": "eedle", "glob": a.path("*.go")}, "main.go:2:// Needle\n")
	a.wantText(catalog.List, args{"glob": a.path("src/**/*.js")}, "src/lib/util.js\n")
	a.wantStatus(catalog.Search, args{"pattern": "needle", "glob": "*.js,*.ts"}, call.OK, "No file matches glob, so nothing was searched.")
	a.wantStatus(catalog.Search, args{"pattern": `needle\|pin`}, call.OK, "write | between alternatives")
	a.wantStatus(catalog.Search, args{"pattern": `2\nneedle`}, call.OK, "cannot span lines")
	a.wantText(catalog.Search, args{"pattern": `\\needle`, "path": "src"}, "[No matches.]")
	a.wantStatus(catalog.Search, args{"pattern": "needle", "path": "src/*.ts"}, call.Failed, "use glob")
	a.wantStatus(catalog.Write, args{"path": "~/notes", "content": ""}, call.InvalidArguments, "outside the workspace")
}

func TestSearchAndListSayWhenTheyStop(t *testing.T) {
	a := newAgent(t, map[string]string{
		"wide":                                 strings.Repeat("x", 100_000) + "needle" + strings.Repeat("x", 2<<20),
		strings.Repeat("d/", maxDepth+1) + "f": "deep",
	})
	a.wantStatus(catalog.Search, args{"pattern": "needle"}, call.OK, "wide:1:[99925 bytes ...]xxx")
	a.wantStatus(catalog.Search, args{"pattern": "absent"}, call.OK, "Only the first 1 MiB of a longer line was searched, as in wide.")
	a.wantStatus(catalog.Search, args{"pattern": "deep"}, call.OK, "1 path could not be read whole.")
	for i := range maxListed + 1 {
		a.put(fmt.Sprintf("many/%04d", i), "text")
	}
	a.wantStatus(catalog.List, args{"path": "many"}, call.OK, "many/0999\n[Stopped after 1000 paths.")
	a.wantStatus(catalog.Search, args{"pattern": "text", "path": "many"}, call.OK, "many/0099:1:text\n[Stopped at the limit of 100,")
	a.wantText(catalog.Search, args{"pattern": "text", "path": "many", "glob": "0000", "limit": 1}, "many/0000:1:text\n")
	a.room.Bytes = 40
	a.wantStatus(catalog.Search, args{"pattern": "text", "path": "many"}, call.OK, "many/0001:1:text\n[Stopped after 2,")
}

func TestIgnoresAgreeWithGit(t *testing.T) {
	files := map[string]string{
		".gitignore":     "# comment\r\n*.o\r\n!keep.o\n/top\nbuild/\ndoc/*.txt\n**/gen/**\na/**/z\n[Tt]emp?\n[!a]x\n\\#hash\n{a,b}\ntrail  \né*\n",
		"a/.gitignore":   "!*.o\n/local\n",
		"d/.gitignore":   strings.Join([]string{`a[[:digit:]]`, `b[!]x]`, `c[\]\d]`, `d[!x-]`, `e[!-x]`, `f[]-a]`, `space\ `, `./dot`}, "\n"),
		"pkg/.gitignore": "*\n!*/\n!*.c\n", "only/.gitignore": "*\n!*.c\n",
	}
	for name := range strings.FieldsSeq(`x.o keep.o a/x.o b/x.o top b/top build/f b/build/f c/build doc/a.txt doc/sub/a.txt b/doc/a.txt
		gen/f b/gen/c/f a/z a/b/c/z b/z Temp1 temp temp12 ax bx #hash {a,b} c/a trail a/local a/b/local local été
		d/a1 d/a: d/b] d/bc d/c] d/cd d/c1 d/d- d/dy d/e- d/eA d/f^ d/fb d/space d/dot
		pkg/a.c pkg/a.txt pkg/sub/b.c pkg/sub/b.txt only/a.c only/a.txt only/sub/b.c`) {
		files[name] = "x"
	}
	a := newAgent(t, files)
	a.put("d/space ", "x")
	git := exec.Command("sh", "-c", "git init -q . && git ls-files -z --others --exclude-per-directory=.gitignore")
	git.Dir, git.Env = a.dir, []string{"PATH=/usr/bin:/usr/local/bin:/bin"}
	output, err := git.Output()
	if err != nil {
		t.Skipf("needs git: %v", err)
	}
	for _, dir := range []string{".", "a", "b", "pkg", "pkg/sub", "only"} {
		want := slices.DeleteFunc(strings.Split(string(output), "\x00"), func(name string) bool {
			return name == "" || dir != "." && !strings.HasPrefix(name, dir+"/")
		})
		found := a.call(catalog.Search, args{"pattern": ".", "path": dir, "filesOnly": true}).Content[0].Head
		got := strings.Split(strings.TrimSuffix(found, "\n"), "\n")
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("in %s, found %q, and git %q", dir, got, want)
		}
	}
}

func TestADirectoryThatIgnoresItselfCanBeNamed(t *testing.T) {
	a := newAgent(t, map[string]string{
		".venv/.gitignore": "*\n", ".venv/lib/site.py": "needle",
		"logs/.gitignore": "*\n!.gitignore\n", "logs/today": "needle",
		"app/.gitignore": "*.log\n", "app/debug.log": "needle",
	})
	a.wantStatus(catalog.Search, args{"pattern": "needle"}, call.OK, "name it as the path")
	a.wantText(catalog.Search, args{"pattern": "needle", "path": ".venv"}, ".venv/lib/site.py:1:needle\n")
	a.wantText(catalog.List, args{"path": "logs", "glob": "to*"}, "logs/today\n")
	a.wantStatus(catalog.Search, args{"pattern": "needle", "path": "app"}, call.OK, "No matches.")
}

func FuzzGlob(f *testing.F) {
	f.Add("a*.?o", "abc.go")
	f.Add(`[a-c]\*{x,y}/**/é`, "b*x/é")
	simple := regexp.MustCompile(`^[a-zé.*?]*$`)
	f.Fuzz(func(t *testing.T, pattern, name string) {
		g, err := parseGlob(pattern, true)
		if err != nil {
			return
		}
		if simple.MatchString(pattern) && simple.MatchString(name) && name != "" {
			if want, _ := path.Match(pattern, name); g.matches(name) != want {
				t.Errorf("%q matches %q: %t", pattern, name, !want)
			}
		}
		if (!g.byName || !strings.Contains(name, "/")) && name != "" && g.expression.MatchString(name) && !g.matches(name) {
			t.Errorf("the literal text of %q loses %q", pattern, name)
		}
	})
}

func TestAGlobFindsNamesWithBracketsAndBraces(t *testing.T) {
	for _, name := range []string{"app/[id]/page.tsx", "[user-id].tsx", "[[...slug]]/a", "{{project}}/a", "(group)/a"} {
		newAgent(t, map[string]string{name: "", "app/other/page.tsx": ""}).wantText(catalog.List, args{"glob": name}, name+"\n")
	}
	a := newAgent(t, map[string]string{"app/[id]/page.tsx": "x", "v1.ts": "x"})
	a.wantText(catalog.Search, args{"pattern": "x", "glob": "**/[id]/*.{ts,tsx}"}, "app/[id]/page.tsx:1:x\n")
	a.wantText(catalog.List, args{"glob": "v[0-9].{ts}"}, "v1.ts\n")
}

func TestAllOfALargeDirectoryIsSeen(t *testing.T) {
	// Batches are smallest far down, where a few thousand files fill several.
	dir := strings.Repeat("d/", 30)
	a := newAgent(t, map[string]string{"text": "needle", dir + "empty": ""})
	const files = 3 * minBatch
	for i := range files {
		a.must(os.Link(a.path("text"), a.path(fmt.Sprint(dir, i))))
	}
	a.room.Bytes = 1 << 20
	r := a.call(catalog.Search, args{"pattern": "needle", "path": "d", "limit": 2 * files})
	if found := strings.Count(call.Joined(r.Content, call.Text).Head, "\n"); found != files || len(r.Notes) > 0 {
		t.Errorf("found %d of %d: %q", found, files, r.Notes)
	}
}

func TestCostlyInputsAreRefusedOrSkipped(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "needle", ".gitignore": "*\n" + strings.Repeat("#\n", maxIgnoreBytes) + "!file\n"})
	for _, pattern := range []string{"(" + strings.Repeat(".", 3000) + "){1000}", strings.Repeat("a{1000}", 20), strings.Repeat("(.?)", 1000)} {
		a.wantStatus(catalog.Search, args{"pattern": pattern}, call.InvalidArguments, "too complex")
	}
	a.wantText(catalog.Search, args{"pattern": "^.{0,1000}needle"}, "file:1:needle\n[1 path could not be read whole.]")
	a.wantStatus(catalog.Write, args{"path": strings.Repeat("a/", 1000) + "f"}, call.Failed, "too long")
}

func TestALargeFileIsSearchedInParts(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(maxCores))
	filler := func(size int) string { return strings.Repeat("-\n", size/2) + strings.Repeat("\n", size%2) }
	a := newAgent(t, nil)
	// The first match ends before the end of a part, lies across it, or starts a part with what looks like a byte order mark.
	for _, early := range []int{len("\uFEFFneedle\n"), 4, 0} {
		first := filler(partSize - early)
		// The long line has a whole part within it.
		a.put("f", first+"\uFEFFneedle\n"+strings.Repeat("x", 2*partSize)+"needle\n\uFEFFneedle")
		line := strings.Count(first, "\n") + 1
		a.wantText(catalog.Search, args{"pattern": "^.needle"}, fmt.Sprintf(
			"f:%d:\uFEFFneedle\nf:%d:\uFEFFneedle\n[Only the first 1 MiB of a longer line was searched, as in f.]", line, line+2))
	}
	a.wantStatus(catalog.Search, args{"pattern": "needle", "path": "f", "limit": 1}, call.OK, "Stopped at the limit of 1,")
}

func TestAnExcerptDoesNotStartInsideTheFirstCharacter(t *testing.T) {
	line := "é" + strings.Repeat("-", searchWidth/4-1) + "needle"
	a := newAgent(t, map[string]string{"f": line + strings.Repeat("-", searchWidth)})
	a.wantStatus(catalog.Search, args{"pattern": "needle"}, call.OK, "f:1:"+line)
}
