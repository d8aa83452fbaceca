package files

import (
	"math"
	"net/http"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	defaultReadLines = 2000
	readWidth        = 2000
	// lineOverhead is reserved for a line's number, and for the marker that says it was cut.
	lineOverhead = 48
	// countedSize is the largest file that is read to its end just to count its lines.
	countedSize = 16 << 20
)

func (j *job) read() error {
	file, info, err := openRegular(j.root, j.path)
	if err != nil {
		return err
	}
	defer file.Close()
	stamp, err := stampOf(j.path, file)
	if err != nil {
		return err
	}
	lines := newLineReader(j.ctx, file)
	defer lines.release()
	if isBinary(lines.head()) {
		// Learning its type counts as a read, or the file could never be replaced.
		j.reads.Note(stamp)
		if isImage, err := j.readImage(file, info.Size()); isImage {
			return err
		}
		return refuse(call.Failed, "%s is a binary file (%s, %d bytes), which cannot be shown as text.",
			j.path, http.DetectContentType(lines.head()), info.Size())
	}
	first := j.Offset.or(1)
	if j.Offset < 0 {
		lines.skipToLast(file, -j.Offset.int())
		first = lines.number + 1
	}
	lines.skipThrough(first - 1)
	last, more := j.printLines(lines, first)
	if more && info.Size() <= countedSize {
		lines.skipThrough(math.MaxInt)
	}
	switch {
	case lines.err != nil:
		return lines.err
	case lines.number == 0:
		j.notef("The file is empty.")
	case lines.number < first:
		return refuse(call.InvalidArguments, "offset %d is past the end: %s has %s.", first, j.path, count(lines.number, "line"))
	case more && info.Size() <= countedSize:
		j.notef("Showing lines %d-%d of %d. Continue with offset %d.", first, last, lines.number, last+1)
	case more:
		j.notef("Showing lines %d-%d of a file of %d bytes. Continue with offset %d.", first, last, info.Size(), last+1)
	}
	j.reads.Note(stamp)
	return nil
}

// printLines returns the last line that it printed, and whether another follows.
func (j *job) printLines(lines *lineReader, first int) (last int, more bool) {
	limit := j.Limit.or(defaultReadLines)
	width := min(readWidth, j.room.Bytes-lineOverhead)
	if limit == 1 {
		width = j.room.Bytes - lineOverhead
	}
	last, cut, isUTF8 := first-1, false, true
	for !more && lines.next() {
		more = lines.number-first >= limit || j.printf("%d\t%s", lines.number, lines.excerpt(0, width)) != nil
		if !more {
			last, cut = lines.number, cut || len(lines.line) > width
			isUTF8 = isUTF8 && (lines.dropped > 0 || utf8.Valid(lines.line))
		}
	}
	if !isUTF8 {
		j.notef("The file is not UTF-8. Bytes that cannot be shown appear as \uFFFD.")
	}
	if cut && limit > 1 {
		j.notef("Long lines were cut. To see more of one, read it with limit 1.")
	}
	return last, more
}
