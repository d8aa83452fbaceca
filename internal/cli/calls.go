package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
)

type callsCommand struct {
	src     source
	session string
	out     output
	follow  bool
}

func newCallsCommand() *cobra.Command {
	var c callsCommand
	cmd := &cobra.Command{
		Use:   "calls",
		Short: "Show the calls and jobs that are running, and recent ones",
		Long: `Show the calls in the pods that sessions have: those that are running or waiting,
and each pod's last 256. That needs the right to exec in those pods. The full
record is the runners' audit log.`,
		Example: `  toolcrib calls
  toolcrib calls --follow --session chat-42`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			namespace, err := c.src.openNamespace()
			if err != nil {
				return err
			}
			if c.follow {
				return c.stream(cmd, namespace)
			}
			return c.list(cmd, namespace)
		},
	}
	c.addFlags(cmd)
	c.out.addFlag(cmd)
	cmd.Flags().BoolVar(&c.follow, "follow", false, "go on to print each call that starts or ends")
	return cmd
}

func newCancelCommand() *cobra.Command {
	var c callsCommand
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a call that is running or waiting, or a job",
		Long:    "End a call or a job, by the ID that toolcrib calls shows, and tell the model. A job outlasts the call that started it.",
		Example: "  toolcrib cancel 5JQXW3LFNZSGK3TUMFWWK3TUMF",
		Args:    takes(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return c.cancel(cmd, args[0]) },
	}
	c.addFlags(cmd)
	return cmd
}

func (c *callsCommand) addFlags(cmd *cobra.Command) {
	c.src.addClusterFlags(cmd)
	c.src.addNamespaceFlag(cmd)
	cmd.Flags().StringVar(&c.session, "session", "", "look only in the session of this name")
}

func (c *callsCommand) wants(session string) bool { return c.session == "" || session == c.session }

// pods returns those of the sessions that the flags choose.
func (c *callsCommand) pods(ctx context.Context, namespace *admin.Namespace) ([]string, error) {
	sessions, err := namespace.Sessions(ctx)
	return admin.ActivePods(slices.DeleteFunc(sessions, func(s v1alpha1.ToolSession) bool { return !c.wants(s.Spec.Name) })), err
}

func (c *callsCommand) cancel(cmd *cobra.Command, id string) error {
	if id == "" {
		return errors.New("the ID is empty")
	}
	namespace, err := c.src.openNamespace()
	if err != nil {
		return err
	}
	pods, err := c.pods(cmd.Context(), namespace)
	if err != nil {
		return err
	}
	if found, err := namespace.Cancel(cmd.Context(), pods, id); !found {
		return cmp.Or(err, fmt.Errorf("no call %q is running: toolcrib calls lists them", id))
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Cancelled %s.\n", id)
	return err
}

func (c *callsCommand) list(cmd *cobra.Command, namespace *admin.Namespace) error {
	pods, err := c.pods(cmd.Context(), namespace)
	if err != nil {
		return err
	}
	records, failure := namespace.Calls(cmd.Context(), pods)
	records = slices.DeleteFunc(records, func(r call.Record) bool { return !c.wants(r.Session) })
	if failure != nil && len(records) == 0 {
		return failure
	}
	return cmp.Or(show(cmd, c.out, records, printCalls), failure)
}

const callsHeading = "TIME\tID\tCALLER\tSESSION\tTOOL\tSTATUS\tTOOK\tDECISION\tARGUMENTS"

func printCalls(w io.Writer, records []call.Record) error {
	if len(records) == 0 {
		_, err := fmt.Fprintln(w, "There are no calls.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, callsHeading)
	for _, r := range records {
		printCall(table, r)
	}
	return table.Flush()
}

func printCall(w io.Writer, r call.Record) {
	// The caller chose the name of a tool that does not exist.
	tool := string(rules.Visible([]byte(r.Tool)))
	if r.Event == call.JobEvent {
		tool += " (job " + r.Job + ")"
	}
	printRow(w, r.Time.Local().Format(time.TimeOnly), r.ID, cmp.Or(r.User, r.Pod), r.Session, tool, admin.DescribeStatus(r), admin.Took(r).String(),
		admin.DescribeDecision(r), briefArguments(r.Arguments, "see -o json"))
}

// stream follows each pod, and looks for new ones every two seconds, until it is interrupted.
func (c *callsCommand) stream(cmd *cobra.Command, namespace *admin.Namespace) error {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	var mu sync.Mutex
	return namespace.Follow(ctx, admin.Follower{
		Pods:     func(ctx context.Context) ([]string, error) { return c.pods(ctx, namespace) },
		Interval: 2 * time.Second,
		Receive: func(_ string, r call.Record) {
			mu.Lock()
			defer mu.Unlock()
			c.printLine(cmd.OutOrStdout(), r)
		},
		Lost: func(_ string, err error) {
			if err != nil {
				warn(cmd.ErrOrStderr(), err.Error())
			}
		},
	})
}

func (c *callsCommand) printLine(w io.Writer, r call.Record) {
	if !c.wants(r.Session) {
		return
	}
	if c.out.json {
		line, _ := json.Marshal(r) // It was decoded from JSON.
		fmt.Fprintf(w, "%s\n", rules.Visible(line))
		return
	}
	var row strings.Builder
	printCall(&row, r)
	fmt.Fprint(w, strings.ReplaceAll(row.String(), "\t", "  "))
}
