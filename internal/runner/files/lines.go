package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolcrib/toolcrib/internal/runner/files/grep"
)

const (
	// maxLine is how much of one line is held in memory.
	maxLine  = 1 << 20
	readSize = 64 << 10
	// sniffSize is how far git, too, looks for a NUL to call a file binary.
	sniffSize = 8000
)

// lineReader reads a text file of any size in bounded memory, by the line or by the block of lines.
type lineReader struct {
	ctx    context.Context
	source io.Reader
	// decoded is set if an offset in source is no offset in the file.
	decoded bool
	// offset counts the bytes read from source, and ended says that there are no more.
	offset int64
	ended  bool
	// buffer holds whole lines up to whole, and then the start of another.
	buffer []byte
	whole  int

	// block is the whole lines that are still to be read. cut counts the bytes that the first has lost, if it is over maxLine.
	block []byte
	cut   int
	// line was read last, and has no line end. dropped is what cut was for it. number counts from 1.
	line    []byte
	dropped int
	number  int
	err     error
}

var lineReaders = sync.Pool{New: func() any { return &lineReader{buffer: make([]byte, 0, 2*readSize)} }}

// newLineReader starts on a file. Nothing that it returns may be used after release.
func newLineReader(ctx context.Context, file io.Reader) *lineReader {
	r := newRawLineReader(ctx, file)
	r.decode()
	return r
}

// newRawLineReader looks for no byte order mark.
func newRawLineReader(ctx context.Context, source io.Reader) *lineReader {
	r := lineReaders.Get().(*lineReader)
	r.ctx = ctx
	r.switchTo(source)
	return r
}

func (r *lineReader) release() {
	*r = lineReader{buffer: r.buffer}
	lineReaders.Put(r)
}

// decode has the text decoded if its first bytes are a byte order mark.
func (r *lineReader) decode() {
	if slices.ContainsFunc([]string{byteOrderMark, littleEndianMark, bigEndianMark}, func(mark string) bool {
		return bytes.HasPrefix(r.buffer, []byte(mark))
	}) {
		r.switchTo(transform.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(r.buffer)), r.source), unicode.BOMOverride(transform.Nop)))
		r.decoded = true
	}
}

func (r *lineReader) switchTo(source io.Reader) {
	*r = lineReader{ctx: r.ctx, source: source, buffer: r.buffer[:0]}
	for len(r.buffer) < sniffSize && !r.ended && r.err == nil {
		r.read()
	}
}

// head returns the file's first bytes, until a line is read.
func (r *lineReader) head() []byte { return r.buffer[:min(len(r.buffer), sniffSize)] }

func isBinary(head []byte) bool { return bytes.IndexByte(head, 0) >= 0 }

func (r *lineReader) read() {
	if r.err = r.ctx.Err(); r.err != nil {
		return
	}
	held := len(r.buffer)
	r.buffer = slices.Grow(r.buffer, readSize)
	n, err := r.source.Read(r.buffer[held : held+readSize])
	r.buffer, r.offset = r.buffer[:held+n], r.offset+int64(n)
	if r.ended = errors.Is(err, io.EOF); !r.ended {
		r.err = err
	}
}

// fill reads on if block is empty. It reports false at the end of the file, or with err set.
func (r *lineReader) fill() bool {
	if len(r.block) > 0 {
		return true
	}
	if r.whole > 0 {
		r.buffer, r.whole, r.cut = append(r.buffer[:0], r.buffer[r.whole:]...), 0, 0
	}
	for length := 0; r.err == nil; r.read() {
		more, _, complete := bytes.Cut(r.buffer[length:], []byte("\n"))
		if length += len(more); length > maxLine {
			r.cut += length - maxLine
			r.buffer, length = append(r.buffer[:maxLine], r.buffer[length:]...), maxLine
		}
		if r.ended {
			r.whole = len(r.buffer)
			break
		}
		if complete {
			r.whole = grep.LastLine(r.buffer)
			break
		}
	}
	r.block = r.buffer[:r.whole]
	return len(r.block) > 0
}

// next reads a line. It reports false as fill does.
func (r *lineReader) next() bool {
	if !r.fill() {
		return false
	}
	line, rest, _ := bytes.Cut(r.block, []byte("\n"))
	r.line, r.dropped, r.block, r.cut = grep.TrimEnd(line), r.cut, rest, 0
	r.number++
	return true
}

// skip passes the lines that make up the first size bytes of block.
func (r *lineReader) skip(size int) {
	if size > 0 {
		r.number += countLines(r.block[:size])
		r.block, r.cut = r.block[size:], 0
	}
}

// skipThrough leaves number at last, or at the file's count of lines if that is less.
func (r *lineReader) skipThrough(last int) {
	for r.fill() {
		count := countLines(r.block)
		if r.number+count > last {
			break
		}
		r.number, r.block = r.number+count, nil
	}
	for r.number < last {
		if !r.next() {
			return
		}
	}
}

// skipToLast counts the lines of the file that the reader has just started on, and leaves the last n to be read.
func (r *lineReader) skipToLast(file io.ReadSeeker, n int) {
	// Places are noted at least n lines apart, so the one before the latest is far enough from the end.
	var before, latest struct {
		offset int64
		number int
	}
	for r.fill() {
		r.skip(len(r.block))
		if !r.decoded && r.number-latest.number >= n {
			before = latest
			latest.offset, latest.number = r.offset-int64(len(r.buffer)-r.whole), r.number
		}
	}
	total := r.number
	if r.err == nil {
		_, r.err = file.Seek(before.offset, io.SeekStart)
	}
	if r.err != nil {
		return
	}
	if r.switchTo(file); before.offset == 0 {
		r.decode()
	}
	r.number = before.number
	r.skipThrough(total - n)
}

// countLines also counts a last line that has no end.
func countLines(text []byte) int {
	count := bytes.Count(text, []byte("\n"))
	if len(text) > 0 && text[len(text)-1] != '\n' {
		count++
	}
	return count
}
