package files

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/files/grep/greptest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// generatedTree has files of every kind that Search treats in its own way.
func generatedTree(t *testing.T, seed uint64) agent {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	lines := func(count, words int) string {
		var text strings.Builder
		for range count {
			for range random.IntN(words) {
				text.WriteString(pick(greptest.Words...))
			}
			text.WriteByte('\n')
		}
		return text.String()
	}
	files := map[string]string{"link": "-> src", ".git/config": lines(9, 9)}
	for i := range 80 {
		dir := ""
		for range random.IntN(4) {
			dir += pick("src/", "src-2/", "build/", ".hidden/", "été/")
		}
		text := lines(random.IntN(12), 8)
		switch i % 10 {
		case 0:
			files[dir+ignoreFile] = strings.Join([]string{pick("*.log", "/build", "src/*.go"), pick("!a*", "build/", "**/src/b*"), pick("?1*", "[ab]2*", "# é")}, "\n")
		case 1:
			text = strings.ReplaceAll(text, "\n", "\r\n")
		case 2:
			text = "\x00" + text
		case 3:
			text = strings.TrimSuffix(text, "\n")
		case 4:
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a" + text)
		case 5:
			text += lines(2, 400) + text
		}
		// A few have lines, and one line, that lie across the end of a read.
		if i%40 == 6 {
			text = strings.Repeat(strings.Repeat("-", 999)+"\n", readSize/1000) + lines(60, 12) + strings.Repeat("-", 2*readSize) + lines(5, 8)
		}
		files[fmt.Sprint(dir, pick("a", "b", ".c", "src."), i, pick(".go", ".log", ".ts"))] = text
	}
	a := newAgent(t, files)
	a.room.Bytes = 16 << 20
	return a
}

// ripgrep returns the lines that rg prints, when it is told to choose files as Search does.
func (a agent) ripgrep(t rapid.TB, flags ...string) []string {
	rg := exec.Command("rg", append([]string{
		"--no-config", "--sort=path", "--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-parent", "--no-ignore-global", "--no-ignore-exclude",
	}, flags...)...)
	rg.Dir = a.dir
	output, err := rg.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() != 1 { // 1 is for no match.
		t.Fatalf("%v: %s", rg, exit.Stderr)
	}
	return splitLines(string(output))
}

func splitLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

var cutExcerpt = regexp.MustCompile(`^(.+?\.\w+[:-]\d+[:-])(?:\[(\d+) bytes \.\.\.])?(.*?)(?:\[\.\.\. (\d+) more bytes])?$`)

// isExcerpt reports whether Search's line is ripgrep's, or the part of it that it claims to be.
func isExcerpt(got, want string) bool {
	if got == want {
		return true
	}
	parts := cutExcerpt.FindStringSubmatch(got)
	if parts == nil {
		return false
	}
	text, samePlace := strings.CutPrefix(want, parts[1])
	before, _ := strconv.Atoi(parts[2])
	after, _ := strconv.Atoi(parts[4])
	return samePlace && before+len(parts[3])+after == len(text) && text[before:len(text)-after] == parts[3] && utf8.ValidString(parts[3])
}

func TestSearchAndListAgreeWithRipgrep(t *testing.T) {
	if _, err := exec.LookPath("rg"); err != nil {
		t.Skip("needs ripgrep")
	}
	trees := []agent{generatedTree(t, 1), generatedTree(t, 2), generatedTree(t, 3)}
	testkit.CheckTimes(t, 60, func(t *rapid.T) {
		a := trees[rapid.IntRange(0, len(trees)-1).Draw(t, "tree")]
		pattern, context := greptest.Pattern().Draw(t, "pattern"), rapid.SampledFrom([]int{0, 0, 1, 3}).Draw(t, "context")
		ignoreCase, filesOnly := rapid.Bool().Draw(t, "ignoreCase"), rapid.IntRange(0, 3).Draw(t, "filesOnly") == 3
		flags := []string{"--crlf", "--line-number", "--context", strconv.Itoa(context), "--regexp", pattern}
		if ignoreCase {
			flags = append(flags, "--ignore-case")
		}
		if filesOnly {
			flags = append(flags, "--files-with-matches")
		}
		r := a.call(catalog.Search, args{"pattern": pattern, "ignoreCase": ignoreCase, "filesOnly": filesOnly, "context": context, "limit": 1e9})
		got, want := splitLines(r.Content[0].Head), a.ripgrep(t, flags...)
		for i := range min(len(got), len(want)) {
			if !isExcerpt(got[i], want[i]) {
				t.Fatalf("line %d is %.400q, and ripgrep's %.400q", i, got[i], want[i])
			}
		}
		if r.Status != call.OK || len(got) != len(want) {
			t.Fatalf("%s %q with %d lines, and ripgrep has %d", r.Status, r.Notes, len(got), len(want))
		}
	})
	for _, a := range trees {
		for _, glob := range []string{"*.go", "*.{log,ts}", "a?[0-4].*"} {
			// Unlike a glob, a file type does not override what is ignored.
			got, want := splitLines(a.call(catalog.List, args{"glob": glob}).Content[0].Head), a.ripgrep(t, "--files", "--type-add=x:"+glob, "--type=x")
			if !slices.Equal(got, want) {
				t.Errorf("%s: listed %q, and ripgrep %q", glob, got, want)
			}
		}
	}
}

func TestAReplyIsTheSameOnAnyNumberOfCores(t *testing.T) {
	a := generatedTree(t, 1)
	a.put("src/many", strings.Repeat("needle\n", 2*maxAhead))
	a.put("src-2/"+strings.Repeat("d/", maxDepth)+"too-deep", "")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, limit := range []int{1, 7, 40, maxAhead, 1e9} {
		for tool, arguments := range map[catalog.Builtin]args{
			catalog.Search: {"pattern": "needle", "context": 1, "limit": limit}, catalog.List: {"depth": limit},
		} {
			runtime.GOMAXPROCS(1)
			want, _ := a.call(tool, arguments).Text(0)
			runtime.GOMAXPROCS(maxCores)
			a.wantText(tool, arguments, want)
		}
	}
	if n := working.Load(); n != 0 {
		t.Errorf("%d branches still count as working", n)
	}
}
