package files

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// partSize is how much of a large file one branch searches at a time.
const partSize = 4 << 20

// searchInParts lets several cores search one file. A part is the lines that start within its bytes.
func (s *searcher) searchInParts(b *branch, file *io.SectionReader, path string) (failed error) {
	// Each part numbers its lines from 1. Their findings come here in order, so the lines before them are known.
	emit, before := b.emit, 0
	defer func() { b.emit = emit }()
	b.emit = func(f finding) error {
		switch {
		case failed != nil:
		case f.kind == partEnd:
			before, failed = before+f.number, f.err
		default:
			f.number += before
			return emit(f)
		}
		return failed
	}
	b.run(int((file.Size()+partSize-1)/partSize), func(b *branch, i int) {
		count, err := s.searchPart(b, file, path, int64(i)*partSize)
		_ = b.emit(finding{kind: partEnd, number: count, err: err})
	})
	return failed
}

// searchPart returns the part's count of lines.
func (s *searcher) searchPart(b *branch, file *io.SectionReader, path string, from int64) (int, error) {
	to := min(from+partSize, file.Size())
	start, err := nextLineStart(b.ctx, file, from, to)
	if err != nil || start == to {
		return 0, err
	}
	end, err := nextLineStart(b.ctx, file, to, file.Size())
	if err != nil {
		return 0, err
	}
	lines := newRawLineReader(b.ctx, io.NewSectionReader(file, start, end-start))
	defer lines.release()
	err = s.searchLines(b, lines, path)
	return lines.number, err
}

// nextLineStart returns the first offset between from and to at which a line starts, or else to.
func nextLineStart(ctx context.Context, file io.ReaderAt, from, to int64) (int64, error) {
	if from == 0 {
		return 0, nil
	}
	buffer := make([]byte, 4<<10)
	for at := from - 1; at < to && ctx.Err() == nil; at += int64(len(buffer)) {
		n, err := file.ReadAt(buffer, at)
		if end := bytes.IndexByte(buffer[:n], '\n'); end >= 0 {
			return min(at+int64(end)+1, to), nil
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
	}
	return to, ctx.Err()
}
