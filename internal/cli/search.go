package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
)

func newSearchCommand() *cobra.Command {
	var (
		src     source
		out     output
		rank    ranking
		request selector.DiscoverRequest
	)
	cmd := &cobra.Command{
		Use:   "search QUERY",
		Short: "Find tools as an agent's discover_tools would",
		Long: `Rank the policy's tools for a query, and show what an agent would get: each
match's score, and the level at which its definition fits the model's result
budget. With -o json, print the reply of the gateway's /v1/discover.`,
		Example: `  toolcrib search -f examples/coding "where is this function used"
  toolcrib search --policy coding --group git --limit 3 show recent commits`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Query = strings.Join(args, " "); len(args) == 0 && request.Group == "" {
				return errors.New("give a query, or a --group to list")
			}
			c, err := src.compile(cmd)
			if err != nil {
				return err
			}
			s, err := rank.newSelector(cmd, c.Snapshot)
			if err != nil {
				return err
			}
			found, err := s.Discover(cmd.Context(), request)
			if err != nil {
				return err
			}
			if found.Degraded {
				warn(cmd.ErrOrStderr(), "degraded: "+found.DegradedReason)
			}
			return show(cmd, out, found, printDiscovery)
		},
	}
	src.addFlags(cmd)
	out.addFlag(cmd)
	rank.addFlags(cmd)
	cmd.Flags().StringVar(&request.Group, "group", "", "search only this group")
	cmd.Flags().IntVar(&request.Limit, "limit", selector.DefaultLimit, fmt.Sprintf("the most matches, up to %d", selector.MaxLimit))
	return cmd
}

func printDiscovery(w io.Writer, found selector.Discovery) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(found.Matches) > 0 {
		fmt.Fprintln(table, "TOOL\tSCORE\tLEVEL\tDESCRIPTION")
	}
	for _, match := range found.Matches {
		brief, err := catalog.Tool{Description: match.Description}.At(catalog.Stub)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.2f\t%s\t%s\n", match.Name, match.Score, match.Level, printable(brief.Description))
	}
	if found.Notice != "" {
		fmt.Fprintln(table, printable(found.Notice))
	}
	return table.Flush()
}
