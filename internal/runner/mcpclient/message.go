package mcpclient

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	methodInitialize = "initialize"
	methodDiscover   = "server/discover"
	methodPing       = "ping"
)

// ServerError is a request that the server answered with an error. Its Code
// is 0 if the error did not come as JSON-RPC.
type ServerError = jsonrpc.Error

const (
	// CodeInvalidParams is the Code for an unknown tool or malformed arguments.
	CodeInvalidParams = jsonrpc.CodeInvalidParams
	// CodeHeaderMismatch is the Code for a call that lacks a MirroredArgument.
	CodeHeaderMismatch = mcp.CodeHeaderMismatch
)

func isRefusal(err error) bool {
	_, ok := errors.AsType[*ServerError](err)
	return ok
}

// request is a JSON-RPC request, or with no ID a notification.
type request struct {
	Version string `json:"jsonrpc"`
	ID      int64  `json:"id,omitzero"`
	Method  string `json:"method"`
	Params  params `json:"params,omitzero"`

	revision string
	call     Call
	maxBytes int64
	// asker takes the questions that come on the request's own stream.
	asker *asker
}

// params has the parameters of every method that this client sends.
type params struct {
	Meta         meta                   `json:"_meta,omitzero"`
	Revision     string                 `json:"protocolVersion,omitzero"`
	Capabilities *capabilities          `json:"capabilities,omitzero"`
	Client       *mcp.Implementation    `json:"clientInfo,omitzero"`
	Cursor       *string                `json:"cursor,omitzero"`
	Name         *string                `json:"name,omitzero"`
	State        jsontext.Value         `json:"requestState,omitzero"`
	Answers      map[string]call.Answer `json:"inputResponses,omitempty"`
	URI          string                 `json:"uri,omitzero"`
	RequestID    int64                  `json:"requestId,omitzero"`
}

type meta struct {
	Revision      string              `json:"io.modelcontextprotocol/protocolVersion,omitzero"`
	Client        *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo,omitzero"`
	Capabilities  *capabilities       `json:"io.modelcontextprotocol/clientCapabilities,omitzero"`
	ProgressToken int64               `json:"progressToken,omitzero"`
	Traceparent   string              `json:"traceparent,omitzero"`
	Tracestate    string              `json:"tracestate,omitzero"`
}

// encode returns the request as one line. A call's arguments are copied in
// afterwards, because an encoder would scan them again.
func (r request) encode() []byte {
	r.Version = "2.0"
	// With these options, no value of these types fails to encode.
	line, _ := json.Marshal(&r, call.Lenient, jsontext.PreserveRawStrings(true))
	if len(r.call.Arguments) == 0 {
		return append(line, '\n')
	}
	return slices.Concat(bytes.TrimSuffix(line, []byte("}}")), []byte(`,"arguments":`), oneLine(r.call.Arguments), []byte("}}\n"))
}

// oneLine removes the line breaks from valid JSON, which has them only between tokens.
func oneLine(value []byte) []byte {
	for _, lineBreak := range [][]byte{{'\n'}, {'\r'}} {
		if bytes.Contains(value, lineBreak) {
			value = bytes.ReplaceAll(value, lineBreak, nil)
		}
	}
	return value
}

// cancellation returns the notification that cancels the request, if MCP allows that.
func (r request) cancellation() (notification request, allowed bool) {
	return request{Method: "notifications/cancelled", Params: params{RequestID: r.ID}, revision: r.revision}, r.Method != methodInitialize
}

// message is anything that a server sends.
type message struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
	Result  *result        `json:"result"`
	Error   *ServerError   `json:"error"`
}

// byteOrderMark starts the output of some .NET programs, and may start a stream of events.
var byteOrderMark = []byte("\uFEFF")

// allowDuplicates accepts a repeated key, as every MCP SDK does.
var allowDuplicates = jsontext.AllowDuplicateNames(true)

