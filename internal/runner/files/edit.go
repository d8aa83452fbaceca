package files

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// maxEdited bounds a file before and after an edit, as both are held in memory.
	maxEdited = 8 << 20
	// An edit is answered with its first lines, and those around them.
	shownAround = 2
	shownLines  = 12
	shownWidth  = 200
)

func (j *job) edit() error {
	switch j.Old {
	case "":
		return refuse(call.InvalidArguments, "old is empty. Give the text to replace, or write the whole file.")
	case j.New:
		return refuse(call.InvalidArguments, "old and new are the same, so nothing would change.")
	}
	var result change
	var wasRead bool
	edited, err := j.rewrite(func(old original) (_ content, err error) {
		switch {
		case !old.exists():
			err = fs.ErrNotExist
		case old.stamp.size > maxEdited:
			err = errTooLarge
		case old.isBinary():
			err = refuse(call.Failed, "%s is a binary file, which cannot be edited.", j.path)
		default:
			if result, err = substitute(old.text, j.Old, j.New, j.All); err == nil {
				err = old.checkAddition(j.New)
			}
		}
		wasRead = j.reads.check(old.stamp) == nil
		return content{result.text, old.encoding}, err
	})
	if err != nil {
		return err
	}
	// A match shows that the caller knows the quoted text, but not the rest of the file. So an edit does not count
	// as a read.
	if wasRead {
		j.reads.Note(edited)
	}
	j.showChange(result)
	return nil
}

func (j *job) showChange(change change) {
	_ = j.printf("Replaced %s in %s:", count(change.count, "occurrence"), j.path)
	last := change.line + min(strings.Count(strings.TrimSuffix(j.New, "\n"), "\n")+shownAround, shownLines)
	lines := newLineReader(j.ctx, strings.NewReader(change.text))
	defer lines.release()
	for lines.skipThrough(change.line - shownAround - 1); lines.next() && lines.number <= last; {
		_ = j.printf("%d\t%s", lines.number, lines.excerpt(0, shownWidth))
	}
}

var errTooLarge = refuse(call.Failed, "An edited file can be at most %d MiB, before and after. Use a command instead.", maxEdited>>20)

// change is a text after count replacements, the first of them on that line.
type change struct {
	text        string
	count, line int
}

// substitute matches without regard to line ends. The replacement gets those of
// the line where it goes, and every other byte stays as it was. If old and
// replacement differ in line ends alone, the replacement keeps its own.
func substitute(text, old, replacement string, all bool) (change, error) {
	plain, old, dosReplacement := unixLines(text), unixLines(old), replacement
	if unixLines(replacement) != old {
		replacement = unixLines(replacement)
		dosReplacement = strings.ReplaceAll(replacement, "\n", "\r\n")
	}
	first := strings.Index(plain, old)
	if first < 0 {
		return change{}, refuse(call.Failed, "old was not found.%s", mismatchHint(plain, old))
	}
	if !all && strings.Contains(plain[first+1:], old) {
		return change{}, refuse(call.Failed,
			"old occurs more than once, on lines %s. Add surrounding text to pick one, or set all.", occurrences(plain, old))
	}
	result := change{line: lineAt(plain, first)}
	dos, lineEnd := false, -1
	var edited strings.Builder
	edited.Grow(len(text) + len(dosReplacement))
	done := 0
	for at := first; at >= 0; at = strings.Index(plain, old) {
		start := advance(text, done, at)
		// In Shift JIS, GBK and Big5, a character's later bytes can look like ASCII from 0 upwards.
		if r, size := utf8.DecodeLastRuneInString(text[:start]); r == utf8.RuneError && size == 1 && text[start] >= '0' {
			return change{}, refuse(call.Failed, "The file is not UTF-8, and old may start inside a character. Start it later.")
		}
		if start > lineEnd {
			dos, lineEnd = endsInCRLF(text, start)
		}
		edited.WriteString(text[done:start])
		if dos {
			edited.WriteString(dosReplacement)
		} else {
			edited.WriteString(replacement)
		}
		done, plain = advance(text, start, len(old)), plain[at+len(old):]
		if result.count++; edited.Len()+len(text)-done > maxEdited {
			return change{}, errTooLarge
		}
		if !all {
			break
		}
	}
	edited.WriteString(text[done:])
	result.text = edited.String()
	return result, nil
}

func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// advance moves an offset in text by n bytes, counting a CRLF as one.
func advance(text string, offset, n int) int {
	// Each CR that was passed on the way to an LF leaves one more byte to go.
	for n > 0 {
		end := offset + n
		offset, n = end, strings.Count(text[offset:min(end+1, len(text))], "\r\n")
	}
	return offset
}

// endsInCRLF says how the line at offset ends, and where. A last line with no
// end of its own goes by the line before.
func endsInCRLF(text string, offset int) (dos bool, end int) {
	if next := strings.IndexByte(text[offset:], '\n'); next >= 0 {
		return strings.HasSuffix(text[:offset+next], "\r"), offset + next
	}
	return strings.HasSuffix(text[:strings.LastIndexByte(text, '\n')+1], "\r\n"), len(text)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// occurrences lists the lines of the first few, overlapping ones too.
func occurrences(text, old string) string {
	const listed = 8
	var lines []string
	for from := 0; ; from++ {
		at := strings.Index(text[from:], old)
		if at < 0 {
			return strings.Join(lines, ", ")
		}
		if len(lines) == listed {
			return strings.Join(lines, ", ") + " and more"
		}
		from += at
		lines = append(lines, strconv.Itoa(lineAt(text, from)))
	}
}

var lineNumbers = regexp.MustCompile(`(?m)^ *\d+\t`)

// mismatchHint names the usual mistake that kept old from matching, if there is one.
func mismatchHint(text, old string) string {
	if bare := lineNumbers.ReplaceAllString(old, ""); bare != "" && strings.Contains(text, bare) {
		return " Leave out the line numbers and the tab after them."
	}
	if at := strings.IndexFunc(old, isPlaceholder); at >= 0 {
		return fmt.Sprintf(" %.1s only stands for a byte that cannot be shown: match the text before or after it.", old[at:])
	}
	squeezed := strings.NewReplacer(" ", "", "\t", "")
	text, old = squeezed.Replace(text), strings.Trim(squeezed.Replace(old), "\n")
	if at := strings.Index(text, old); old != "" && at >= 0 {
		return fmt.Sprintf(" The text at line %d differs only in white space: copy it exactly.", lineAt(text, at))
	}
	return " Read the file, and copy the text exactly."
}
