package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/importer/openapi"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// Definition is one tool as its source wrote it, in any provider's shape.
type Definition struct {
	JSON json.RawMessage
	// Namespace is that of OpenAI's grouped tools.
	Namespace string
	// Refusal is a reason, known only to whoever fetched the tool, to skip it.
	Refusal error
	// Operation is set for a tool of an OpenAPI document.
	Operation *openapi.Operation
}

const (
	// maxWrapping is deep enough for a JSON-RPC reply's list of namespaces of tools.
	maxWrapping = 6
	// maxDefinitions is ten times what a policy is meant to hold.
	maxDefinitions = 100_000
)

const importAServer = "To import a server's tools, run toolcrib import URL, or toolcrib import -- COMMAND"

var (
	errNoTools      = errors.New(`it holds no tools: expected an array of them, or an object with "tools"`)
	errRegistry     = errors.New("it is from an MCP registry (server.json), which says how to get a server and lists no tools. " + importAServer)
	errClientConfig = errors.New("it is an MCP client's configuration (mcp.json), which names servers and lists no tools. " + importAServer)
	errTooMany      = errors.New("it holds over 100,000 tools: split it")
)

// Read finds the definitions in a file of one or more JSON values: a tool, an
// array of tools, or a reply or request that holds them. It also reads an OpenAPI document.
func Read(data []byte) ([]Definition, error) {
	text, err := manifest.DecodeText(data)
	if err != nil {
		return nil, err
	}
	definitions, err := readOperations(text)
	if !errors.Is(err, openapi.ErrNotOpenAPI) {
		return definitions, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF) && decoder.InputOffset() > 0:
			return definitions, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("it is empty")
		case err != nil:
			return nil, syntaxError(text, err)
		}
		if definitions, err = unwrap(definitions, Definition{JSON: value}, 0); err != nil {
			return nil, err
		}
	}
}

// ReadOpenAPI is Read for what has to be an OpenAPI document, so that a server's page about an outage is not taken for its tools.
func ReadOpenAPI(data []byte) ([]Definition, error) {
	text, err := manifest.DecodeText(data)
	if err != nil {
		return nil, err
	}
	definitions, err := readOperations(text)
	if errors.Is(err, openapi.ErrNotOpenAPI) && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if fault := json.Unmarshal(text, new(json.RawMessage)); fault != nil {
			return nil, syntaxError(text, fault)
		}
	}
	return definitions, err
}

func readOperations(text []byte) (definitions []Definition, err error) {
	operations, err := openapi.Read(text)
	for i, o := range operations {
		definitions = append(definitions, Definition{JSON: o.Tool, Refusal: o.Refusal, Operation: &operations[i]})
	}
	return definitions, err
}

func syntaxError(text []byte, err error) error {
	// A decoder's offsets leave out some white space. Those of a whole parse are exact.
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok && fault.Error() == err.Error() {
		return fmt.Errorf("it is not JSON: line %d: %w", 1+bytes.Count(text[:fault.Offset], []byte("\n")), err)
	}
	return fmt.Errorf("it is not JSON: %w", err)
}

// outline is the keys of a JSON object that tell a tool, a list of tools and a server's description apart.
type outline struct {
	Type, Name, Function, ToolSpec json.RawMessage

	InputSchema      json.RawMessage
	SnakeInputSchema json.RawMessage `json:"input_schema"`
	Parameters       struct{ Properties json.RawMessage }

	Tools, Functions, FunctionDeclarations, ToolConfig, Result json.RawMessage
	// Gemini takes either spelling, and its Python client writes this one.
	SnakeDeclarations json.RawMessage `json:"function_declarations"`

	Schema                    string `json:"$schema"`
	Packages, Remotes, Server json.RawMessage
	Servers, MCPServers, MCP  json.RawMessage
	ContextServers            json.RawMessage `json:"context_servers"`
}

func isArray(value json.RawMessage) bool  { return bytes.HasPrefix(value, []byte("[")) }
func isObject(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("{")) }

func (o *outline) isNamed() bool { return o.Name != nil || o.Function != nil || o.ToolSpec != nil }

func (o *outline) hasSchema() bool {
	return o.InputSchema != nil || o.SnakeInputSchema != nil || o.Parameters.Properties != nil
}

// content returns what the object wraps, or nil.
func (o *outline) content() json.RawMessage {
	candidates := []json.RawMessage{o.Tools, o.Functions, o.FunctionDeclarations, o.SnakeDeclarations, o.ToolConfig}
	if !o.isNamed() { // A JSON-RPC reply has no name. A tool's "result" describes what it returns.
		candidates = append(candidates, o.Result)
	}
	for _, content := range candidates {
		if isArray(content) || isObject(content) {
			return content
		}
	}
	return nil
}

// serverError says what the object is, if it describes MCP servers.
func (o *outline) serverError() error {
	switch {
	case isArray(o.Packages), isArray(o.Remotes), strings.HasSuffix(o.Schema, "/server.schema.json"),
		!o.isNamed() && (isArray(o.Servers) || isObject(o.Server)):
		return errRegistry
	case o.MCPServers != nil, !o.isNamed() && slices.ContainsFunc([]json.RawMessage{o.Servers, o.MCP, o.ContextServers}, isObject):
		return errClientConfig
	}
	return nil
}

// unwrap appends the tools in d to found. Below the top level, anything that
// wraps nothing counts as a tool, so that it is skipped with a reason.
func unwrap(found []Definition, d Definition, depth int) (_ []Definition, err error) {
	switch {
	case len(found) == maxDefinitions:
		return nil, errTooMany
	case depth == maxWrapping:
		return append(found, d), nil
	case isArray(d.JSON):
		items := json.NewDecoder(bytes.NewReader(d.JSON))
		for _, err = items.Token(); err == nil && items.More(); {
			item := Definition{Namespace: d.Namespace}
			if err = items.Decode(&item.JSON); err == nil {
				found, err = unwrap(found, item, depth+1)
			}
		}
		return found, err
	}
	var o outline
	_ = json.Unmarshal(d.JSON, &o) // A value of the wrong type is reported when the tool is converted.
	switch {
	case o.isNamed() && o.hasSchema():
	case o.content() != nil:
		inner := Definition{JSON: o.content()}
		if string(o.Type) == `"namespace"` {
			_ = json.Unmarshal(o.Name, &inner.Namespace)
		}
		return unwrap(found, inner, depth+1)
	case o.serverError() != nil:
		return nil, o.serverError()
	case depth == 0 && !o.isNamed():
		return nil, errNoTools
	}
	return append(found, d), nil
}
