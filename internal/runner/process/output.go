package process

import (
	"cmp"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Keep returns the head and tail of text, at most limit bytes in all, cut
// between characters. Zero means 64 KiB.
func Keep(text string, limit int64) call.Output {
	limit = cmp.Or(limit, defaultKeepOutput)
	if int64(len(text)) <= limit {
		return call.Output{Head: text}
	}
	return headAndTail(text, text, int64(len(text)), limit)
}

// KeepFrom is Keep for a stream, in a fixed amount of memory. If it leaves any of it out, overflow, unless it is nil, gets the whole.
func KeepFrom(stream io.Reader, limit int64, overflow io.Writer) (call.Output, error) {
	c := &capture{limit: int(cmp.Or(limit, defaultKeepOutput)), overflow: overflow}
	_, err := io.Copy(captureWriter{c}, stream)
	return c.output(int64(c.limit)), err
}

type captureWriter struct{ *capture }

func (w captureWriter) Write(data []byte) (int, error) {
	w.write(data)
	return len(data), nil
}

// headAndTail shortens a stream of size bytes to limit. Start and end each hold more than half of limit.
func headAndTail[T string | []byte](start, end T, size, limit int64) call.Output {
	head, tail := int(limit/2), len(end)-int(limit-limit/2)
	// Move each cut to a character's start. Invalid UTF-8 may have none, so the search is bounded.
	for range utf8.UTFMax - 1 {
		if head > 0 && !utf8.RuneStart(start[head]) {
			head--
		}
		if tail < len(end) && !utf8.RuneStart(end[tail]) {
			tail++
		}
	}
	return call.Output{
		Head:    string(start[:head]),
		Omitted: size - int64(head+len(end)-tail),
		Tail:    string(end[tail:]),
	}
}

// capture keeps the start and the end of a stream, in a fixed amount of memory.
type capture struct {
	limit int
	size  int64
	// start holds the first limit bytes, and recent at least the last half limit of the rest.
	start, recent []byte
	// overflow, unless it is nil, gets the whole stream if any of it has to be left out.
	overflow io.Writer
}

// spill passes on data, and the first time all that came before it. A failure is for the writer to remember.
func (c *capture) spill(data []byte) {
	if c.overflow == nil {
		return
	}
	if c.size <= int64(c.limit) {
		_, _ = c.overflow.Write(c.start)
	}
	_, _ = c.overflow.Write(data)
}

func (c *capture) write(data []byte) {
	if c.size+int64(len(data)) > int64(c.limit) {
		c.spill(data)
	}
	c.size += int64(len(data))
	first := min(len(data), c.limit-len(c.start))
	c.start, data = append(c.start, data[:first]...), data[first:]
	switch need := c.limit - c.limit/2; {
	case len(data) >= need:
		c.recent, data = c.recent[:0], data[len(data)-need:]
	case len(c.recent)+len(data) > 2*need:
		c.recent = append(c.recent[:0], c.recent[len(c.recent)-need:]...)
	}
	c.recent = append(c.recent, data...)
}

// output returns at most limit bytes. The limit must not exceed c.limit.
func (c *capture) output(limit int64) call.Output {
	if c.size <= limit {
		return call.Output{Head: string(c.start)}
	}
	c.spill(nil)
	end := c.recent
	if c.size == int64(len(c.start)+len(c.recent)) {
		end = slices.Concat(c.start, c.recent)
	}
	return headAndTail(c.start, end, c.size, limit)
}

// outputs shares one limit between two streams, so that a flood on one cannot push out the other.
func outputs(stdout, stderr *capture) (call.Output, call.Output) {
	limit := int64(stdout.limit)
	forStdout := min(stdout.size, max(limit/2, limit-stderr.size))
	return stdout.output(forStdout), stderr.output(limit - forStdout)
}
