package mcpclient

import (
	"bufio"
	"bytes"
	"strconv"
	"time"
)

// eventReader reads a stream of server-sent events.
type eventReader struct {
	reader   *bufio.Reader
	maxBytes int64
	// lastID and retry say where and when to resume the stream.
	lastID string
	retry  time.Duration
}

// minRetry keeps a server from making the client poll in a tight loop.
const minRetry = 50 * time.Millisecond

// next replaces the buffer's contents with the data of the next event that has any.
func (e *eventReader) next(data *bytes.Buffer) error {
	data.Reset()
	for id := e.lastID; ; {
		start := data.Len()
		if err := readLine(e.reader, data, func() int64 { return e.maxBytes }); err != nil {
			return err
		}
		line := data.Bytes()[start:]
		text := bytes.TrimRight(bytes.TrimPrefix(line, byteOrderMark), "\r\n")
		field, value, _ := bytes.Cut(text, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			// The line stays in the buffer, with spaces in place of its name, so that it is not copied.
			copy(line, bytes.Repeat([]byte(" "), bytes.Index(line, field)+len("data:")))
			continue
		case "id":
			id = string(value)
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.retry = max(time.Duration(milliseconds)*time.Millisecond, minRetry)
			}
		}
		if data.Truncate(start); len(text) == 0 {
			if e.lastID = id; start > 0 {
				return nil
			}
		}
	}
}
