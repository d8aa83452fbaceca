package mcpclient

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// refusal returns the error of a response whose status is not a success.
func (s *streamable) refusal(response *http.Response) error {
	status := response.StatusCode
	if response.Request.Method == http.MethodGet {
		// A server with no route for GET says 404, and has not forgotten the session.
		return &ServerError{Message: response.Status}
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	// The rule for a forgotten session is 404, but servers copied from the TypeScript SDK's example say 400.
	forgotten := status == http.StatusNotFound || status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(body), []byte("session"))
	if s.session != "" && forgotten {
		s.lost.Store(true)
		return notDelivered{errors.New("the server has forgotten the session")}
	}
	var m struct {
		Error ServerError `json:"error"`
	}
	if json.Unmarshal(body, &m) != nil || m.Error.Message == "" {
		m.Error = ServerError{Message: fmt.Sprintf("HTTP %d %s: %.300q", status, http.StatusText(status), bytes.TrimSpace(body))}
	}
	switch code := m.Error.Code; {
	case status == http.StatusUnauthorized:
		return &ServerError{Message: m.Error.Message + " (check the credentials in the headers)"}
	case status == http.StatusForbidden:
		// The code is dropped, so that the arguments are not blamed.
		return &ServerError{Message: m.Error.Message}
	case status == http.StatusMethodNotAllowed:
		m.Error.Message += " (the URL must be of streamable HTTP, often /mcp, not of the older HTTP+SSE transport)"
	case code == mcp.CodeUnsupportedProtocolVersion:
		// The server has been replaced by one that speaks another revision.
		s.lost.Store(true)
		return notDelivered{&m.Error}
	case code == CodeInvalidParams || code == CodeHeaderMismatch || code == mcp.CodeMissingRequiredClientCapabilities:
		// These are about one call, from a server that has understood it.
	case status == http.StatusBadRequest && s.session == "":
		// The server may have been replaced by one that wants a session.
		s.lost.Store(true)
	}
	return &m.Error
}
