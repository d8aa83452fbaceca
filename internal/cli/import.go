package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/importer"
)

// importing is one run of toolcrib import.
type importing struct {
	importer.Options
	headers []string
	timeout time.Duration
	paths   []string

	check, merge, prune, strict bool
	// partial is set when the server's list ended early.
	partial bool
}

func newImportCommand() *cobra.Command {
	var im importing
	cmd := &cobra.Command{
		Use:   "import FILE | URL | -- COMMAND...",
		Short: "Print Tools for an MCP server, an OpenAPI document, or a file of MCP, OpenAI or Anthropic definitions",
		Long: `Print Tools for an MCP server, an OpenAPI document, or a file of MCP, OpenAI or Anthropic definitions.
Of an MCP client's mcp.json, or a registry's server.json, print ToolRunners.

What was fixed or had to be skipped is said on the standard error. With -f,
--check and --merge compare the source with an earlier import.`,
		Example: `  toolcrib import tools.json | kubectl apply -f -
  toolcrib import --runner files --label toolset=files -- npx -y @modelcontextprotocol/server-filesystem . > files.yaml
  toolcrib import --check -f issues.yaml --header "Authorization: Bearer $TOKEN" https://mcp.example.com/mcp`,
		RunE: im.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&im.Runner, "runner", "", "the ToolRunner whose server runs the tools; without it, the agent implements all but an OpenAPI document's")
	flags.StringToStringVarP(&im.Labels, "label", "l", nil, "a label for every Tool, as key=value; repeatable")
	flags.StringVar(&im.Prefix, "prefix", "", "put this before every name, to keep two servers' tools apart")
	flags.StringVar(&im.Group, "group", "", "the group of every tool")
	flags.StringVarP(&im.Namespace, "namespace", "n", "", "the namespace to write in every Tool")
	flags.StringArrayVar(&im.Include, "include", nil, "only the tools with such a name, as in 'get_*'; repeatable")
	flags.StringArrayVar(&im.Exclude, "exclude", nil, "none of the tools with such a name; repeatable")
	flags.StringArrayVarP(&im.headers, "header", "H", nil, `a header for the URL, as "Name: value"; repeatable`)
	flags.DurationVar(&im.timeout, "timeout", 2*time.Minute, "how long a server may take to start and list its tools")
	flags.BoolVar(&im.strict, "strict", false, "fail if any tool has to be skipped")
	flags.StringArrayVarP(&im.paths, "filename", "f", nil, "the file or folder of an earlier import, for --check or --merge; repeatable")
	flags.BoolVar(&im.check, "check", false, "report what the source has changed since, and exit 1 if anything")
	flags.BoolVar(&im.merge, "merge", false, "update the files, keeping comments and the fields that were set by hand")
	flags.BoolVar(&im.prune, "prune", false, "with --merge, also delete the Tools that the source no longer has")
	cmd.MarkFlagsMutuallyExclusive("check", "merge")
	return cmd
}

func (im *importing) run(cmd *cobra.Command, args []string) error {
	switch {
	case (im.check || im.merge) && len(im.paths) == 0:
		return errors.New("name the files of the earlier import with -f")
	case !im.check && !im.merge && len(im.paths) > 0:
		return errors.New("-f is for --check and --merge: give the file to import as an argument")
	case im.prune && !im.merge:
		return errors.New("--prune needs --merge")
	}
	if err := im.Check(); err != nil {
		return err
	}
	if len(im.paths) > 0 {
		return im.update(cmd, args)
	}
	definitions, err := im.fetch(cmd, args)
	if found, ok := errors.AsType[serverFile](err); ok {
		return im.printRunners(cmd, found)
	} else if err != nil {
		return err
	}
	result := importer.Convert(definitions, im.Options)
	if err := im.report(cmd.ErrOrStderr(), result.Fixed, result.Skipped); err != nil {
		return err
	}
	text, err := importer.Encode(result.Tools)
	if err != nil {
		return err
	}
	if _, err := cmd.OutOrStdout().Write(text); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Imported %s, and skipped %s.\n", counted(len(result.Tools), "tool"), thousands(len(result.Skipped)))
	im.suggestRunner(cmd.ErrOrStderr(), definitions, args[0])
	return nil
}

// report fails under --strict before anything is printed or written, so that a pipe applies nothing.
func (im *importing) report(w io.Writer, fixed, skipped []importer.Note) error {
	for _, note := range fixed {
		fmt.Fprintln(w, printable("fixed "+note.Tool+": "+note.Message))
	}
	for _, note := range skipped {
		fmt.Fprintln(w, printable("skipped "+note.Tool+": "+note.Message))
	}
	switch {
	case im.strict && len(skipped) > 0:
		return fmt.Errorf("%s could not be imported, and --strict is set", counted(len(skipped), "tool"))
	case im.partial && (im.strict || im.prune):
		return errors.New("the list of tools may be incomplete, which --strict and --prune do not accept")
	}
	return nil
}
