package files

import (
	"errors"
	"fmt"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Room is how large a reply may be. Zero Tokens means any number.
type Room struct {
	Bytes, Tokens int
}

// reply is a call's text, which grows by whole lines, its notes and its images.
type reply struct {
	text   []byte
	tokens int
	room   Room
	notes  []string
	images []call.Block
}

// noteTokens is reserved for the notes of the tool, the runner and the gateway.
const noteTokens = 128

// errFull ends a tool's work once its reply can take no more.
var errFull = errors.New("the reply is full")

func (r *reply) printf(format string, args ...any) error {
	text := append(fmt.Appendf(r.text, format, args...), '\n')
	tokens := r.tokens + call.EstimateTokens(string(text[len(r.text):]))
	// The first line is always kept, since the gateway can cut it, and otherwise it would never be shown.
	tooCostly := r.room.Tokens > 0 && len(r.text) > 0 && tokens > r.room.Tokens-min(noteTokens, r.room.Tokens/2)
	if tooCostly || len(text) > r.room.Bytes {
		return errFull
	}
	r.text, r.tokens = text, tokens
	return nil
}

func (r *reply) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// count returns "1 line" or "2 lines".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
