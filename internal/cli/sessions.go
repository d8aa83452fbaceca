package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

type sessionsCommand struct {
	src source
	out output
}

func newSessionsCommand() *cobra.Command {
	var s sessionsCommand
	list := &cobra.Command{
		Use:   "sessions",
		Short: "List the sessions that agents have on runners",
		Long:  "List the namespace's sessions. A conversation has one on each runner whose tools it has called.",
		Example: `  toolcrib sessions
  toolcrib sessions end chat-42`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.list(cmd) },
	}
	end := &cobra.Command{
		Use:   "end NAME",
		Short: "End a session, and delete its pods and files",
		Long: `End a session on every runner, by the name that its agent gave it. Or end one
ToolSession, by its own name. The model is told at its next call.`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return s.end(cmd, args[0]) },
	}
	for _, cmd := range []*cobra.Command{list, end} {
		s.src.addClusterFlags(cmd)
		s.src.addNamespaceFlag(cmd)
	}
	s.out.addFlag(list)
	list.AddCommand(end)
	return list
}

func (s *sessionsCommand) read(cmd *cobra.Command) (*admin.Namespace, []v1alpha1.ToolSession, error) {
	namespace, err := s.src.openNamespace()
	if err != nil {
		return nil, nil, err
	}
	sessions, err := namespace.Sessions(cmd.Context())
	return namespace, sessions, err
}

func (s *sessionsCommand) list(cmd *cobra.Command) error {
	_, sessions, err := s.read(cmd)
	if err != nil {
		return err
	}
	// Listing sessions is of use even to someone who may not read the runners.
	if resources, err := s.src.list(cmd.Context(), manifest.RunnerKind); err == nil {
		for _, runner := range resources.Runners {
			if c := meta.FindStatusCondition(runner.Status.Conditions, v1alpha1.ConditionLandlock); c != nil && c.Status == "False" && !runner.Spec.OnlyForwards() {
				warn(cmd.ErrOrStderr(), fmt.Sprintf("runner %q: %s", runner.Name, c.Message))
			}
		}
	}
	if s.out.json {
		return printJSON(cmd.OutOrStdout(), sessions)
	}
	if len(sessions) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "There are no sessions. An agent's first call of a tool starts one.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SESSION\tRUNNER\tOWNER\tPHASE\tPOD\tLAST USED\tNAME")
	for _, session := range sessions {
		state := session.Status
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s ago\t%s\n", printable(cmp.Or(session.Spec.Name, "-")), session.Spec.Runner, printable(state.Owner),
			state.Phase, cmp.Or(state.PodName, "-"), duration.HumanDuration(time.Since(state.LastUsed.Time)), session.Name)
	}
	return table.Flush()
}

func (s *sessionsCommand) end(cmd *cobra.Command, name string) error {
	namespace, sessions, err := s.read(cmd)
	if err != nil {
		return err
	}
	sessions = slices.DeleteFunc(sessions, func(session v1alpha1.ToolSession) bool {
		return name == "" || session.Name != name && session.Spec.Name != name
	})
	var names []string
	oneOwner := true
	for _, session := range sessions {
		names, oneOwner = append(names, session.Name), oneOwner && session.Status.Owner == sessions[0].Status.Owner
	}
	switch {
	case len(sessions) == 0:
		return fmt.Errorf("there is no session %q: toolcrib sessions lists them", name)
	case !oneOwner:
		return fmt.Errorf("several agents have a session %q: end one of %s", name, strings.Join(names, ", "))
	}
	for _, session := range sessions {
		if err := namespace.EndSession(cmd.Context(), session.Name, session.UID); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Ended %s, on runner %s.\n", session.Name, session.Spec.Runner)
	}
	return nil
}
