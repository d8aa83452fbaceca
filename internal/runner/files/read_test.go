package files

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestReadRanges(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "one\ntwo\n\nfour", "empty": ""})
	a.wantText(catalog.Read, args{"path": "file"}, "1\tone\n2\ttwo\n3\t\n4\tfour\n")
	a.wantText(catalog.Read, args{"path": "file", "offset": 2, "limit": 2}, "2\ttwo\n3\t\n[Showing lines 2-3 of 4. Continue with offset 4.]")
	a.wantText(catalog.Read, args{"path": "file", "offset": 4, "limit": 1}, "4\tfour\n")
	a.wantText(catalog.Read, args{"path": "file", "offset": -2}, "3\t\n4\tfour\n")
	a.wantStatus(catalog.Read, args{"path": "file", "offset": -99}, call.OK, "1\tone\n")
	a.wantStatus(catalog.Read, args{"path": "file", "offset": 5}, call.InvalidArguments, "has 4 lines")
	a.wantText(catalog.Read, args{"path": "empty"}, "[The file is empty.]")
}

func TestHowAFileWasSavedDoesNotShow(t *testing.T) {
	a := newAgent(t, map[string]string{
		"crlf": "é\r\nb\r\n", "bom": "\uFEFFé\nb", "utf16": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00",
	})
	for _, name := range []string{"crlf", "bom", "utf16"} {
		a.wantText(catalog.Read, args{"path": name}, "1\té\n2\tb\n")
		a.wantText(catalog.Search, args{"path": name, "pattern": "^é$"}, name+":1:é\n")
	}
}

func TestReadHidesNothing(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "rm x\rls \x1b[2K caf\xe9 a\x7fb\u0085c£\n"})
	a.wantText(catalog.Read, args{"path": "file"}, "1\trm x␍ls ␛[2K caf\uFFFD a␡b\uFFFDc£\n[The file is not UTF-8. Bytes that cannot be shown appear as \uFFFD.]")
}

func TestReadOfABinaryFile(t *testing.T) {
	a := newAgent(t, map[string]string{"logo": "\x89PNG\r\n\x1a\n\x00\x00"})
	a.wantStatus(catalog.Read, args{"path": "logo"}, call.Failed, "logo is a binary file (image/png, 10 bytes)")
}

func TestReadIsBounded(t *testing.T) {
	a := newAgent(t, map[string]string{
		"many":     strings.Repeat("line\n", 5000),
		"wide":     "a" + strings.Repeat("é", 2<<20) + "\nnext\n",
		"controls": strings.Repeat("\x01", 100_000),
	})
	a.wantStatus(catalog.Read, args{"path": "many"}, call.OK, "2000\tline\n[Showing lines 1-2000 of 5000. Continue with offset 2001.]")
	a.wantStatus(catalog.Read, args{"path": "wide"}, call.OK, "é[... 4192306 more bytes]\n2\tnext\n[Long lines were cut.")
	a.wantStatus(catalog.Read, args{"path": "wide", "limit": 1}, call.OK, strings.Repeat("é", 30_000))
	a.wantStatus(catalog.Read, args{"path": "controls", "limit": 1}, call.OK, "␁[... ")
	a.room.Bytes = 100
	a.wantStatus(catalog.Read, args{"path": "many", "offset": 10}, call.OK, "21\tline\n[Showing lines 10-21 of 5000. Continue with offset 22.]")
}

func TestFollowingTheOffsetsShowsASmallModelEveryLine(t *testing.T) {
	var content, want, got strings.Builder
	for i := 1; i <= 500; i++ {
		fmt.Fprintf(&content, "x%d := f(%q)\n", i, strings.Repeat("é", i%40))
		fmt.Fprintf(&want, "%d\tx%[1]d := f(%q)\n", i, strings.Repeat("é", i%40))
	}
	a := newAgent(t, map[string]string{"file": content.String(), "wide": strings.Repeat("1", 1500) + "\nnext\n"})
	a.room.Tokens = 1024
	for offset, more := 1, true; more; {
		text, _ := a.call(catalog.Read, args{"path": "file", "offset": offset}).Text(a.room.Tokens)
		lines, note, _ := strings.Cut(text, "[Showing")
		got.WriteString(lines)
		_, note, more = strings.Cut(note, "Continue with offset ")
		offset, _ = strconv.Atoi(strings.TrimSuffix(note, ".]"))
	}
	if got.String() != want.String() {
		t.Errorf("saw %d bytes of %d", got.Len(), want.Len())
	}
	a.wantStatus(catalog.Read, args{"path": "wide"}, call.OK, "111\n[Showing lines 1-1 of 2.")
	if text, cut := a.call(catalog.Search, args{"pattern": "x"}).Text(a.room.Tokens); cut || !strings.Contains(text, "[Stopped after") {
		t.Errorf("a search gave %q", text)
	}
}

func TestAnyRangeOfALargeFileIsRead(t *testing.T) {
	a := newAgent(t, nil)
	encodings := rapid.SampledFrom([]encoding.Encoding{encoding.Nop, encoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.BigEndian, unicode.UseBOM)})
	widths := rapid.SampledFrom([]int{0, 1, 9, readSize / 3, readSize - 5, readSize})
	testkit.CheckTimes(t, 50, func(t *rapid.T) {
		var lines []string
		for i, width := range rapid.SliceOfN(widths, 1, 20).Draw(t, "widths") {
			lines = append(lines, fmt.Sprintf("%03d", i+1)+strings.Repeat("-", width))
		}
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		saved, _ := encodings.Draw(t, "encoding").NewEncoder().String(strings.Join(lines, end) + end[:rapid.IntRange(0, len(end)).Draw(t, "last end")])
		a.put("file", saved)
		first := rapid.IntRange(1, len(lines)).Draw(t, "first")
		for _, offset := range []int{first, first - len(lines) - 1} {
			got := splitLines(a.call(catalog.Read, args{"path": "file", "offset": offset}).Content[0].Head)
			if len(got) != len(lines)-first+1 {
				t.Fatalf("offset %d gave %d lines of %d", offset, len(got), len(lines))
			}
			for i, line := range got {
				if !strings.HasPrefix(line, fmt.Sprintf("%d\t%03[1]d", first+i)) {
					t.Fatalf("offset %d gave %.20q for line %d", offset, line, first+i)
				}
			}
		}
	})
}
