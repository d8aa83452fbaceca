package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/store"
)

type approvalsCommand struct {
	src source
	out output
	all bool
}

func (c *approvalsCommand) addFlags(cmd *cobra.Command) {
	c.src.addClusterFlags(cmd)
	c.src.addNamespaceFlag(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		approvals, _ := c.read(cmd) // Without them there is nothing to offer.
		for _, a := range approvals {
			names = append(names, a.Name)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func newApprovalsCommand() *cobra.Command {
	var c approvalsCommand
	cmd := &cobra.Command{
		Use:   "approvals [NAME]",
		Short: "List the calls that wait for approval, or show one whole",
		Example: `  toolcrib approvals
  toolcrib approvals scale-mfrggzdfmztwq2lk-1`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return c.showOne(cmd, args[0])
			}
			approvals, err := c.read(cmd)
			if err != nil {
				return err
			}
			return show(cmd, c.out, approvals, printApprovals)
		},
	}
	c.addFlags(cmd)
	c.out.addFlag(cmd)
	cmd.Flags().BoolVar(&c.all, "all", false, "also list those that have been decided, or have expired")
	return cmd
}

func newApproveCommand() *cobra.Command {
	return newDecideCommand(true, &cobra.Command{
		Use:     "approve NAME",
		Short:   "Let a call that waits for approval run, once",
		Example: "  toolcrib approve scale-mfrggzdfmztwq2lk-1",
	}, "why, for the record")
}

func newDenyCommand() *cobra.Command {
	return newDecideCommand(false, &cobra.Command{
		Use:     "deny NAME",
		Short:   "Refuse a call that waits for approval",
		Example: `  toolcrib deny scale-mfrggzdfmztwq2lk-1 --reason "Not during the freeze."`,
	}, "why, which the model is told")
}

func newDecideCommand(approved bool, cmd *cobra.Command, reason string) *cobra.Command {
	var c approvalsCommand
	decision := v1alpha1.Decision{Approved: approved}
	cmd.Long = cmd.Short + ".\nThis needs the role toolcrib-approver, and is recorded under the name by which the cluster knows you."
	cmd.Args = takes(1, 1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return c.decide(cmd, args[0], decision) }
	c.addFlags(cmd)
	cmd.Flags().StringVar(&decision.Reason, "reason", "", reason)
	return cmd
}

func (c *approvalsCommand) read(cmd *cobra.Command) ([]v1alpha1.ToolApproval, error) {
	namespace, err := c.src.openNamespace()
	if err != nil {
		return nil, err
	}
	approvals, err := namespace.Approvals(cmd.Context())
	return slices.DeleteFunc(approvals, func(a v1alpha1.ToolApproval) bool { return !c.all && !admin.IsPending(&a) }), err
}

func (c *approvalsCommand) showOne(cmd *cobra.Command, name string) error {
	namespace, err := c.src.openNamespace()
	if err != nil {
		return err
	}
	a, err := namespace.Approval(cmd.Context(), name, "")
	if err != nil {
		return err
	}
	return show(cmd, c.out, a, printApproval)
}

func (c *approvalsCommand) decide(cmd *cobra.Command, name string, decision v1alpha1.Decision) error {
	namespace, err := c.src.openNamespace()
	if err != nil {
		return err
	}
	a, err := namespace.Decide(cmd.Context(), name, "", decision)
	if err != nil {
		return err
	}
	return printApproval(cmd.OutOrStdout(), a)
}

func printApproval(w io.Writer, a *v1alpha1.ToolApproval) error {
	colours, c := newPalette(w), a.Spec.Call
	field := func(label, value string) {
		if value != "" {
			printField(w, colours, label, strings.TrimSpace(printable(value)))
		}
	}
	field("Name", a.Name)
	field("Phase", admin.DescribePhase(a))
	if a.Spec.Decision != nil {
		field("Reason", a.Spec.Decision.Reason)
	}
	field("Note", a.Status.Message)
	field("Rule", fmt.Sprintf("%s, of policy %s. %s", c.Rule, c.Policy, c.Message))
	field("User", c.User)
	field("Caller", fmt.Sprintf("pod %s, service account %s", c.Pod, c.ServiceAccountName))
	field("Session", c.Session)
	field("Tool", fmt.Sprintf("%s (%s), with these arguments:", c.Tool, store.ShortDigest(c.Digest)))
	_, err := io.WriteString(w, rules.Display(c.Arguments))
	return err
}

// printApprovals gives a call's arguments whole or not at all, so that nobody approves a call having seen its start.
func printApprovals(w io.Writer, approvals []v1alpha1.ToolApproval) error {
	if len(approvals) == 0 {
		_, err := fmt.Fprintln(w, "No call is waiting for approval.")
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPHASE\tCALLER\tSESSION\tRULE\tTOOL\tARGUMENTS")
	for _, a := range approvals {
		c := a.Spec.Call
		printRow(table, a.Name, admin.DescribePhase(&a), cmp.Or(c.User, c.Pod), c.Session, c.Rule, c.Tool, briefArguments([]byte(c.Arguments), "see toolcrib approvals NAME"))
	}
	return table.Flush()
}

func printRow(w io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

// briefArguments leaves out arguments that are long enough to wrap, and so to pass for another row.
func briefArguments(arguments []byte, hint string) string {
	const most = 80
	if shown := rules.Visible(arguments); len(shown) <= most {
		return string(shown)
	}
	return fmt.Sprintf("(%s: %s)", counted(len(arguments), "byte"), hint)
}
