// Package servers makes ToolRunners of the MCP servers in a client's mcp.json or a registry's server.json.
package servers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// Server is one MCP server, as its file describes it. A value that the user has to give has a ${placeholder}.
type Server struct {
	Name string
	// A server has either a command, as a person would run it, or a URL.
	command      []string
	url          string
	env, headers map[string]string
	// optional names the variables that may be left unset.
	optional   []string
	hasEnvFile bool
	// include and exclude name the tools that the file turns on or off.
	include, exclude []string
	// refusal is the reason why no runner can be made of it.
	refusal error
}

// maxContainers bounds the objects and arrays in a file, and so the depth to which its parser recurses.
const maxContainers = 100_000

// These recognize a client's file with comments, when it cannot be parsed.
var (
	clientKey = regexp.MustCompile(`"(mcpServers|servers|context_servers|mcp)"\s*:\s*\{`)
	comment   = regexp.MustCompile(`(^|[\s,{])/[/*]`)
)

// Read returns the servers in a file, or none if it is not that kind of file. The error is for a client's file with a
// mistake in its syntax, where a plain JSON parser would blame the first comment.
func Read(data []byte) ([]Server, error) {
	text, err := manifest.DecodeText(data)
	if err != nil || bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxContainers {
		return nil, nil //nolint:nilerr // It is no client's file.
	}
	// Editors allow comments and trailing commas in these files.
	switch standard, err := hujson.Standardize(slices.Clone(text)); {
	case err == nil:
		return append(fromRegistry(standard, 2), fromClient(standard)...), nil
	case clientKey.Match(text) && comment.Match(text):
		// The rest of the parser's message could quote a credential.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return nil, fmt.Errorf("it is not JSON, even with comments allowed: %s", place)
	}
	return nil, nil
}

// Options are what the user adds to the servers.
type Options struct {
	importer.Options
	// Entrypoint returns the ENTRYPOINT and the CMD of an image.
	Entrypoint func(image string) (entrypoint, arguments []string, err error)
}

// Result is the runners as YAML, and what the user has to know of them.
type Result struct {
	YAML           []byte
	Runners        int
	Fixed, Skipped []importer.Note
}

