package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Revisions of the protocol are dates, so they compare as strings.
const (
	// modernVersion is the first in which each request stands alone.
	// Clients of the earlier, legacy revisions begin with initialize.
	modernVersion       = "2026-07-28"
	newestLegacyVersion = "2025-11-25"
	// linksVersion added resource links, and the HTTP header that names a revision.
	linksVersion = "2025-06-18"
	// audioVersion added audio, and streamable HTTP.
	audioVersion = "2025-03-26"
)

var versions = sdk.SupportedProtocolVersions()

// envelope is the JSON-RPC part of a message. The ID stays as it was written,
// because the SDK's type would round a number that is not a 64-bit integer.
type envelope struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *jsonrpc.Error  `json:"error,omitempty"`
}

// request is any message from a client. It has the parameters of every method
// served, so that one pass decodes it.
type request struct {
	envelope
	Params struct {
		Meta struct {
			Version       string              `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities  *clientCapabilities `json:"io.modelcontextprotocol/clientCapabilities"`
			ProgressToken json.RawMessage     `json:"progressToken"`
			Traceparent   string              `json:"traceparent"`
			Tracestate    string              `json:"tracestate"`
		} `json:"_meta"`
		ProtocolVersion string                        `json:"protocolVersion"`
		Capabilities    *clientCapabilities           `json:"capabilities"`
		URI             string                        `json:"uri"`
		RequestState    string                        `json:"requestState"`
		InputResponses  map[string]json.RawMessage    `json:"inputResponses"`
		Cursor          string                        `json:"cursor"`
		Name            string                        `json:"name"`
		Arguments       json.RawMessage               `json:"arguments"`
		RequestID       json.RawMessage               `json:"requestId"`
		Notifications   sdk.NotificationSubscriptions `json:"notifications"`
	} `json:"params"`
}

func (r *request) modern() bool { return r.Params.Meta.Version >= modernVersion }

// parse is lenient, since models write the arguments, and a protocol error would end the agent's run.
func parse(data []byte) (*request, *reply) {
	var r request
	err := jsonv2.Unmarshal(data, &r, call.Lenient)
	mistyped, _ := errors.AsType[*jsonv2.SemanticError](err)
	if mistyped != nil {
		// Decoding stops at a wrong type, and the ID may come after it.
		err = jsonv2.Unmarshal(data, &r.envelope, call.Lenient)
	}
	switch malformed, _ := errors.AsType[*jsontext.SyntacticError](err); {
	case !utf8.Valid(data):
		return nil, badRequest(nil, jsonrpc.CodeParseError, "the message is not UTF-8")
	case malformed != nil:
		return nil, badRequest(nil, jsonrpc.CodeParseError, "the message is not JSON: %v", err)
	case r.ID != nil && !isID(r.ID):
		return nil, badRequest(nil, jsonrpc.CodeInvalidRequest, "id must be a string or a number")
	case err != nil || r.JSONRPC != "2.0" || r.Method == "" && r.Result == nil && r.Error == nil:
		return nil, badRequest(r.ID, jsonrpc.CodeInvalidRequest, `a message must be an object with "jsonrpc": "2.0" and a method's name`)
	case mistyped != nil && r.ID != nil:
		return nil, badRequest(r.ID, jsonrpc.CodeInvalidParams, "%.128s has the wrong type", mistyped.JSONPointer)
	}
	return &r, nil
}

// isID reports whether a JSON value is a string or a number.
func isID(value json.RawMessage) bool {
	kind := jsontext.Value(value).Kind()
	return kind == jsontext.KindString || kind == jsontext.KindNumber
}

// message is one line of JSON.
type message = call.Pieces

// framed puts a message between the texts with which its transport frames it.
func framed(before string, m message, after string) message {
	return slices.Concat(message{[]byte(before)}, m, message{[]byte(after)})
}

// array joins messages into a JSON array.
func array(elements []message) message {
	joined, comma := append(make(message, 0, 2*len(elements)+2), []byte("[")), []byte(",")
	for i, element := range elements {
		if i > 0 {
			joined = append(joined, comma)
		}
		joined = append(joined, element...)
	}
	return append(joined, []byte("]"))
}

// reply answers a request. It has no message if the client is to get none.
type reply struct {
	message message
	// status is the HTTP status, where MCP requires another than 200.
	status int
	// wait is set instead if the request takes time. It must be called, and does the work.
	wait func() *reply
}

// final waits, if it has to, for the reply that is to be sent.
func (r *reply) final() *reply {
	if r.wait != nil {
		return r.wait()
	}
	return r
}

// result returns a successful reply with these members of a JSON object.
func (s *Server) result(r *request, members ...[]byte) *reply {
	return s.resultWithMeta(r, sdk.Meta{}, members...)
}

// uncachedResult is result for a method whose answers a modern client may otherwise cache.
func (s *Server) uncachedResult(r *request, own ...[]byte) *reply {
	if r.modern() {
		own = append([][]byte{members(uncached), []byte(",")}, own...)
	}
	return s.result(r, own...)
}

// resultWithMeta is result with a _meta, to which it may add.
func (s *Server) resultWithMeta(r *request, meta sdk.Meta, members ...[]byte) *reply {
	head := slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), r.ID, []byte(`,"result":{`))
	if r.modern() {
		head = append(head, `"resultType":"complete",`...)
		meta[sdk.MetaKeyServerInfo] = s.infoJSON
	}
	if len(meta) > 0 {
		head = fmt.Appendf(head, `"_meta":%s,`, encode(meta))
	}
	return &reply{message: slices.Concat(message{head}, members, message{[]byte("}}")})}
}

func errorReply(id json.RawMessage, status int, err jsonrpc.Error) *reply {
	return &reply{status: status, message: message{encode(envelope{JSONRPC: "2.0", ID: id, Error: &err})}}
}

func badRequest(id json.RawMessage, code int64, format string, args ...any) *reply {
	return errorReply(id, http.StatusBadRequest, jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)})
}

func notification(method string, params sdk.Params) message {
	return message{fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/%s","params":%s}`, method, encode(params))}
}

// encode is for small values that cannot fail to encode.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// members encodes an object without its braces.
func members(object any) []byte {
	data := encode(object)
	return data[1 : len(data)-1]
}
