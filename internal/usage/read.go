package usage

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolcrib/toolcrib/internal/call"
)

// maxLineBytes is some twenty times the longest line that a gateway can log.
const maxLineBytes = 64 << 10

// Read adds the calls in a log, and skips every other line. Several
// logs may be read at once.
func (l *Log) Read(r io.Reader) error {
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(make([]byte, maxLineBytes), maxLineBytes)
	scanner.Split(shortLines())
	for scanner.Scan() {
		if err := l.add(parse(scanner.Bytes())); err != nil {
			return err
		}
	}
	return scanner.Err()
}

// shortLines splits text into lines that are not empty. One that is too long
// to be a gateway's comes as an empty token, and is never held in memory.
func shortLines() bufio.SplitFunc {
	tooLong := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		start := 0
		if !tooLong {
			start = len(data) - len(bytes.TrimLeft(data, "\r\n"))
		}
		line := data[start:]
		end := bytes.IndexAny(line, "\r\n")
		switch {
		case end >= 0:
			line = line[:end]
		case len(line) >= maxLineBytes:
			tooLong = true
			return len(data), nil, nil
		case !atEOF || len(line) == 0:
			return start, nil, nil
		}
		advance := start + len(line)
		if tooLong {
			line, tooLong = line[:0], false
		}
		return advance, line, nil
	}
}

var eventMark = []byte(call.LogEvent)

// parse reads the call in a line, whatever prefix a log tool gave it. It returns nil for any other line, and an
// error for a damaged call.
func parse(text []byte) (line *call.LogLine, damage error) {
	if !bytes.Contains(text, eventMark) {
		return nil, nil
	}
	line = &call.LogLine{}
	damage = json.Unmarshal(object(text), line)
	switch {
	case damage == nil && line.Event == call.LogEvent && line.Policy != "" && line.ContextWindow > 0:
		return line, nil
	case !bytes.Contains(text, []byte("contextWindow")):
		return nil, nil
	case damage == nil:
		return nil, errors.New("it lacks an event, a policy or a contextWindow, or is wrapped in other JSON")
	}
	return nil, damage
}

// object cuts a line's JSON object out of the text around it. It skips braces that open no JSON, as in the prefix
// {pod="a"}.
func object(text []byte) []byte {
	text = text[:bytes.LastIndexByte(text, '}')+1]
	for {
		start := bytes.IndexByte(text, '{')
		if start < 0 {
			return nil
		}
		if bytes.HasPrefix(bytes.TrimLeft(text[start+1:], " \t"), []byte(`"`)) {
			return text[start:]
		}
		text = text[start+1:]
	}
}
