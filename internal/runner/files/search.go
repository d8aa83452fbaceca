package files

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	defaultMatches = 100
	maxContext     = 50
	searchWidth    = 300
)

var errBinary = errors.New("binary file")

// searcher prints as grep -n does.
type searcher struct {
	*walker
	matcher        *matcher
	lines          *lineReader
	limit, context int
	// tried counts the files, and found the matches.
	tried, found int
}

func (j *job) search() error {
	matcher, err := newMatcher(j.ctx, j.Pattern, j.IgnoreCase)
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
	s := &searcher{
		walker: w, matcher: matcher, lines: newLineReader(j.ctx),
		limit: j.Limit.or(defaultMatches), context: min(j.Context.or(0), maxContext),
	}
	if info.IsDir() {
		err = w.walk(s.visit)
	} else {
		err = s.file(j.root, j.path, j.path)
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
	case s.tried == 0 && j.Glob != "":
		w.noteNothing("No file matches glob, so nothing was searched. Write alternatives as *.{js,ts}.")
	case s.found == 0:
		w.noteNothing("No matches." + patternMistake(j.Pattern))
	}
	return nil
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

func (s *searcher) visit(e entry) error {
	if e.ignored || !e.Mode().IsRegular() {
		return nil
	}
	err := s.file(e.parent, e.Name(), e.path)
	switch {
	case errors.Is(err, errFull), s.ctx.Err() != nil:
		return err
	case err != nil && !errors.Is(err, errBinary):
		s.incomplete++
	}
	return nil
}

// file searches the file called name in parent, and path in the workspace.
func (s *searcher) file(parent *os.Root, name, path string) error {
	s.tried++
	file, _, err := openRegular(parent, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if isBinary(s.lines.reset(file)) {
		return errBinary
	}
	out := excerpts{searcher: s, path: shown(path)}
	partial := false
	for err == nil && out.nextLine() {
		partial = partial || s.lines.dropped > 0
		at := s.matcher.find(s.lines.line)
		switch {
		case at < 0:
			err = out.other()
		case s.found == s.limit:
			err = errFull
		case s.FilesOnly:
			return s.counted(s.printf("%s", out.path))
		default:
			err = s.counted(out.match(at))
		}
	}
	if partial && len(s.notes) == 0 {
		s.notef("Only the first %d MiB of a longer line was searched, as in %s.", maxLine>>20, path)
	}
	return errors.Join(err, s.lines.err)
}

func (s *searcher) counted(printErr error) error {
	if printErr == nil {
		s.found++
	}
	return printErr
}

// excerpts prints one file's matches, with their context.
type excerpts struct {
	*searcher
	path []byte
	// before holds the latest lines that were not printed, and after is how many more to print.
	before      [][]byte
	after       int
	lastPrinted int
	// candidates is how many buffered lines are left that may hold a match.
	candidates int
}

// nextLine skips a buffer at a time while none can match, unless its lines could be context.
func (e *excerpts) nextLine() bool {
	if e.candidates <= 0 && e.context == 0 {
		e.candidates = e.lines.skipUnless(e.matcher.mayMatch)
	}
	e.candidates--
	return e.lines.next()
}

func (e *excerpts) match(at int) error {
	first := e.lines.number - len(e.before)
	if e.context > 0 && len(e.text) > 0 && (e.lastPrinted == 0 || first > e.lastPrinted+1) {
		if err := e.printf("--"); err != nil {
			return err
		}
	}
	for i, line := range e.before {
		if err := e.print(first+i, '-', line); err != nil {
			return err
		}
	}
	e.before, e.after = e.before[:0], e.context
	start := max(min(at-searchWidth/4, len(e.lines.line)-searchWidth), 0)
	return e.print(e.lines.number, ':', e.lines.excerpt(start, searchWidth))
}

func (e *excerpts) other() error {
	switch {
	case e.after > 0:
		e.after--
		return e.print(e.lines.number, '-', e.lines.excerpt(0, searchWidth))
	case e.context > 0:
		if len(e.before) == e.context {
			e.before = slices.Delete(e.before, 0, 1)
		}
		e.before = append(e.before, e.lines.excerpt(0, searchWidth))
	}
	return nil
}

func (e *excerpts) print(number int, separator rune, text []byte) error {
	e.lastPrinted = number
	return e.printf("%s%c%d%c%s", e.path, separator, number, separator, text)
}
