package files

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files/grep"
)

const (
	defaultMatches = 100
	maxContext     = 50
	maxPattern     = 4096
	searchWidth    = 300
)

var errBinary = errors.New("binary file")

// searcher prints as grep -n does.
type searcher struct {
	*job
	pattern        *grep.Pattern
	limit, context int
	// tried is whether there was any file to search, and found counts the matches that were printed.
	tried atomic.Bool
	found int
}

func (j *job) search() error {
	pattern, err := j.compilePattern()
	if err != nil {
		return err
	}
	info, err := j.root.Stat(j.path)
	if err != nil {
		return err
	}
	w, err := j.newWalker(maxDepth)
	if err != nil {
		return err
	}
	s := &searcher{job: j, pattern: pattern, limit: j.Limit.or(defaultMatches), context: min(j.Context.or(0), maxContext)}
	if info.IsDir() {
		err = w.walk(s.visit, s.print)
	} else {
		err = w.start(s.searchNamedFile, s.print)
	}
	switch {
	case errors.Is(err, errBinary):
		return refuse(call.Failed, "%s is a binary file, which cannot be searched.", j.path)
	case errors.Is(err, errFull) && s.found == s.limit:
		j.notef("Stopped at the limit of %d, and there are more. Narrow the search, or raise limit.", s.limit)
	case errors.Is(err, errFull) && s.context > 0:
		j.notef("Stopped after %d, as the reply is full. Narrow the search, or lower context.", s.found)
	case errors.Is(err, errFull):
		j.notef("Stopped after %d, and there are more. Narrow the search.", s.found)
	case err != nil:
		return err
	case info.IsDir() && !s.tried.Load() && j.Glob != "":
		w.noteNothing("No file matches glob, so nothing was searched. Write alternatives as *.{js,ts}.")
	case s.found == 0:
		w.noteNothing("No matches." + patternMistake(j.Pattern))
	}
	return nil
}

func (j *job) compilePattern() (*grep.Pattern, error) {
	text := j.Pattern
	if text == "" || len(text) > maxPattern {
		return nil, refuse(call.InvalidArguments, "pattern must be 1 to %d bytes long.", maxPattern)
	}
	if j.IgnoreCase {
		text = "(?i)" + text
	}
	pattern, err := grep.Compile(text)
	switch {
	case errors.Is(err, grep.ErrTooComplex):
		return nil, refuse(call.InvalidArguments,
			"pattern is too complex: it may have %d groups, and repeat to %d characters. Use * or + for a large count.", grep.MaxGroups, grep.MaxSteps)
	case err != nil:
		return nil, refuse(call.InvalidArguments,
			`pattern is not valid: %v. Put \ before a literal ( [ { . * + or ?. There is no lookaround or backreference.`, err)
	}
	return pattern, nil
}

// patternMistake names a habit from other tools that can keep a valid pattern from matching.
func patternMistake(pattern string) string {
	switch pattern = strings.ReplaceAll(pattern, `\\`, ""); {
	case strings.Contains(pattern, `\|`):
		return ` \| is a literal bar: write | between alternatives.`
	case strings.Contains(pattern, `\n`) || strings.Contains(pattern, "\n"):
		return " A match cannot span lines."
	}
	return ""
}

func (s *searcher) searchNamedFile(b *branch) error {
	file, info, err := openRegular(s.root, s.path)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.searchFile(b, file, info.Size(), s.path)
}

func (s *searcher) visit(b *branch, e entry) {
	if e.ignored || !e.kind.IsRegular() {
		return
	}
	setOnce(&s.tried)
	file, size, err := openFileAt(e.parent, e.name)
	if err == nil {
		err = s.searchFile(b, file, size, e.path)
		file.close()
	}
	if err != nil && !errors.Is(err, errBinary) && !errors.Is(err, fs.ErrNotExist) {
		_ = b.emit(finding{kind: unreadable})
	}
}

// searchFile emits what a file has for the reply. Many may run at once.
func (s *searcher) searchFile(b *branch, file io.ReaderAt, size int64, path string) error {
	// Stopping at the size saves a small file one of two reads. But a size of 0 may mean that it is unknown, as in /proc.
	content := io.NewSectionReader(file, 0, cmp.Or(size, math.MaxInt64))
	lines := newLineReader(b.ctx, content)
	defer lines.release()
	switch {
	case isBinary(lines.head()):
		return errBinary
	case s.FilesOnly:
		return s.searchForAny(b, lines, path)
	case size > partSize && s.context == 0 && !lines.decoded:
		return s.searchInParts(b, content, path)
	}
	return s.searchLines(b, lines, path)
}

func (s *searcher) searchLines(b *branch, lines *lineReader, path string) error {
	out := excerpts{lines: lines, path: path, context: s.context, emit: b.emit}
	for out.err == nil && lines.fill() {
		out.searchBlock(s.pattern)
	}
	return cmp.Or(out.err, lines.err)
}

// searchForAny stops at the first match.
func (s *searcher) searchForAny(b *branch, lines *lineReader, path string) error {
	wasCut := false
	for ; lines.fill(); lines.block = nil {
		for range s.pattern.Lines(b.ctx, lines.block) {
			return b.emit(finding{kind: match, path: path})
		}
		wasCut = wasCut || lines.cut > 0
	}
	if wasCut && lines.err == nil {
		return b.emit(finding{kind: cutLine, path: path})
	}
	return lines.err
}

// print adds a finding to the reply. It is given them one at a time, in order.
func (s *searcher) print(f finding) (err error) {
	switch {
	case f.kind == cutLine:
		if len(s.notes) == 0 {
			s.notef("Only the first %d MiB of a longer line was searched, as in %s.", maxLine>>20, f.path)
		}
	case f.kind != lineAfter && s.found == s.limit:
		err = errFull
	case f.kind == gap:
		if len(s.text) > 0 {
			err = s.printf("--")
		}
	case f.kind != match:
		err = s.printf("%s-%d-%s", shown(f.path), f.number, f.text)
	case s.FilesOnly:
		err = s.printf("%s", shown(f.path))
	default:
		err = s.printf("%s:%d:%s", shown(f.path), f.number, f.text)
	}
	if f.kind == match && err == nil {
		s.found++
	}
	return err
}
