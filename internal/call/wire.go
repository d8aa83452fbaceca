package call

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Path is the runner's route. Both ways, a line of JSON describes the large
// values, which follow it as plain bytes, so that nobody escapes or scans them again.
//
// A request is an Invocation's line and then its arguments. A reply is a line
// for each event, and then an error's line, or a result's line and its bytes.
const Path = "/v2/run"

const (
	maxLineBytes   = 8 << 20
	maxResultBytes = 128 << 20
)

// EncodeInvocation returns the body of a request.
func EncodeInvocation(call *Invocation) []byte {
	return slices.Concat(encodeLine(call), call.Arguments)
}

func encodeLine(value any) []byte {
	line, _ := JSONLine(value) // Strings and numbers always encode.
	return line
}

// DecodeInvocation reads the body of a request. It refuses a field that it
// does not know, since that could be a restriction from a newer gateway.
func DecodeInvocation(body []byte) (*Invocation, error) {
	line, arguments, _ := bytes.Cut(body, []byte("\n"))
	call := &Invocation{Arguments: arguments}
	return call, json.Unmarshal(line, call, json.RejectUnknownMembers(true), Lenient)
}

// replyLine is one line of a reply, which has an event, an error or a result.
type replyLine struct {
	Event  *Event  `json:"event,omitzero"`
	Error  *Error  `json:"error,omitzero"`
	Result *Result `json:"result,omitzero"`
	// Blocks and Structured give the sizes of what follows a result's line, in that order.
	Blocks     []blockSizes `json:"blocks,omitzero"`
	Structured uint32       `json:"structured,omitzero"`
}

type blockSizes struct {
	Kind    Kind   `json:"kind"`
	JSON    uint32 `json:"json,omitzero"`
	Head    uint32 `json:"head,omitzero"`
	Omitted int64  `json:"omitted,omitzero"`
	Tail    uint32 `json:"tail,omitzero"`
}

// WriteEvent writes a part of a reply.
func WriteEvent(w io.Writer, event Event) error {
	_, err := w.Write(encodeLine(replyLine{Event: &event}))
	return err
}

// EncodeResult returns the end of a reply, in pieces that share the result's memory where they can.
func EncodeResult(result Result) Pieces {
	head, pieces := replyLine{Result: &result, Structured: uint32(len(result.Structured))}, make(Pieces, 1, 3*len(result.Content)+2)
	for _, b := range result.Content {
		head.Blocks = append(head.Blocks, blockSizes{b.Kind, uint32(len(b.JSON)), uint32(len(b.Head)), b.Omitted, uint32(len(b.Tail))})
		pieces = append(pieces, b.JSON, []byte(b.Head), []byte(b.Tail))
	}
	pieces[0] = encodeLine(head)
	return append(pieces, result.Structured)
}

// ReadReply passes on a reply's events, and returns its result. The error is
// an *Error if the runner sent one, and anything else if the reply is broken.
func ReadReply(reply io.Reader, events Events) (Result, error) {
	limited := &io.LimitedReader{R: reply}
	reader := bufio.NewReaderSize(limited, 1<<10)
	for {
		limited.N = maxLineBytes
		var line replyLine
		text, err := reader.ReadBytes('\n')
		if err == nil {
			err = json.Unmarshal(text, &line, Lenient)
		}
		switch {
		case err != nil:
			return Result{}, fmt.Errorf("its reply is not a result: %w", err)
		case line.Error != nil:
			return Result{}, line.Error
		case line.Event != nil:
			events(*line.Event)
		case line.Result == nil || line.Result.Status == "":
			return Result{}, errors.New("its reply is not a result")
		default:
			limited.N = maxResultBytes
			return line.readResult(reader)
		}
	}
}

func (line *replyLine) readResult(reader io.Reader) (Result, error) {
	size := int64(line.Structured)
	for _, b := range line.Blocks {
		size += int64(b.JSON) + int64(b.Head) + int64(b.Tail)
	}
	if size > maxResultBytes {
		return Result{}, fmt.Errorf("its result is over %d MiB", maxResultBytes>>20)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(reader, data); err != nil {
		return Result{}, fmt.Errorf("its result is cut short: %w", err)
	}
	take := func(size uint32) (piece []byte) {
		if size > 0 {
			piece, data = slices.Clip(data[:size]), data[size:]
		}
		return piece
	}
	result, valid := *line.Result, true
	result.Content = make([]Block, len(line.Blocks))
	for i, b := range line.Blocks {
		block := &result.Content[i]
		*block = Block{Kind: b.Kind, JSON: take(b.JSON), Output: Output{string(take(b.Head)), b.Omitted, string(take(b.Tail))}}
		// These bytes are copied into MCP messages, and a runner shares its pod with the commands that a model wrote.
		switch {
		case block.isOwn():
		case block.Kind == Text && result.Tokens == 0:
			// The text is going to be counted, and decoding checks it too.
			valid = valid && isOneLine(block.JSON) && block.decode() == nil
		default:
			valid = valid && IsObject(block.JSON) && isValidLine(block.JSON)
		}
	}
	if result.Structured = take(line.Structured); !valid || result.Structured != nil && !isValidLine(result.Structured) {
		return Result{}, errors.New("its result holds broken JSON")
	}
	return result, nil
}

func isValidLine(value []byte) bool {
	return isOneLine(value) && jsontext.Value(value).IsValid(Lenient)
}

func isOneLine(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0
}
