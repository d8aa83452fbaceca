package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/store"
)

func newHistoryCommand() *cobra.Command {
	var (
		src source
		out output
	)
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List a policy's revisions",
		Long: `List the revisions that the cluster keeps of a policy, with what each changed.
TOKENS is the cost of the chosen model's view, and FULL that of every tool at Full.`,
		Example: `  toolcrib history --policy coding
  toolcrib history --model claude-haiku-4-5 -o json`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := src.openRevisions(cmd.Context())
			if err != nil {
				return err
			}
			rows, err := r.rows(cmd.Context())
			switch {
			case err != nil:
				return err
			case out.json:
				return printJSON(cmd.OutOrStdout(), rows)
			case len(rows) == 0:
				return r.errEmpty()
			}
			return printHistory(cmd.OutOrStdout(), rows)
		},
	}
	src.addClusterFlags(cmd)
	src.addPolicyFlags(cmd)
	src.addViewFlags(cmd)
	out.addFlag(cmd)
	return cmd
}

// historyRow is one revision in the output of history.
type historyRow struct {
	diff.Totals
	Created time.Time `json:"created"`
	Served  bool      `json:"served,omitempty"`
	Pinned  bool      `json:"pinned,omitempty"`
	// Changes are those since the row before, if that can be read.
	Changes    *changes `json:"changes,omitempty"`
	Unreadable bool     `json:"unreadable,omitempty"`
}

func (row historyRow) summary() string {
	switch {
	case row.Unreadable:
		return "cannot be read"
	case row.Changes != nil:
		return row.Changes.String()
	}
	return "-"
}

type changes struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
	Changed int `json:"changed"`
	// Rules counts the policy's own fields.
	Rules int `json:"rules"`
}

func changesIn(report diff.Report) changes {
	return changes{report.Count(diff.Added), report.Count(diff.Removed), report.Count(diff.Changed), len(report.Rules)}
}

func (c changes) String() string {
	var parts []string
	for i, count := range []int{c.Added, c.Removed, c.Changed} {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", thousands(count), []diff.Change{diff.Added, diff.Removed, diff.Changed}[i]))
		}
	}
	if c.Rules > 0 {
		parts = append(parts, counted(c.Rules, "rule")+" changed")
	}
	return cmp.Or(strings.Join(parts, ", "), "no changes")
}

// sides returns each revision with its view, or the empty side for one that cannot be read.
func (r *revisions) sides(ctx context.Context) ([]diff.Side, error) {
	sides := make([]diff.Side, len(r.history))
	r.compiler() // It is made on first use, which must not be in several goroutines.
	var fitting errgroup.Group
	fitting.SetLimit(runtime.GOMAXPROCS(0))
	for i, record := range r.history {
		// They are read in order, because neighbours share the most.
		revision, err := r.reader.Read(ctx, record)
		if errors.Is(err, store.ErrUnreadable) {
			continue
		} else if err != nil {
			return nil, errors.Join(err, fitting.Wait())
		}
		fitting.Go(func() (err error) {
			sides[i], err = r.fit(r.policy, revision, record.Number)
			return err
		})
	}
	return sides, fitting.Wait()
}

func (r *revisions) rows(ctx context.Context) ([]historyRow, error) {
	sides, err := r.sides(ctx)
	if err != nil {
		return nil, err
	}
	rows := []historyRow{}
	var previous diff.Side
	for i, record := range r.history {
		side := sides[i]
		row := historyRow{Created: record.Created, Served: record.Number == r.policy.Status.Revision, Unreadable: side.Revision == nil}
		row.Pinned = row.Served && r.policy.Spec.PinnedRevision != ""
		report := diff.Compare(previous, side)
		row.Totals = report.To
		row.Revision, row.Digest, row.Tools = record.Number, record.Digest, record.Tools
		if !row.Unreadable && (previous.Revision != nil || record.Number == 1) {
			row.Changes = new(changesIn(report))
		}
		rows, previous = append(rows, row), side
	}
	return rows, nil
}

func printHistory(w io.Writer, rows []historyRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "REVISION\tAGE\tDIGEST\tTOOLS\tTOKENS\tFULL\tCHANGES")
	for _, row := range rows {
		number := fmt.Sprint(row.Revision)
		switch {
		case row.Pinned:
			number += " (pinned)"
		case row.Served:
			number += " (served)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", number, duration.HumanDuration(time.Since(row.Created)),
			printable(store.ShortDigest(row.Digest)), thousands(row.Tools), thousands(row.Tokens), thousands(row.FullTokens), row.summary())
	}
	return table.Flush()
}
