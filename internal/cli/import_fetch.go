package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/importer/openapi"
	"github.com/toolcrib/toolcrib/internal/importer/servers"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/runner/backend/httpapi"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/upstream"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// shownStderr is how much of a failed server's standard error is kept.
const shownStderr = 4 << 10

// fetch returns the definitions of the one source that args name.
func (im *importing) fetch(cmd *cobra.Command, args []string) ([]importer.Definition, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), im.timeout)
	defer cancel()
	var definitions []importer.Definition
	var err error
	switch dash := cmd.ArgsLenAtDash(); {
	case dash == 0 && len(args) > 0:
		definitions, err = im.fromCommand(ctx, cmd, args)
	case len(args) != 1:
		return nil, errors.New("name one file, one URL, or a command after --")
	case isURL(args[0]):
		definitions, err = im.fromURL(ctx, cmd, args[0])
	default:
		return readDefinitions(cmd, args[0])
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the server took more than %s, which --timeout can raise: %w", im.timeout, err)
	}
	return definitions, err
}

func readDefinitions(cmd *cobra.Command, path string) ([]importer.Definition, error) {
	data, err := manifest.ReadFile(path, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	definitions, err := importer.Read(data)
	if err != nil {
		if found, mistake := servers.Read(data); len(found) > 0 {
			err = serverFile(found)
		} else if _, isNotJSON := errors.AsType[*json.SyntaxError](err); isNotJSON && mistake != nil {
			err = mistake
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return definitions, nil
}

func (im *importing) fromURL(ctx context.Context, cmd *cobra.Command, address string) ([]importer.Definition, error) {
	config := snapshot.Upstream{URL: address}
	for _, line := range im.headers {
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, errors.New(`write --header as "Name: value"`) // The line may be a secret.
		}
		config.Headers = append(config.Headers, snapshot.Header{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)})
	}
	server, err := upstream.New(config)
	if err != nil {
		return nil, err
	}
	var notMCP error
	if !documentURL.MatchString(address) {
		var client *mcpclient.Client
		if client, notMCP = mcpclient.OverHTTP(ctx, server); notMCP == nil {
			return im.list(ctx, cmd, client)
		}
	}
	var definitions []importer.Definition
	data, err := server.Get(ctx, address, httpapi.MaxDocumentBytes)
	if err == nil {
		definitions, err = importer.Read(data)
	}
	// What an MCP endpoint answers to a GET says less than its refusal did.
	if notMCP != nil && (err != nil || len(definitions) == 0 || definitions[0].Operation == nil) && !errors.As(err, new(openapi.Error)) {
		return nil, notMCP
	}
	return definitions, err
}

// documentURL matches one that is surely not an MCP server's.
var documentURL = regexp.MustCompile(`^[^?#]*\.(json|ya?ml)($|[?#])`)

// suggestRunner says what the Tools of an OpenAPI document still need.
func (im *importing) suggestRunner(w io.Writer, definitions []importer.Definition, source string) {
	if im.Runner != "" || len(definitions) == 0 || definitions[0].Operation == nil {
		return
	}
	api := definitions[0].Operation.API
	baseURL := api.BaseURL
	if !isURL(baseURL) {
		baseURL = "https://HOST" + baseURL
		if from, err := url.Parse(source); err == nil && isURL(source) {
			baseURL = from.Scheme + "://" + from.Host + api.BaseURL
		}
	}
	fmt.Fprintf(w, "They run on the ToolRunner %q, which --runner can change. Give it spec.http: {baseURL: %q}\n", importer.RunnerFor(api), baseURL)
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

// fromCommand runs the server as the user's shell would, but leaves none of its processes behind.
func (im *importing) fromCommand(ctx context.Context, cmd *cobra.Command, args []string) (definitions []importer.Definition, err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	pool, err := process.NewPool()
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	server, err := pool.Start(ctx, process.Command{Args: args, Env: os.Environ(), Limits: process.Limits{KeepOutput: shownStderr}})
	if err != nil {
		return nil, err
	}
	client, err := mcpclient.OverStdio(ctx, server.Stdin, server.Stdout)
	if err == nil {
		definitions, err = im.list(ctx, cmd, client)
	}
	_ = server.Close()
	if err != nil {
		ending := server.Wait().ForCall()
		// The status and the notes would only say that this command stopped the server.
		ending.Status, ending.Notes = call.Failed, nil
		text, _ := ending.Text(0)
		return nil, fmt.Errorf("%s: %w\n%s", args[0], err, strings.TrimSpace(text))
	}
	return definitions, nil
}

func (im *importing) list(ctx context.Context, cmd *cobra.Command, client *mcpclient.Client) ([]importer.Definition, error) {
	defer client.Close()
	tools, err := client.ListTools(ctx)
	if errors.Is(err, mcpclient.ErrRepeatedCursor) {
		im.partial = true
		warn(cmd.ErrOrStderr(), "the server repeated a page's cursor, so its list ends there")
	} else if err != nil {
		return nil, err
	}
	im.DefaultGroup = client.ServerName()
	definitions := make([]importer.Definition, len(tools))
	for i, tool := range tools {
		definitions[i] = importer.Definition{JSON: tool, Refusal: client.CheckTool(tool)}
	}
	return definitions, nil
}
