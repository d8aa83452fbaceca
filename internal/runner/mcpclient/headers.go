package mcpclient

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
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
	setIfAny("Last-Event-ID", lastEventID)
	setIfAny("Mcp-Protocol-Version", r.revision)
	if r.revision != statelessRevision {
		return
	}
	setIfAny("Mcp-Method", r.Method)
	if r.call == nil {
		return
	}
	header.Set("Mcp-Name", headerValue(r.call.Name))
	for _, mirrored := range r.call.Mirrored {
		if value, ok := scalarAt(r.call.Arguments, mirrored.path); ok {
			header.Set("Mcp-Param-"+mirrored.header, headerValue(value))
		}
	}
}

// MirroredArgument is an argument whose schema has x-mcp-header.
type MirroredArgument struct {
	path   []string
	header string
}

// MirroredArguments finds them in a tool's input schema. A server refuses a
// call whose headers lack one.
func MirroredArguments(inputSchema json.RawMessage) []MirroredArgument {
	return mirroredBelow(inputSchema, nil)
}

func mirroredBelow(schema json.RawMessage, path []string) []MirroredArgument {
	var node struct {
		Header     string                     `json:"x-mcp-header"`
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if !bytes.Contains(schema, []byte("x-mcp-header")) || json.Unmarshal(schema, &node) != nil {
		return nil
	}
	var found []MirroredArgument
	if node.Header != "" {
		found = append(found, MirroredArgument{path: path, header: node.Header})
	}
	for name, property := range node.Properties {
		found = append(found, mirroredBelow(property, append(slices.Clip(path), name))...)
	}
	return found
}

// scalarAt returns the text of the string, number or boolean at path.
func scalarAt(value json.RawMessage, path []string) (string, bool) {
	for _, name := range path {
		var members map[string]json.RawMessage
		if json.Unmarshal(value, &members) != nil {
			return "", false
		}
		value = members[name]
	}
	if len(value) == 0 || strings.ContainsRune("{[n", rune(value[0])) {
		return "", false
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return text, true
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
