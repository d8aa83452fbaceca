package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
)

// ErrGarbled is joined to a timeout or a cancellation when the reply may have been lost in this way.
var ErrGarbled = errors.New("the server wrote a message and other text on one line of its standard output, where only messages may go")

// receiveUnreadable handles a line that is not a message. Banners and logs are
// skipped, but a malformed reply fails its request, which would otherwise time out.
func (s *stdio) receiveUnreadable(line []byte, cause error) {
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
	s.failMatch(leading, malformed(cause))
	s.failMatch(trailing, malformed(cause))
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

// skip discards the rest of a line that is too long, and fails only the
// request that it answers. It reports whether the line had an end.
func (s *stdio) skip(reader *bufio.Reader, start []byte) bool {
	s.failMatch(leadingID.FindSubmatch(start[:edgeBytes]), ErrTooLarge)
	tail := bytes.Clone(start[len(start)-edgeBytes:])
	for skipped := 0; tail[len(tail)-1] != '\n'; {
		chunk, err := reader.ReadSlice('\n')
		if skipped += len(chunk); skipped > maxSkippedBytes || err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
		tail = append(tail, chunk[max(0, len(chunk)-edgeBytes):]...)
		tail = tail[len(tail)-edgeBytes:]
	}
	s.failMatch(trailingID.FindSubmatch(tail), ErrTooLarge)
	return true
}

// failMatch fails the request whose ID was matched, if one was.
func (s *stdio) failMatch(match [][]byte, cause error) {
	if match != nil {
		s.finish(parseID(match[1]), outcome{err: cause}, 0)
	}
}
