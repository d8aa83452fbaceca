package call

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	escape = '\x1b'
	// controlPictures starts the Unicode block that has a visible sign for each control character.
	controlPictures = '\u2400'
)

// onTerminal returns a process's output as render leaves it.
func (o Output) onTerminal() (shown Output, redrawn bool) {
	head, inHead := render(o.Head)
	tail, inTail := render(o.Tail)
	return Output{Head: head, Omitted: o.Omitted, Tail: tail}, inHead || inTail
}

// Plain returns a process's output as a model reads it.
func Plain(text string) string {
	shown, _ := render(text)
	return shown
}

// render returns text as valid UTF-8 with no control characters but tabs and
// line feeds. Of a display that redraws itself it keeps the last frame, and
// then reports that it has dropped the others.
func render(text string) (shown string, redrawn bool) {
	text = validUTF8(text)
	if !hasControl(text) {
		return text, false
	}
	s := screen{lines: make([][]byte, 1)}
	for text != "" {
		end := strings.IndexFunc(text, func(r rune) bool { return r == '\n' || isControl(r) })
		if end < 0 {
			end = len(text)
		}
		s.print(text[:end])
		text = s.control(text[end:])
	}
	return string(bytes.Join(s.lines, []byte{'\n'})), s.redrawn
}

func isControl(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }

// hasControl looks only at the bytes that can start a control character, which is several times faster than decoding each.
func hasControl(text string) bool {
	for i := range len(text) {
		if startsControl[text[i]] {
			if r, _ := utf8.DecodeRuneInString(text[i:]); isControl(r) {
				return true
			}
		}
	}
	return false
}

var startsControl = func() (starts [256]bool) {
	for r := range unicode.MaxLatin1 + 1 {
		starts[string(r)[0]] = starts[string(r)[0]] || isControl(r)
	}
	return starts
}()

// screen is just enough of a terminal for progress bars. It has no columns:
// text that is printed over a line replaces all of it.
type screen struct {
	lines [][]byte
	row   int
	// returned is set by a carriage return, and moved by a sequence that moves the cursor.
	returned, moved bool
	redrawn         bool
}

// A carriage return also ends the lines of some files. So the text before one
// is dropped only if it has a percentage, a count or a bar, and no separated fields.
var (
	progress = regexp.MustCompile(`\d ?%|\d( ?/ ?| of )\d|[=#]{3}|[\x{2500}-\x{259F}\x{2800}-\x{28FF}]|(^|\s)[|/\\-]\s*$`)
	fields   = regexp.MustCompile(`[,;\t]\S`)
)

func (s *screen) print(text string) {
	if text == "" {
		return
	}
	switch line := s.lines[s.row]; {
	case s.moved, s.returned && (len(bytes.TrimSpace(line)) == 0 || progress.Match(line) && !fields.Match(line)):
		s.erase(s.row)
	case s.returned:
		s.lineFeed()
		s.erase(s.row)
	}
	s.returned, s.moved = false, false
	s.lines[s.row] = append(s.lines[s.row], text...)
}

func (s *screen) erase(row int) {
	s.redrawn = s.redrawn || len(bytes.TrimSpace(s.lines[row])) > 0
	s.lines[row] = s.lines[row][:0]
}

func (s *screen) lineFeed() {
	if s.row == len(s.lines)-1 {
		s.lines = append(s.lines, nil)
	}
	s.moveTo(s.row + 1)
}

func (s *screen) moveTo(row int) {
	s.row, s.moved = min(max(row, 0), len(s.lines)-1), true
}

// control obeys the character or sequence that text starts with, and returns the rest.
func (s *screen) control(text string) string {
	r, size := utf8.DecodeRuneInString(text)
	switch r {
	case escape:
		return s.escape(text[size:])
	case '\n':
		s.lineFeed()
	case '\r':
		s.returned = true
	case '\b':
		line := s.lines[s.row]
		last, width := utf8.DecodeLastRune(line)
		s.lines[s.row] = line[:len(line)-width]
		s.redrawn = s.redrawn || unicode.IsLetter(last) || unicode.IsDigit(last)
	case 0, '\v', '\f':
		// These separate things, as in find -print0, which must not run together.
		s.print(" ")
	case '\a':
	default:
		if r < ' ' {
			s.print(string(controlPictures + r))
		}
	}
	return text[size:]
}

// escape obeys the ECMA-48 sequence whose escape character came before text.
func (s *screen) escape(text string) string {
	switch {
	case text == "":
		return ""
	case text[0] == '[':
		rest := strings.TrimLeftFunc(text[1:], func(r rune) bool { return r >= ' ' && r <= '?' })
		if rest == "" || rest[0] < '@' || rest[0] > '~' {
			return rest
		}
		s.command(rest[0], text[1:len(text)-len(rest)])
		return rest[1:]
	case strings.IndexByte("]PX^_", text[0]) >= 0:
		// A title or a link. One that is never closed must not swallow the lines after it.
		if end := strings.IndexAny(text, "\a\x1b\n"); end >= 0 {
			return text[end:]
		}
		return ""
	}
	rest := strings.TrimLeftFunc(text, func(r rune) bool { return r >= ' ' && r <= '/' })
	if rest != "" && rest[0] >= '0' && rest[0] <= '~' {
		return rest[1:]
	}
	return rest
}

func (s *screen) command(final byte, parameter string) {
	number, _ := strconv.Atoi(parameter) // Left out or malformed, it is 0: the default.
	count := min(max(number, 1), len(s.lines))
	switch final {
	case 'A', 'F':
		s.moveTo(s.row - count)
	case 'B', 'E':
		s.moveTo(s.row + count)
	case 'G':
		s.moved = s.moved || number <= 1
	case 'J':
		for row := s.row + 1; row < len(s.lines); row++ {
			s.erase(row)
		}
		s.lines = s.lines[:s.row+1]
	case 'K':
		if number > 0 || s.returned || s.moved {
			s.erase(s.row)
		}
	}
}