// decodeMessages returns one message, or those of a batch, which a server of
// revision 2025-03-26 may send. Their content blocks are parts of data.
func decodeMessages(data []byte) ([]message, error) {
	data = bytes.TrimPrefix(data, byteOrderMark)
	var messages batch
	err := json.Unmarshal(data, &messages, allowDuplicates)
	if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		// Bad UTF-8 and halves of surrogate pairs are rare, so only a message that has them pays to replace them.
		if data, err = jsontext.AppendFormat(nil, data, call.Lenient); err == nil {
			err = json.Unmarshal(data, &messages, allowDuplicates)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, m := range messages {
		if m.Result != nil {
			m.Result.Content.takeFrom(data)
		}
	}
	return messages, nil
}

// batch is one message or an array of them.
type batch []message

func (b *batch) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '[' {
		return json.UnmarshalDecode(decoder, (*list[message])(b))
	}
	*b = make(batch, 1)
	return json.UnmarshalDecode(decoder, &(*b)[0])
}

// list is an array of at most maxItems.
type list[T any] []T

func (l *list[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*l = nil
	return readArray(decoder, func() error {
		*l = append(*l, *new(T))
		return json.UnmarshalDecode(decoder, &(*l)[len(*l)-1])
	})
}

// maxItems bounds a result's blocks, a list's tools and a batch's messages,
// since an item of two bytes takes far more than that in memory.
const maxItems = 100_000

var errTooManyItems = fmt.Errorf("the reply has more than %d content blocks, tools or messages", maxItems)

// readArray calls read for each item of the next value, which is an array or null.
func readArray(decoder *jsontext.Decoder, read func() error) error {
	if start, err := decoder.ReadToken(); err != nil || start.Kind() == 'n' {
		return err
	} else if start.Kind() != '[' {
		return errors.New("an array is needed")
	}
	for count := 0; decoder.PeekKind() != ']'; count++ {
		if count == maxItems {
			return errTooManyItems
		}
		if err := read(); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

func malformed(cause error) error {
	if errors.Is(cause, errTooManyItems) {
		return errTooManyItems
	}
	return fmt.Errorf("the reply is not valid MCP: %w", cause)
}

// parseID returns 0 for an ID or a progress token that this client cannot have sent.
func parseID(value []byte) int64 {
	id, _ := strconv.ParseInt(string(bytes.Trim(value, `"`)), 10, 64)
	return id
}

func (m message) hasID() bool { return len(m.ID) > 0 && m.ID.Kind() != 'n' }

// replyTo returns the ID of the request that the message answers, or 0. A line
// of a JSON log may well have an "id" too, but has no version.
func (m message) replyTo() int64 {
	if m.Version == "" || m.Method != "" {
		return 0
	}
	return parseID(m.ID)
}

// outcome is how a request ended.
type outcome struct {
	result *result
	err    error
}

func (m message) outcome() outcome {
	if m.Error != nil {
		return outcome{err: m.Error}
	} else if m.Result == nil {
		return outcome{err: malformed(errors.New("it has no result"))}
	}
	return outcome{result: m.Result}
}

// progress returns what a progress notification says, and the ID of its request. For any other message the ID is 0.
func (m message) progress() (id int64, event call.Event) {
	var p struct {
		Token    jsontext.Value `json:"progressToken"`
		Progress float64        `json:"progress"`
		Total    float64        `json:"total"`
		Message  string         `json:"message"`
	}
	if m.Method != "notifications/progress" || json.Unmarshal(m.Params, &p, allowDuplicates) != nil {
		return 0, call.Event{}
	}
	return parseID(p.Token), call.Event{Progress: p.Progress, Total: p.Total, Message: p.Message}
}

// buffers hold the lines of streams while they are read. Without reuse, a large reply allocates three times its size.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(buffer *bytes.Buffer) {
	buffer.Reset()
	buffers.Put(buffer)
}

// readLine adds a line to the buffer. It stops early, with ErrTooLarge, if the buffer grows past limit.
func readLine(reader *bufio.Reader, buffer *bytes.Buffer, limit func() int64) error {
	for {
		chunk, err := reader.ReadSlice('\n')
		if buffer.Write(chunk); int64(buffer.Len()) > limit() {
			return ErrTooLarge
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
