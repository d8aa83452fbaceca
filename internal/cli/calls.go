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
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
)

type callsCommand struct {
	runnerPods
	out    output
	follow bool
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
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if c.follow {
				return c.stream(cmd)
			}
			return c.list(cmd)
		},
	}
	c.addFlags(cmd)
	c.out.addFlag(cmd)
	cmd.Flags().BoolVar(&c.follow, "follow", false, "go on to print each call that starts or ends")
	return cmd
}

func newCancelCommand() *cobra.Command {
	var pods runnerPods
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a call that is running or waiting, or a job",
		Long:    "End a call or a job, by the ID that toolcrib calls shows, and tell the model. A job outlasts the call that started it.",
		Example: "  toolcrib cancel 5JQXW3LFNZSGK3TUMFWWK3TUMF",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return errors.New("the ID is empty")
			}
			var found atomic.Bool
			err := pods.inEach(cmd, func(ctx context.Context, pod string) error {
				return askRunner(ctx, &pods, pod, nil, func(cancelled bool) { found.CompareAndSwap(false, cancelled) }, "--cancel="+args[0])
			})
			if !found.Load() {
				return cmp.Or(err, fmt.Errorf("no call %q is running: toolcrib calls lists them", args[0]))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Cancelled %s.\n", args[0])
			return err
		},
	}
	pods.addFlags(cmd)
	return cmd
}

func (c *callsCommand) wants(r call.Record) bool { return c.session == "" || r.Session == c.session }

func (c *callsCommand) list(cmd *cobra.Command) error {
	var mu sync.Mutex
	records := []call.Record{}
	failure := c.inEach(cmd, func(ctx context.Context, pod string) error {
		return askRunner(ctx, &c.runnerPods, pod, nil, func(r call.Record) {
			mu.Lock()
			defer mu.Unlock()
			if c.wants(r) {
				records = append(records, r)
			}
		})
	})
	if failure != nil && len(records) == 0 {
		return failure
	}
	slices.SortFunc(records, func(a, b call.Record) int { return a.Time.Compare(b.Time) })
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
	status, took := r.Status, time.Duration(r.DurationMs*float64(time.Millisecond))
	if status == "" {
		if status, took = "inProgress", max(time.Since(r.Time), 0); r.Decision == call.VerdictPending {
			status = "awaitingApproval"
		}
	}
	decision := string(r.Decision)
	if why := cmp.Or(r.DecidedBy, r.Approval, r.Rule); why != "" {
		decision += " (" + why + ")"
	}
	// The caller chose the name of a tool that does not exist.
	tool := string(rules.Visible([]byte(r.Tool)))
	if r.Event == call.JobEvent {
		tool += " (job " + r.Job + ")"
	}
	printRow(w, r.Time.Local().Format(time.TimeOnly), r.ID, cmp.Or(r.User, r.Pod), r.Session, tool, status, took.Round(time.Millisecond).String(), decision,
		briefArguments(r.Arguments, "see -o json"))
}

// stream follows each pod, and looks for new ones every two seconds, until it is interrupted.
func (c *callsCommand) stream(cmd *cobra.Command) error {
	ctx, stop := interruptible(cmd.Context())
	var streams sync.WaitGroup
	defer streams.Wait()
	defer stop()
	var mu sync.Mutex
	following := map[string]bool{}
	write := func(r call.Record) {
		mu.Lock()
		defer mu.Unlock()
		c.printLine(cmd.OutOrStdout(), r)
	}
	for {
		pods, err := c.find(ctx)
		if err != nil && ctx.Err() == nil {
			return err
		}
		mu.Lock()
		for _, pod := range slices.DeleteFunc(pods, func(pod string) bool { return following[pod] }) {
			following[pod] = true
			streams.Go(func() {
				input, end := io.Pipe()
				defer end.Close()
				err := askRunner(ctx, &c.runnerPods, pod, input, write, "--follow")
				if pods, _ := c.find(ctx); err != nil && slices.Contains(pods, pod) {
					warn(cmd.ErrOrStderr(), err.Error())
					pause(ctx, 10*time.Second)
				}
				mu.Lock()
				defer mu.Unlock()
				delete(following, pod)
			})
		}
		mu.Unlock()
		if pause(ctx, 2*time.Second); ctx.Err() != nil {
			return nil
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (c *callsCommand) printLine(w io.Writer, r call.Record) {
	if !c.wants(r) {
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
