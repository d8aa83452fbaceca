package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/usage"
)

// callLogs is which call logs a command reads, and which of their calls count.
type callLogs struct {
	files []string
	pods  bool
	// podsIfEmpty reads the pods when the files are empty, as the standard input often is in CI.
	podsIfEmpty bool
	days        int
	filter      usage.Filter
	minSessions int
}

func (l *callLogs) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&l.pods, "pods", false, "read the logs of the policy's pods, besides any that are named")
	flags.IntVar(&l.days, "days", 0, "count only the calls of the last so many days")
	flags.IntVar(&l.filter.MinWindow, "context-window-min", 0, "count only the sessions with at least this window")
	flags.IntVar(&l.filter.MaxWindow, "context-window-max", 0, "count only the sessions with at most this window")
	flags.IntVar(&l.minSessions, "min-sessions", usage.DefaultMinSessions, "leave a tier alone with fewer sessions than this")
}

func (l *callLogs) check(src *source) error {
	const centuryDays = 36_500
	switch f := l.filter; {
	case l.days < 0 || l.days > centuryDays:
		return fmt.Errorf("--days is %d: write a number from 1 to %d, or leave it out to count every call", l.days, centuryDays)
	case f.MinWindow < 0 || f.MaxWindow < 0:
		return errors.New("--context-window-min and --context-window-max take a number of tokens, such as 8192")
	case f.MaxWindow != 0 && f.MinWindow > f.MaxWindow:
		return fmt.Errorf("--context-window-min is %d, which is above --context-window-max", f.MinWindow)
	case l.minSessions < 1:
		return fmt.Errorf("--min-sessions is %d: write 1 or more", l.minSessions)
	case slices.Contains(l.files, manifest.Stdin) && slices.Contains(src.paths, manifest.Stdin):
		return errors.New("the standard input cannot hold both the log and the resources: give one as a file")
	}
	return nil
}

// suggest reads the logs of a policy, and returns them with the tiers that suit them.
func (l *callLogs) suggest(cmd *cobra.Command, src *source, c *compiled) (*usage.Log, *usage.Suggestion, error) {
	// Tiers are for the Tools as they are now, whichever revision is served.
	revision, problems, err := src.compiler().Revise(c.Policy, c.Tools, nil)
	if err != nil {
		return nil, nil, policyError(c.Resources, c.Policy, err)
	}
	l.filter.Policy = c.Policy.Name
	if l.days > 0 {
		l.filter.Since = time.Now().AddDate(0, 0, -l.days)
	}
	log := usage.NewLog(l.filter, revision)
	if err := l.read(cmd, src.clusterOf(c.Resources), log); err != nil {
		return nil, nil, err
	}
	suggestion, err := usage.Suggest(usage.Input{
		Compiler: src.compiler(), Policy: c.Policy, Revision: revision, Log: log, Invalid: invalidNames(c.Tools, problems), MinSessions: l.minSessions,
	})
	return log, suggestion, err
}

func invalidNames(tools []v1alpha1.Tool, problems []compile.Problem) (names []string) {
	resources := map[string]bool{}
	for _, problem := range problems {
		resources[problem.Resource] = true
	}
	for i := range tools {
		if resources[tools[i].Name] {
			names = append(names, tools[i].ToolName())
		}
	}
	return names
}

func (l *callLogs) read(cmd *cobra.Command, where cluster, log *usage.Log) error {
	stop := showProgress(cmd.ErrOrStderr(), func() string {
		totals := log.Totals()
		return fmt.Sprintf("Reading logs: %s, %s", counted(totals.Lines, "line"), counted(totals.Sessions, "session"))
	})
	var unread []error
	var err error
	for i := 0; i < len(l.files) && err == nil; i++ {
		err = readLogFile(l.files[i], cmd.InOrStdin(), log)
	}
	l.pods = l.pods || l.podsIfEmpty && log.Totals().Lines == 0
	if err == nil && l.pods {
		unread, err = readPodLogs(cmd.Context(), where, l.filter, log)
	}
	stop()
	if err != nil {
		return err
	}
	for _, failure := range unread {
		warn(cmd.ErrOrStderr(), failure.Error())
	}
	totals := log.Totals()
	if totals.Damaged > 0 {
		warn(cmd.ErrOrStderr(), fmt.Sprintf("skipped %s of the call log that cannot be read; of the first: %.200s", counted(totals.Damaged, "line"), totals.FirstDamage))
	}
	switch {
	case l.pods || totals.Calls+totals.Filtered > 0:
		return nil
	case len(totals.OtherPolicies) > 0:
		return fmt.Errorf("the logs hold no call of policy %q, only of %.200q: choose it with --policy, and give its file if you use -f",
			l.filter.Policy, strings.Join(totals.OtherPolicies, ", "))
	}
	return fmt.Errorf("found no tool call in %s: give the log of the %s container, uncompressed, with one JSON object a line",
		counted(totals.Lines, "line"), v1alpha1.GatewayContainer)
}

func readLogFile(path string, stdin io.Reader, log *usage.Log) error {
	if path == manifest.Stdin {
		return log.Read(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return log.Read(file)
}
