package results

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/call"
)

// room is how large a page's lines may be.
type room struct{ Bytes, Tokens int }

// newRoom sets some aside for the page's own notes and the runner's. Zero tokens means any number.
func newRoom(bytes, tokens int) *room {
	tokens = cmp.Or(tokens, bytes)
	return &room{bytes - min(512, bytes/2), max(tokens-min(128, tokens/2), 1)}
}

// page is the lines from offset on that match the pattern, for as long as they fit.
type page struct {
	room    room
	offset  int
	pattern *regexp.Regexp
	// filtered says that the lines are a filter's, and sliceable that a filter would get them as an array.
	filtered, sliceable bool

	text   strings.Builder
	tokens int
	note   string
	// lines and matches count what was added, and next is the first line that had no room.
	lines, matches, next int
}

// contextBytes is how much of a long line is shown before a match.
const contextBytes = 80

func (p *page) add(line string) {
	if p.lines++; p.lines < p.offset || !p.selects(line) {
		return
	}
	if p.matches++; p.next > 0 {
		return
	}
	label := ""
	if p.pattern != nil {
		label = strconv.Itoa(p.lines) + ": "
	}
	left := room{p.room.Bytes - p.text.Len() - len(label) - 1, p.room.Tokens - p.tokens - len(label) - 1}
	switch {
	case p.note == "" && len(line) <= left.Bytes && left.Tokens >= 0 && call.Leading(line, left.Tokens) == line:
	case p.text.Len() > 0:
		p.next = p.lines
		return
	default:
		line = p.shorten(line, room{max(left.Bytes, 0), max(left.Tokens, 1)})
	}
	line = label + line + "\n"
	p.text.WriteString(line)
	p.tokens += call.EstimateTokens(line)
}

func (p *page) selects(line string) bool {
	if p.pattern == nil {
		return true
	}
	// Looking for a literal costs far less than starting a match.
	literal, _ := p.pattern.LiteralPrefix()
	return strings.Contains(line, literal) && p.pattern.MatchString(line)
}

// shorten returns the part of a line that fits an empty page, and notes how to get the rest.
func (p *page) shorten(line string, left room) string {
	start := 0
	if p.pattern != nil {
		start = max(p.pattern.FindStringIndex(line)[0]-contextBytes, 0)
		for start > 0 && !utf8.RuneStart(line[start]) {
			start--
		}
	} else if data, ok := call.StringAsJSON(line); ok {
		shape := data.Shape(left.Tokens)
		text, whole := data.Shorten(max(left.Bytes-len(shape), 0), max(left.Tokens-call.EstimateTokens(shape), 1))
		if !whole {
			p.note = call.ShapeNote(shape)
		}
		return text
	}
	shown := call.Leading(strings.ToValidUTF8(line[start:min(start+left.Bytes, len(line))], ""), left.Tokens)
	from := utf8.RuneCountInString(line[:start])
	to := from + utf8.RuneCountInString(shown)
	slice := fmt.Sprintf("jq can slice a string: .[%d:]", to)
	if p.sliceable {
		slice = fmt.Sprintf("for more, use jq .[%d][%d:]", p.lines-1, to)
	}
	p.note = fmt.Sprintf("characters %d to %d of this line's %d; %s", from, to, utf8.RuneCountInString(line), slice)
	return shown
}

// String returns the page, and says where it stands in the whole.
func (p *page) String() string {
	var place string
	switch {
	case p.matches == 0 && p.pattern != nil && p.offset <= p.lines:
		place = fmt.Sprintf("no match in lines %d to %d", p.offset, p.lines)
	case p.lines == 0:
		place = "no output"
	case p.matches == 0:
		place = fmt.Sprintf("the last line is %d", p.lines)
	case p.next > 0 && p.filtered:
		place = fmt.Sprintf("for more, repeat this with offset %d", p.next)
	case p.next > 0 && p.pattern != nil:
		place = fmt.Sprintf("%d lines match; for more, repeat this with offset %d", p.matches, p.next)
	case p.next > 0:
		place = fmt.Sprintf("lines %d to %d of %d; for more, use offset %d", p.offset, p.next-1, p.lines, p.next)
	case p.pattern == nil && !p.filtered:
		place = fmt.Sprintf("lines %d to %d, the last", p.offset, p.lines)
	}
	parts := []string{p.text.String()}
	for _, note := range []string{p.note, place} {
		if note != "" {
			parts = append(parts, "["+note+"]\n")
		}
	}
	return strings.Join(parts, "")
}
