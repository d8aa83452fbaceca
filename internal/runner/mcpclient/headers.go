package mcpclient

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

func setProtocolHeaders(header http.Header, r request, session, lastEventID string) {
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, "+eventStream)
	setIfAny := func(name, value string) {
		if value != "" {
			header.Set(name, value)
		}
	}
	setIfAny(sessionHeader, session)
	setIfAny("Traceparent", r.Params.Meta.Traceparent)
	setIfAny("Tracestate", r.Params.Meta.Tracestate)
	setIfAny("Last-Event-ID", lastEventID)
	setIfAny("Mcp-Protocol-Version", r.revision)
	if r.revision != statelessRevision {
		return
	}
	setIfAny("Mcp-Method", r.Method)
	setIfAny("Mcp-Name", headerValue(r.Params.URI))
	if r.Params.Name == nil {
		return
	}
	header.Set("Mcp-Name", headerValue(r.call.Name))
	if len(r.call.Mirrored) == 0 {
		return
	}
	arguments, _ := schema.Parse(r.call.Arguments)
	for _, mirrored := range r.call.Mirrored {
		if value, ok := mirrored.textIn(arguments); ok {
			header.Set("Mcp-Param-"+mirrored.header, headerValue(value))
		}
	}
}

// MirroredArgument is an argument whose schema has x-mcp-header.
type MirroredArgument struct {
	path   []string
	header string
}

const mirrorKeyword = "x-mcp-header"

// MirroredArguments returns those of a tool's input schema. A server refuses a
// call that does not repeat them in its headers.
func MirroredArguments(inputSchema json.RawMessage) []MirroredArgument {
	if !bytes.Contains(inputSchema, []byte(mirrorKeyword)) {
		return nil
	}
	root, _ := schema.Parse(inputSchema)
	found, _ := findMirrored(root)
	return found
}

// tokenCharacters are those of a header's name, by RFC 9110.
const tokenCharacters = "!#$%&'*+-.^_`|~0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// findMirrored returns the arguments that can be sent as headers, and a breach of MCP's rules for them, if any.
func findMirrored(root *schema.Node) (found []MirroredArgument, fault error) {
	taken := map[string]bool{}
	var visit func(s *schema.Node, path []string, reachable bool)
	visit = func(s *schema.Node, path []string, reachable bool) {
		switch header := s.Get(mirrorKeyword).Str(); {
		case s.Get(mirrorKeyword) == nil:
		case !reachable || len(path) == 0:
			fault = fmt.Errorf(`%s %.64q is not on a parameter that "properties" alone lead to`, mirrorKeyword, header)
		case header == "" || strings.Trim(header, tokenCharacters) != "":
			fault = fmt.Errorf("%s %.64q is not a header's name", mirrorKeyword, header)
		case taken[strings.ToLower(header)]:
			fault = fmt.Errorf("%s %.64q is on two parameters", mirrorKeyword, header)
		default:
			taken[strings.ToLower(header)] = true
			found = append(found, MirroredArgument{path: path, header: header})
			if s.HasType("number") || s.HasType("object") || s.HasType("array") || s.Get("type").Str() == "null" {
				fault = fmt.Errorf("%s %.64q is not on a string, an integer or a boolean", mirrorKeyword, header)
			}
		}
		for step, inner := range s.Subschemas() {
			visit(inner, append(slices.Clip(path), step.Name), reachable && step.Keyword == "properties")
		}
	}
	visit(root, nil, true)
	return found, fault
}

// textIn returns the argument's value as text, if it is a string, a number or a boolean.
func (m MirroredArgument) textIn(arguments *schema.Node) (string, bool) {
	value := arguments
	for _, name := range m.path {
		value = value.Get(name)
	}
	switch {
	case value.Is(schema.Number) && strings.ContainsAny(value.Text, ".eE"):
		// 42.0 and 1e3 are integers too, which a header has to spell in plain digits.
		return strconv.FormatFloat(value.Float(), 'f', -1, 64), true
	case value.Is(schema.Number) || value.Is(schema.String) || value.Is(schema.Bool):
		return value.Text, true
	}
	return "", false
}

// headerValue wraps text that a header cannot carry as it is.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	plain := text == strings.TrimSpace(text) && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if plain && (!strings.HasPrefix(text, prefix) || !strings.HasSuffix(text, suffix)) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}
