package files

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestWriteKeepsWhatReadHides(t *testing.T) {
	for _, c := range []struct{ old, content, want string }{
		{"\uFEFFa\r\nb\r\n", "a\nB\nc\n", "\uFEFFa\r\nB\r\nc\r\n"},
		{"\uFEFFa\n", "\uFEFFb\n", "\uFEFFb\n"},
		{"\xff\xfea\x00\r\x00\n\x00", "é\n", "\xff\xfe\xe9\x00\r\x00\n\x00"},
		{"a\r\nb\nc\r\nd\n", "new\na\nB\nc\nd\n", "new\r\na\r\nB\nc\r\nd\n"},
		{"a\n\r\nb\n\nc\r\n", "A\n\nb\n\n\nc\n", "A\n\r\nb\n\n\r\nc\r\n"},
		{"a\nb", "A\nb\n", "A\nb"},
		{"a\nb", "a\nB\n", "a\nB\n"},
		{"a\n", "a\r\nb\n", "a\r\nb\n"},
		{"caf\xe9\r\n", "tea\n", "tea\r\n"},
		{"\x1b[0m\n", "\x1b[1m\n", "\x1b[1m\n"},
		{"␛ \uFFFD\n", "␛ \uFFFD!\n", "␛ \uFFFD!\n"},
		{"\xff\xfe\x00\x00\r\n", "é\n", "é\n"},
	} {
		a := newAgent(t, map[string]string{"file": c.old})
		a.call(catalog.Read, args{"path": "file"})
		a.wantStatus(catalog.Write, args{"path": "file", "content": c.content}, call.OK, "Replaced")
		a.wantFile("file", c.want)
	}
}

func TestAChangeThatWouldDamageAFileIsRefused(t *testing.T) {
	for _, c := range []struct{ old, added, want string }{
		{"x caf\xe9\n", "caf\uFFFD", "not UTF-8"},
		{"x caf\xe9\n", "café", "not UTF-8"},
		{"x \x1b[0m\n", "␛[0m", "control character"},
		{"x\ry\r", "x␍y", "control character"},
		{"x \u0085\n", "\uFFFD", "control character"},
		{"x" + strings.Repeat("y", 3000), "yy[... 1001 more bytes]", "long line was cut"},
		{"\xff\xfex\x00\x00\xd8y\x00", "y", "damaged UTF-16"},
	} {
		a := newAgent(t, map[string]string{"file": c.old})
		a.read("file")
		a.wantStatus(catalog.Write, args{"path": "file", "content": c.added}, call.Failed, c.want)
		a.wantStatus(catalog.Edit, args{"path": "file", "old": "x", "new": c.added}, call.Failed, c.want)
		a.wantFile("file", c.old)
	}
	a := newAgent(t, map[string]string{"shift-jis": "\x95\\\n"})
	a.wantStatus(catalog.Edit, args{"path": "shift-jis", "old": `\`, "new": "/"}, call.Failed, "inside a character")
}

func TestWritingBackWhatWasReadChangesNothing(t *testing.T) {
	a := newAgent(t, nil)
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "é", "\n", "\n", "\r\n", "\r\n", "\r", "\x1b", "\xe9"}))
	encodings := rapid.SampledFrom([]encoding.Encoding{
		encoding.Nop, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	})
	numbers := regexp.MustCompile(`(?m)^\d+\t`)
	testkit.Check(t, func(t *rapid.T) {
		saved, _ := encodings.Draw(t, "encoding").NewEncoder().String("a" + strings.Join(pieces.Draw(t, "text"), ""))
		a.put("file", saved)
		seen := numbers.ReplaceAllString(a.call(catalog.Read, args{"path": "file"}).Content[0].Head, "")
		r := a.call(catalog.Write, args{"path": "file", "content": seen})
		if got, _ := os.ReadFile(a.path("file")); string(got) != saved || r.Status != call.OK && !strings.ContainsFunc(string([]rune(seen)), isPlaceholder) {
			t.Fatalf("%q became %q: %+v", saved, got, r)
		}
	})
}

func TestChangesKeepExtendedAttributes(t *testing.T) {
	a := newAgent(t, map[string]string{"file": "old"})
	if err := unix.Setxattr(a.path("file"), "user.origin", []byte("here"), 0); err != nil {
		t.Skipf("needs extended attributes: %v", err)
	}
	a.wantStatus(catalog.Edit, args{"path": "file", "old": "old", "new": "new"}, call.OK, "")
	value := make([]byte, 4)
	if _, err := unix.Getxattr(a.path("file"), "user.origin", value); string(value) != "here" {
		t.Errorf("got %q, %v", value, err)
	}
}
