package files

import (
	"fmt"
	"unicode/utf8"
)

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
	text := make([]byte, 0, end-start)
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
	for i := offset; i >= 0 && i > offset-utf8.UTFMax; i-- {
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

// shown returns a path on one line, with nothing in it that a terminal would obey.
func shown(path string) []byte { return appendVisible(nil, []byte(path)) }
