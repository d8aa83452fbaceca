package mcpclient

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// refusal returns the error of a response whose status is not a success.
// added are the headers that the caller added to its request.
func (s *streamable) refusal(response *http.Response, added http.Header) error {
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
	redactor := newRedactor(response.Request, added)
	if json.Unmarshal(body, &m) != nil || m.Error.Message == "" {
		m.Error = ServerError{Message: fmt.Sprintf("HTTP %d %s: %.300q", status, http.StatusText(status), redactor.Replace(string(bytes.TrimSpace(body))))}
	} else {
		m.Error.Message = redactor.Replace(m.Error.Message)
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

// minSecretLength keeps a value such as the 2 of "?v=2" from being removed all over a message.
const minSecretLength = 4

// newRedactor removes whatever in a request may be a credential. Some servers
// quote those when they refuse it, and a model reads the refusal.
func newRedactor(request *http.Request, added http.Header) *strings.Replacer {
	user, password, _ := request.BasicAuth()
	values := []string{cmp.Or(password, user)}
	for _, list := range request.URL.Query() {
		values = append(values, list...)
	}
	for name := range added {
		if name != "Host" {
			values = append(values, added[name]...)
		}
	}
	if request.URL.User != nil {
		values = append(values, request.Header.Get("Authorization"))
	}
	var secrets []string
	for _, value := range values {
		// A server may quote only the token of "Bearer token", or the value of "name=value".
		secrets = append(secrets, value)
		secrets = append(secrets, strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ,;="`, r) })...)
	}
	// The longest goes first, so that one which starts with another is removed whole.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			pairs = append(pairs, secret, "[redacted]", url.QueryEscape(secret), "[redacted]", strings.ReplaceAll(secret, "/", `\/`), "[redacted]")
		}
	}
	return strings.NewReplacer(pairs...)
}
