package files

import (
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	byteOrderMark = "\uFEFF"
	// These are the same mark in UTF-16.
	littleEndianMark = "\xff\xfe"
	bigEndianMark    = "\xfe\xff"
	// maxMixedLines bounds the memory that it takes to keep each line's own end.
	maxMixedLines = 200_000
)

// content is a file's text, with its byte order mark and line ends. Bytes that are not UTF-8 stay as they are.
type content struct {
	text string
	// encoding is nil unless the file is UTF-16.
	encoding encoding.Encoding
}

// readContent reads at most maxEdited bytes of a file of about that size.
func readContent(file io.Reader, size int64) (c content, err error) {
	var data strings.Builder
	data.Grow(int(min(size, maxEdited)))
	if _, err := io.Copy(&data, io.LimitReader(file, maxEdited)); err != nil {
		return c, err
	}
	switch c.text = data.String(); {
	case strings.HasPrefix(c.text, littleEndianMark):
		c.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(c.text, bigEndianMark):
		c.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return c, nil
	}
	c.text, err = c.encoding.NewDecoder().String(c.text)
	return c, err
}

// encoded returns the bytes of the file.
func (c content) encoded() (string, error) {
	if c.encoding == nil {
		return c.text, nil
	}
	return c.encoding.NewEncoder().String(c.text)
}

func (c content) isBinary() bool { return isBinary([]byte(c.text[:min(len(c.text), sniffSize)])) }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

var cutMarker = regexp.MustCompile(`\[\.\.\. \d+ more bytes]`)

// checkAddition refuses text that would mix encodings, or that holds what Read showed in place of the file's bytes.
func (c content) checkAddition(added string) error {
	if !isASCII(added) && !utf8.ValidString(c.text) {
		return refuse(call.Failed, "The file is not UTF-8, so writing anything but ASCII would damage it. "+
			"Edit around its other characters, or convert it first with a command such as iconv.")
	}
	if marker := cutMarker.FindString(added); marker != "" && !strings.Contains(c.text, marker) {
		return refuse(call.Failed, "%s marks where a long line was cut, and writing it would lose the rest. Edit a part of the line.", marker)
	}
	// UTF-16 that is malformed has been decoded to U+FFFD.
	if c.encoding != nil && strings.ContainsRune(c.text, utf8.RuneError) {
		return refuse(call.Failed, "The file has damaged UTF-16 characters, which a change would lose. Use a command instead.")
	}
	if !strings.ContainsFunc(added, isPlaceholder) {
		return nil
	}
	checked := map[rune]bool{'␊': true}
	for rest := []byte(unixLines(c.text)); len(rest) > 0; rest = rest[1:] {
		if shown, size := picture(rest); size > 0 && !checked[shown] {
			if checked[shown] = true; strings.ContainsRune(added, shown) {
				return refuse(call.Failed, "%c stands for a control character in the file, and would replace it. "+
					"Edit around it, or give the character itself.", shown)
			}
		}
	}
	return nil
}

// restore gives text what Read does not show: the file's byte order mark and line ends.
// Text with a CRLF in it has chosen its own line ends.
func (c content) restore(text string) (string, error) {
	old, marked := strings.CutPrefix(c.text, byteOrderMark)
	mark := ""
	if marked {
		mark, text = byteOrderMark, strings.TrimPrefix(text, byteOrderMark)
	}
	if strings.Contains(text, "\r\n") {
		return mark + text, nil
	}
	unended := old[strings.LastIndexByte(old, '\n')+1:]
	if last := strings.TrimSuffix(unended, "\r"); unended != "" && strings.HasSuffix("\n"+text, "\n"+last+"\n") {
		text = strings.TrimSuffix(text, last+"\n") + unended
	}
	switch dos, all := strings.Count(old, "\r\n"), strings.Count(old, "\n"); {
	case dos == 0:
		return mark + text, nil
	case dos == all:
		return mark + strings.ReplaceAll(text, "\n", "\r\n"), nil
	case all > maxMixedLines:
		return "", refuse(call.Failed, "The file mixes CRLF and LF, and has too many lines for Write to keep them. Use Edit.")
	}
	return mark + withMixedEnds(text, strings.Split(old[:len(old)-len(unended)-1], "\n")), nil
}

// withMixedEnds ends each line of text like the old line that it repeats or replaces.
// The old lines are split at LF, so those that ended in CRLF still have the CR.
func withMixedEnds(text string, old []string) string {
	const repeated = -1
	places := map[string]int{}
	for i, line := range old {
		line = strings.TrimSuffix(line, "\r")
		if _, seen := places[line]; seen {
			i = repeated
		}
		places[line] = i
	}
	var result strings.Builder
	next := 0
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		isAt := func(i int) bool { return i < len(old) && strings.TrimSuffix(old[i], "\r") == line }
		if at, ok := places[line]; ok && at != repeated {
			next = at
		} else if !isAt(next) && isAt(next+1) {
			next++
		}
		result.WriteString(line)
		if ended && strings.HasSuffix(old[min(next, len(old)-1)], "\r") {
			result.WriteByte('\r')
		}
		if ended {
			result.WriteByte('\n')
		}
		if isAt(next) {
			next++
		}
	}
	return result.String()
}
