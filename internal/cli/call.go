package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

type callCommand struct {
	agentPod
	rank      ranking
	out       output
	workspace string
	dryRun    bool
	account   string
	user      call.User
}

func newCallCommand() *cobra.Command {
	var c callCommand
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Call a tool, and print what the model would read",
		Long: `Call a tool with a JSON object of arguments (- reads them from the standard
input), and print what the model would read. The exit code is 1 if the call fails.

With -f, the tool runs on this machine, as you, in --workspace. Nothing is
remembered from one call to the next, so a Write tool can only create files.

Without -f, the call is made by an agent pod's gateway, so it runs in the cluster,
in that pod's own session or the one that --session names. That needs the right
to forward the pod's ports. To call for a user, set $TOOLCRIB_USER_TOKEN.

With --dry-run, the first word printed is Allow, Deny or Ask. The exit code is 1
only if the caller or the arguments are refused, or a rule fails on them.`,
		Example: `  toolcrib call grep '{"pattern": "TODO"}' -f examples/coding
  toolcrib call shell '{"command": "ls"}' --pod my-agent
  toolcrib call scale '{"namespace": "staging", "deployment": "web", "replicas": 3}' -f examples/sre --dry-run`,
		Args:              toolAndArguments,
		ValidArgsFunction: c.src.completeTool,
		RunE:              c.run,
	}
	c.src.runsTools = true
	c.src.addFlags(cmd)
	c.out.addFlag(cmd)
	c.rank.addFlags(cmd)
	addWorkspaceFlag(cmd, &c.workspace)
	c.addPodFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("pod", "filename")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "say what the policy's rules would decide, and run no tool")
	cmd.Flags().StringVar(&c.account, "service-account", "", "with --dry-run, the caller's service account")
	cmd.Flags().StringVar(&c.user.Name, "user", "", "with --dry-run, the user for whom the call is made")
	cmd.Flags().StringSliceVar(&c.user.Groups, "groups", nil, "with --dry-run, that user's groups")
	cmd.MarkFlagsMutuallyExclusive("pod", "service-account")
	return cmd
}

func toolAndArguments(cmd *cobra.Command, args []string) error {
	if len(args) < 1 || len(args) > 2 {
		return fmt.Errorf(`name one tool, and give its arguments as one quoted JSON object: %s read '{"path": "a.txt"}'`, cmd.CommandPath())
	}
	return nil
}

func (c *callCommand) run(cmd *cobra.Command, args []string) (err error) {
	request := gateway.CallRequest{Name: args[0]}
	if len(args) > 1 {
		if request.Arguments, err = c.arguments(cmd, args[1]); err != nil {
			return err
		}
	}
	switch {
	case c.dryRun:
		return c.decide(cmd, request)
	case c.user.Name != "" || c.user.Groups != nil:
		return errors.New("--user and --groups need --dry-run: a real call's user is the one whose token it has")
	case c.account != "":
		return errors.New("--service-account needs --dry-run: a real call has its pod's account")
	case c.session != "" && len(c.src.paths) > 0:
		return errors.New("--session needs a cluster, or --dry-run: with -f, nothing lasts from one call to the next")
	}
	send := c.inPod
	if len(c.src.paths) > 0 {
		send = c.here
	}
	reply, err := send(cmd, request)
	switch {
	case err != nil:
		return err
	case c.out.json:
		err = printJSON(cmd.OutOrStdout(), reply)
	default:
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(reply.Text, "\n"))
	}
	if err == nil && reply.IsError {
		return errReported
	}
	return err
}

func (c *callCommand) arguments(cmd *cobra.Command, given string) (arguments json.RawMessage, err error) {
	data := []byte(given)
	if given == manifest.Stdin {
		if slices.Contains(c.src.paths, manifest.Stdin) {
			return nil, errors.New("the standard input cannot hold both the files and the arguments")
		}
		if data, err = manifest.ReadFile(given, cmd.InOrStdin()); err != nil {
			return nil, err
		}
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &arguments); err != nil {
		return nil, fmt.Errorf(`the arguments must be JSON, such as '{"path": "a.txt"}': %w`, err)
	}
	return arguments, nil
}

func (c *callCommand) here(cmd *cobra.Command, request gateway.CallRequest) (gateway.CallReply, error) {
	c.src.workspace = c.workspace
	view, err := c.src.compile(cmd)
	if err != nil {
		return gateway.CallReply{}, err
	}
	// Only discovery is worth embedding the catalogue for.
	if request.Name == catalog.DiscoverTools {
		if err := c.rank.prepare(cmd, view.Snapshot); err != nil {
			return gateway.CallReply{}, err
		}
	}
	l, err := newLocalGateway(c.workspace, gateway.Options{OneCall: true, KeyDir: c.rank.keys, Logger: newLogger(cmd.ErrOrStderr(), slog.LevelWarn)})
	if err != nil {
		return gateway.CallReply{}, err
	}
	defer l.close()
	terminal, _ := terminalOf(cmd, false)
	l.runners.Attend(terminal, nil)
	if err := l.load(cmd, view); err != nil {
		return gateway.CallReply{}, err
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	return l.Call(ctx, request)
}