// Convert makes a runner of each server that can run in a pod. No credential is in its result.
func Convert(servers []Server, o Options) (result Result, _ error) {
	if o.Runner != "" && len(servers) > 1 {
		return result, fmt.Errorf("the file has %d servers, so --runner cannot name them", len(servers))
	}
	taken := map[string]bool{}
	for _, server := range servers {
		name := cmp.Or(o.Runner, runnerName(server.Name))
		for n, stem := 2, name; taken[name]; n++ {
			name = fmt.Sprint(stem, "-", n)
		}
		b := newBuilder(name, o)
		text, err := b.build(server)
		if err != nil {
			result.Skipped = append(result.Skipped, importer.Note{Tool: server.Name, Message: err.Error()})
			continue
		}
		for _, message := range b.fixed {
			result.Fixed = append(result.Fixed, importer.Note{Tool: server.Name, Message: message})
		}
		taken[name], result.YAML, result.Runners = true, append(result.YAML, text...), result.Runners+1
	}
	return result, nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// runnerName makes "weather" of io.github.example/weather, and "example" of com.example/mcp.
func runnerName(name string) string {
	owner, last, _ := strings.Cut(strings.ToLower(name), "/")
	if slices.Contains([]string{"mcp", "server", "mcp-server"}, last) {
		last = owner[strings.LastIndexByte(owner, '.')+1:]
	}
	// This leaves room for a number within a runner's 40 characters.
	return cmp.Or(strings.Trim(fmt.Sprintf("%.34s", notInName.ReplaceAllString(cmp.Or(last, owner), "-")), "-"), "server")
}

// builder makes one runner, whose credentials are in a Secret of the same name.
type builder struct {
	Options
	runner v1alpha1.ToolRunner
	// keys are those that the Secret must have.
	keys  []string
	fixed []string
}

func newBuilder(name string, o Options) *builder {
	return &builder{Options: o, runner: v1alpha1.ToolRunner{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ToolRunner"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: o.Namespace},
		Spec: v1alpha1.ToolRunnerSpec{
			MCPServer: &v1alpha1.MCPServer{},
			Import:    &v1alpha1.Import{Labels: o.Labels, Prefix: o.Prefix, Group: o.Group, Include: o.Include, Exclude: o.Exclude},
		},
	}}
}

func (b *builder) add(s Server) error {
	switch err := cmp.Or(s.refusal, b.chooseTools(s)); {
	case err != nil:
		return err
	case s.url != "":
		return b.addURL(s.url, s.headers)
	case len(s.command) == 0:
		return errors.New("it has neither a command nor a URL")
	}
	return b.addCommand(s)
}

var inPattern = regexp.MustCompile(`[*?[\\]`)

// chooseTools narrows the import to the tools that the file leaves on.
func (b *builder) chooseTools(s Server) error {
	patterns := func(names []string) (escaped []string) {
		for _, name := range names {
			escaped = append(escaped, inPattern.ReplaceAllString(name, `\$0`))
		}
		return escaped
	}
	spec := b.runner.Spec.Import
	spec.Exclude = slices.Concat(spec.Exclude, patterns(s.exclude))
	if s.include == nil {
		return nil
	}
	if spec.Include = patterns(slices.DeleteFunc(slices.Clone(s.include), func(name string) bool { return !b.Wants(name) })); spec.Include == nil {
		return errors.New("none of the tools that it turns on is left to import")
	}
	return nil
}

func (b *builder) addURL(address string, headers map[string]string) error {
	parsed, err := url.Parse(address)
	switch {
	case isSecret("", address):
		return errors.New("its URL has a variable or a credential, which a runner's URL cannot hide: write its ToolRunner, with any credential in headers")
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("its URL is not an http or https one")
	case strings.HasSuffix(strings.TrimSuffix(parsed.Path, "/"), "/sse"):
		return errSSE
	case slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, parsed.Hostname()):
		b.fixed = append(b.fixed, "its URL is on your machine, which only toolcrib serve can reach")
	}
	server := b.runner.Spec.MCPServer
	server.URL = address
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		header := v1alpha1.Header{Name: name, Value: headers[name]}
		if !isPlain(name, header.Value) {
			header.Value, header.SecretKeyRef = authScheme.FindString(header.Value), &v1alpha1.SecretKey{Name: b.runner.Name, Key: b.need(name)}
		}
		if header.Value != "" || header.SecretKeyRef != nil {
			server.Headers = append(server.Headers, header)
		}
	}
	return nil
}

var (
	errSSE     = errors.New("it uses the older HTTP+SSE transport: if the server has a streamable HTTP endpoint, often /mcp, name that")
	authScheme = regexp.MustCompile(`(?i)^(bearer|basic|token) `)
	notInKey   = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// need returns the Secret's key for a header or a variable.
func (b *builder) need(name string) string {
	key := notInKey.ReplaceAllString(name, "_")
	b.keys = append(b.keys, key)
	return key
}

func (b *builder) addVariable(name, value string, optional bool) {
	variable := corev1.EnvVar{Name: name, Value: value}
	if !isPlain(name, value) {
		from := &corev1.SecretKeySelector{Key: b.need(name)}
		if from.Name = b.runner.Name; optional {
			from.Optional = &optional
		}
		variable.Value, variable.ValueFrom = "", &corev1.EnvVarSource{SecretKeyRef: from}
	}
	b.runner.Spec.Env = append(b.runner.Spec.Env, variable)
}

// build returns the server's runner as YAML, or the reason to skip it.
func (b *builder) build(s Server) ([]byte, error) {
	if err := b.add(s); err != nil {
		return nil, err
	}
	head := "---\n"
	if len(b.keys) > 0 {
		head += "# kubectl create secret generic " + b.runner.Name
		if b.Namespace != "" {
			head += " -n " + b.Namespace
		}
		head += " --from-literal=" + strings.Join(b.keys, "=... --from-literal=") + "=...\n"
	}
	text, err := yaml.Marshal(&b.runner)
	if err != nil {
		return nil, fmt.Errorf("it holds a character that cannot be written: %w", err)
	}
	return append([]byte(head), text...), nil
}
