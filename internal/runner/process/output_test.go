package process

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestStreamsAndTextAreCutAlike(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 200, -1).Draw(t, "text")
		limit := rapid.IntRange(1, 100).Draw(t, "limit")
		share := int64(rapid.IntRange(1, limit).Draw(t, "share"))
		stream := capture{limit: limit}
		for rest := []byte(text); len(rest) > 0; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			stream.write(rest[:n])
			rest = rest[n:]
			if held := len(stream.start) + len(stream.recent); held > 2*limit+1 {
				t.Fatalf("holds %d bytes", held)
			}
		}
		out := stream.output(share)
		kept := int64(len(out.Head) + len(out.Tail))
		switch {
		case out != Keep(text, share):
			t.Fatalf("the stream gives %+v, and the text %+v", out, Keep(text, share))
		case !strings.HasPrefix(text, out.Head) || !strings.HasSuffix(text, out.Tail) || kept+out.Omitted != int64(len(text)):
			t.Fatalf("%+v does not add up to the text", out)
		case kept > share || kept < min(share, int64(len(text)))-2*(utf8.UTFMax-1):
			t.Fatalf("keeps %d bytes", kept)
		case !utf8.ValidString(out.Head) || !utf8.ValidString(out.Tail):
			t.Fatalf("%+v is cut inside a character", out)
		}
	})
}
