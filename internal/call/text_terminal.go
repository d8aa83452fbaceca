package call

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const escape = '\x1b'

// render returns what is left of text once a terminal has shown it: valid
// UTF-8 with no control characters but tabs and line feeds, and only the last
// frame of anything that redraws itself.
func render(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, isControl) {
		return text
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
	return string(bytes.Join(s.lines, []byte{'\n'}))
}

func isControl(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }

// screen is just enough of a terminal for progress bars. It has no columns:
// text that is printed over a line replaces all of it.
type screen struct {
	lines     [][]byte
	row       int
	overwrite bool
}

func (s *screen) print(text string) {
	if text == "" {
		return
	}
	if s.overwrite {
		s.lines[s.row], s.overwrite = s.lines[s.row][:0], false
	}
	s.lines[s.row] = append(s.lines[s.row], text...)
}

func (s *screen) moveTo(row int) {
	s.row, s.overwrite = min(max(row, 0), len(s.lines)-1), true
}

// control obeys the character or sequence that text starts with, and returns the rest.
func (s *screen) control(text string) string {
	r, size := utf8.DecodeRuneInString(text)
	switch r {
	case escape:
		return s.escape(text[size:])
	case '\n':
		if s.row == len(s.lines)-1 {
			s.lines = append(s.lines, nil)
		}
		s.moveTo(s.row + 1)
	case '\r':
		s.overwrite = true
	case '\b':
		line := s.lines[s.row]
		_, last := utf8.DecodeLastRune(line)
		s.lines[s.row] = line[:len(line)-last]
	case 0, '\v', '\f':
		// These separate things, as in find -print0, which must not run together.
		s.print(" ")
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
		s.overwrite = s.overwrite || number <= 1
	case 'J':
		s.lines = s.lines[:s.row+1]
	case 'K':
		if number > 0 || s.overwrite {
			s.lines[s.row] = s.lines[s.row][:0]
		}
	}
}
