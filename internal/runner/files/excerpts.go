package files

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/runner/files/grep"
)

// excerpts emits one file's matching lines, with their context.
type excerpts struct {
	lines   *lineReader
	path    string
	context int
	emit    func(finding) error
	// err is the first error of emit.
	err error

	// before holds the latest lines that were not emitted, and after is how many more to emit.
	before      []finding
	after       int
	lastEmitted int
}

// searchBlock reads all the lines of the reader's block. A place in it is known by how many bytes are left from there.
func (e *excerpts) searchBlock(pattern *grep.Pattern) {
	block := e.lines.block
	if e.lines.cut > 0 {
		e.send(finding{kind: cutLine})
	}
	for start, at := range pattern.Lines(e.lines.ctx, block) {
		e.emitAfter(len(block) - start)
		e.skipTo(len(block) - start)
		if e.emitMatch(at); e.err != nil {
			return
		}
	}
	e.emitAfter(0)
	e.skipTo(0)
}

// emitAfter emits the context that the last match still lacks, up to a place.
func (e *excerpts) emitAfter(left int) {
	for ; e.after > 0 && len(e.lines.block) > left; e.after-- {
		e.send(e.nextLine(lineAfter, 0))
	}
}

// skipTo passes the lines up to a place, and keeps those that could be the context of a match there.
func (e *excerpts) skipTo(left int) {
	skipped := len(e.lines.block) - left
	for kept := 0; kept < e.context && skipped > 0; kept++ {
		skipped = grep.LastLine(e.lines.block[:skipped-1])
	}
	for e.lines.skip(skipped); len(e.lines.block) > left; {
		e.before = append(e.before, e.nextLine(lineBefore, 0))
	}
	e.before = slices.Delete(e.before, 0, max(len(e.before)-e.context, 0))
}

// emitMatch emits the next line, which has a match at that offset.
func (e *excerpts) emitMatch(at int) {
	if e.context > 0 && (e.lastEmitted == 0 || e.lines.number-len(e.before) > e.lastEmitted) {
		e.send(finding{kind: gap})
	}
	for _, line := range e.before {
		e.send(line)
	}
	e.before, e.after = e.before[:0], e.context
	e.send(e.nextLine(match, at))
}

// nextLine reads a line, and cuts it to the part around an offset.
func (e *excerpts) nextLine(kind findingKind, at int) finding {
	e.lines.next()
	start := max(min(at-searchWidth/4, len(e.lines.line)-searchWidth), 0)
	return finding{kind: kind, number: e.lines.number, text: e.lines.excerpt(start, searchWidth)}
}

func (e *excerpts) send(f finding) {
	if e.err == nil {
		f.path, e.lastEmitted = e.path, max(e.lastEmitted, f.number)
		e.err = e.emit(f)
	}
}
