package gateway

import (
	"io"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
)

type callLog struct {
	mu  sync.Mutex
	out io.Writer
}

func (l *callLog) write(line call.LogLine) {
	if l.out == nil {
		return
	}
	text, _ := call.JSONLine(line) // Strings and numbers always encode.
	l.mu.Lock()
	defer l.mu.Unlock()
	// A log that cannot be written must not fail a call that has already run.
	_, _ = l.out.Write(text)
}

func clip(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}
