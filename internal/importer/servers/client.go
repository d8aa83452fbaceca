package servers

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient reads registry_type as registryType, and takes the last of a repeated key, as clients do.
var lenient = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true))

// clientServer has the fields of Claude, Cursor, VS Code, Windsurf, Gemini CLI, Zed and OpenCode.
type clientServer struct {
	Type, Transport string
	// Command is a program, or for OpenCode an array with its arguments, or for Zed an object with them.
	Command                                   jsontext.Value
	Path                                      string
	Args                                      []scalar
	Env, Environment, Headers                 map[string]scalar
	URL, ServerURL, HTTPURL                   string
	EnvFile                                   string
	IncludeTools, ExcludeTools, DisabledTools []string
	Disabled                                  bool
	Enabled                                   *bool
	// Tools is GitHub Copilot's list of the tools to offer, where * is all. Other clients keep other things under that name.
	Tools jsontext.Value
}

// scalar is text that people also write as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch token, err := decoder.ReadToken(); {
	case err != nil:
		return err
	case token.Kind() == '{' || token.Kind() == '[':
		return errors.New("text is needed")
	case token.Kind() != 'n':
		*s = scalar(token.String())
	}
	return nil
}

// withDefault is Claude Code's ${NAME:-default}. With an empty default, the value is still the user's to give.
var withDefault = regexp.MustCompile(`\$\{\w+:-([^}]+)\}`)

func (s scalar) text() string { return withDefault.ReplaceAllString(string(s), "$1") }

func texts(values ...map[string]scalar) map[string]string {
	all := map[string]string{}
	for _, some := range values {
		for name, value := range some {
			all[name] = value.text()
		}
	}
	return all
}

func fromClient(text []byte) (servers []Server) {
	var file struct{ MCPServers, Servers, ContextServers, MCP jsontext.Value }
	// VS Code keeps its servers under "mcp", and Gemini CLI its settings, with the servers that it allows.
	var settings struct {
		Servers           jsontext.Value
		Allowed, Excluded []string
	}
	_ = json.Unmarshal(text, &file, lenient) // What is not an object has no servers.
	if json.Unmarshal(file.MCP, &settings, lenient) == nil && (settings.Servers != nil || settings.Allowed != nil || settings.Excluded != nil) {
		file.MCP = settings.Servers
	}
	for _, list := range []jsontext.Value{file.MCPServers, file.Servers, file.ContextServers, file.MCP} {
		var entries map[string]jsontext.Value
		_ = json.Unmarshal(list, &entries, lenient)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			server := readClientServer(entries[name])
			if slices.Contains(settings.Excluded, name) || settings.Allowed != nil && !slices.Contains(settings.Allowed, name) {
				server.refusal = errDisabled
			}
			server.Name = name
			servers = append(servers, server)
		}
	}
	return servers
}

var errDisabled = errors.New("it is disabled")

func readClientServer(entry jsontext.Value) (s Server) {
	var c clientServer
	err := json.Unmarshal(entry, &c, lenient)
	switch kind := c.Command.Kind(); {
	case err != nil:
	case kind == '[':
		err = json.Unmarshal(c.Command, &s.command)
	case kind == '{':
		err = json.Unmarshal(c.Command, &c, lenient)
	case kind == '"':
		err = json.Unmarshal(c.Command, &c.Path)
	}
	switch {
	case err != nil:
		return Server{refusal: malformed(err)}
	case c.Disabled || c.Enabled != nil && !*c.Enabled:
		return Server{refusal: errDisabled}
	case cmp.Or(c.Type, c.Transport) == "sse":
		return Server{refusal: errSSE}
	case len(c.Args) == 0 && c.Path != "":
		// Cursor takes a whole command line here.
		s.command = splitLine(c.Path)
	case c.Path != "":
		s.command = []string{c.Path}
	}
	for _, argument := range c.Args {
		s.command = append(s.command, argument.text())
	}
	s.url, s.env, s.headers = scalar(cmp.Or(c.HTTPURL, c.ServerURL, c.URL)).text(), texts(c.Env, c.Environment), texts(c.Headers)
	s.include, s.exclude, s.hasEnvFile = c.IncludeTools, slices.Concat(c.ExcludeTools, c.DisabledTools), c.EnvFile != ""
	var offered []string
	if json.Unmarshal(c.Tools, &offered) == nil && s.include == nil && !slices.Contains(offered, "*") {
		s.include = offered
	}
	return s
}

var (
	quotedText = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	wordOfLine = regexp.MustCompile(`(?:` + quotedText.String() + `|\S)+`)
)

// splitLine honours quotes. Unlike a shell, it leaves variables and the backslashes of a Windows path alone.
func splitLine(line string) []string {
	words := wordOfLine.FindAllString(line, -1)
	for i, word := range words {
		words[i] = quotedText.ReplaceAllString(word, "$1$2")
	}
	return words
}

// malformed says where a value has the wrong type, without quoting it.
func malformed(err error) error {
	if mistyped, ok := errors.AsType[*json.SemanticError](err); ok && mistyped.JSONPointer != "" {
		return fmt.Errorf("%.128s has the wrong type", mistyped.JSONPointer)
	}
	return errors.New("it is not a server's description")
}
