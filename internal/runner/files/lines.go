package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxLine is how much of one line is held in memory.
	maxLine    = 1 << 20
	bufferSize = 64 << 10
	// sniffSize is how far git, too, looks for a NUL to call a file binary.
	sniffSize = 8000
)

// lineReader reads text files of any size, one after another, in bounded memory.
type lineReader struct {
	ctx context.Context
	// buffer is raw itself, unless the file needs decoding.
	raw, buffer *bufio.Reader
	long        []byte

	// line has no line end. dropped counts the bytes that were cut from a line over maxLine. number counts from 1.
	line    []byte
	dropped int
	number  int
	err     error
}

func newLineReader(ctx context.Context) *lineReader {
	return &lineReader{ctx: ctx, raw: bufio.NewReaderSize(nil, bufferSize)}
}

// reset starts on a file, and returns its first bytes.
func (r *lineReader) reset(file io.Reader) (start []byte) {
	r.raw.Reset(file)
	r.buffer, r.number, r.err = r.raw, 0, nil
	// A file that starts with ASCII has no byte order mark, and needs no decoder.
	if first, err := r.raw.Peek(1); err == nil && first[0] >= utf8.RuneSelf {
		r.buffer = bufio.NewReaderSize(transform.NewReader(r.raw, unicode.BOMOverride(transform.Nop)), bufferSize)
	}
	start, _ = r.buffer.Peek(sniffSize) // next meets any error again.
	return start
}

func isBinary(start []byte) bool { return bytes.IndexByte(start[:min(len(start), sniffSize)], 0) >= 0 }

// next reports false at the end of the file, or with err set.
func (r *lineReader) next() bool {
	line, err := r.buffer.ReadSlice('\n')
	r.dropped = 0
	if errors.Is(err, bufio.ErrBufferFull) {
		line, err = r.finishLong(line)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
		return false
	}
	if r.err = r.ctx.Err(); r.err != nil || len(line) == 0 {
		return false
	}
	r.line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	r.number++
	return true
}

// skipUnless skips the whole lines that are buffered, if wanted rejects
// them all together. It returns how many lines it has left for next.
func (r *lineReader) skipUnless(wanted func(lines []byte) bool) int {
	buffered, _ := r.buffer.Peek(r.buffer.Buffered())
	lines := buffered[:bytes.LastIndexByte(buffered, '\n')+1]
	count := bytes.Count(lines, []byte("\n"))
	if wanted(lines) {
		return count
	}
	r.number += count
	_, _ = r.buffer.Discard(len(lines))
	return 0
}

// skipRest leaves number at the file's count of lines.
func (r *lineReader) skipRest() {
	for more := true; more; {
		r.skipUnless(func([]byte) bool { return false })
		more = r.next()
	}
}

func (r *lineReader) finishLong(part []byte) ([]byte, error) {
	r.long = append(r.long[:0], part...)
	for r.ctx.Err() == nil {
		part, err := r.buffer.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		kept := min(len(part), maxLine-len(r.long))
		r.long, r.dropped = append(r.long, part[:kept]...), r.dropped+len(part)-kept
		if !errors.Is(err, bufio.ErrBufferFull) {
			return r.long, err
		}
	}
	return nil, r.ctx.Err()
}

// excerpt returns about width bytes of the line, from start, and says what it leaves out.
func (r *lineReader) excerpt(start, width int) []byte {
	start = boundary(r.line, start)
	end := start
	for ; end < len(r.line) && width > 0; end++ {
		width--
		if shown, size := picture(r.line[end:]); size > 0 {
			width -= utf8.RuneLen(shown) - size
		}
	}
	end = max(boundary(r.line, end), start)
	var text []byte
	if start > 0 {
		text = fmt.Appendf(text, "[%d bytes ...]", start)
	}
	text = appendVisible(text, r.line[start:end])
	if rest := len(r.line) - end + r.dropped; rest > 0 {
		text = fmt.Appendf(text, "[... %d more bytes]", rest)
	}
	return text
}

// boundary moves an offset back to the start of a character.
func boundary(text []byte, offset int) int {
	if offset >= len(text) {
		return len(text)
	}
	for i := offset; i > 0 && i > offset-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return offset
}

// picture returns what stands for the control character that text starts with,
// and that character's size, or 0 if there is none.
func picture(text []byte) (shown rune, size int) {
	switch b := text[0]; {
	case b < ' ' && b != '\t':
		return '␀' + rune(b), 1
	case b == '\x7f':
		return '␡', 1
	case b == 0xC2 && len(text) > 1 && text[1] >= 0x80 && text[1] < 0xA0: // These have no pictures of their own.
		return utf8.RuneError, 2
	}
	return 0, 0
}

// appendVisible shows control characters as their pictures, such as ␛. Left as
// they are, they would be obeyed like a command's output, and hide text.
func appendVisible(text, line []byte) []byte {
	for len(line) > 0 {
		if shown, size := picture(line); size > 0 {
			text, line = utf8.AppendRune(text, shown), line[size:]
		} else {
			text, line = append(text, line[0]), line[1:]
		}
	}
	return text
}

// isPlaceholder reports whether Read may have shown r in place of something else.
func isPlaceholder(r rune) bool { return r == utf8.RuneError || r >= '␀' && r <= '␡' }
