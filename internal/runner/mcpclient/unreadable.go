package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
)

// ErrGarbled comes with the end of a request's context, and may be why no reply came in time.
var ErrGarbled = errors.New("the server wrote a message and other text on one line of its standard output, where only messages may go")

// salvage deals with a line that is no message. Servers do print banners and
// logs here, against the rules. But nobody should wait for a reply that came broken.
func (s *stdio) salvage(line []byte, cause error) {
	if !mentionsVersion(line) {
		return
	}
	leading, trailing := leadingID.FindSubmatch(line), trailingID.FindSubmatch(line[max(0, len(line)-edgeBytes):])
	if !startsReply.Match(line) || leading == nil && trailing == nil {
		// What follows other text may be a reply, or a log of one from some other
		// server with the same ID. To guess could give a call another's result.
		s.garbled.Add(1)
		return
	}
	s.refuse(leading, malformed(cause))
	s.refuse(trailing, malformed(cause))
}

func mentionsVersion(text []byte) bool { return bytes.Contains(text, []byte(`"jsonrpc"`)) }

// maxSkippedBytes is where a line is taken to be endless.
const maxSkippedBytes = 256 << 20

// edgeBytes is how much of each end of a line is searched for its ID.
const edgeBytes = 128

// A reply's ID stands before or after its result, with at most the version beside it.
const versionMember, idMember = `\s*"jsonrpc"\s*:\s*"2.0"\s*`, `\s*"id"\s*:\s*(\d+)\s*`

var (
	leadingID   = regexp.MustCompile(`^\s*\{(?:` + versionMember + `,)?` + idMember + `,`)
	startsReply = regexp.MustCompile(`^\s*\{(?:` + versionMember + `,|` + idMember + `,)*\s*"(?:result|error)"`)
	trailingID  = regexp.MustCompile(`,` + idMember + `(?:,` + versionMember + `)?\}\s*$`)
)

// skip passes over the rest of a line that is too long, and fails only the
// request that it answers. It reports whether the line had an end.
func (s *stdio) skip(reader *bufio.Reader, start []byte) bool {
	s.refuse(leadingID.FindSubmatch(start[:edgeBytes]), ErrTooLarge)
	tail := bytes.Clone(start[len(start)-edgeBytes:])
	for skipped := 0; tail[len(tail)-1] != '\n'; {
		chunk, err := reader.ReadSlice('\n')
		if skipped += len(chunk); skipped > maxSkippedBytes || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
		tail = append(tail, chunk[max(0, len(chunk)-edgeBytes):]...)
		tail = tail[len(tail)-edgeBytes:]
	}
	s.refuse(trailingID.FindSubmatch(tail), ErrTooLarge)
	return true
}

func (s *stdio) refuse(match [][]byte, cause error) {
	if match != nil {
		s.finish(parseID(match[1]), outcome{err: cause}, 0)
	}
}
