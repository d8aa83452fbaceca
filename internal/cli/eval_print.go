package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/toolcrib/toolcrib/internal/eval"
)

func printEvaluation(w io.Writer, e evaluation) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s, %s; the budget is %s tokens of a window of %s\n",
		counted(e.Tools, "tool"), counted(e.Queries, "labelled request"), thousands(e.Budget), thousands(e.ContextWindow))
	e.printRankers(table)
	e.printSequences(table)
	if len(e.Tasks) > 0 {
		e.printTasks(table)
		e.printTokenCheck(table)
	}
	return table.Flush()
}

func (e evaluation) printRankers(w io.Writer) {
	fmt.Fprintf(w, "\nRANKER\tRECALL@1\tRECALL@%d\tNDCG@%[1]d\tMATCHES\tOFFERED\tTOKENS\tMEDIAN\tP99\n", e.K)
	for _, r := range e.Rankers {
		fmt.Fprintf(w, "%s\t%.1f\t%.1f\t%.1f\t%.1f\t%.1f\t%s\t%.3f ms\t%.3f ms\n",
			r.Name, 100*r.RecallAt1, 100*r.Recall, 100*r.NDCG, r.Matches, 100*r.Offered, thousands(r.Tokens), r.MedianMs, r.P99Ms)
	}
	for _, c := range e.Controls {
		fmt.Fprintf(w, "%s\t-\t-\t-\t-\t%.1f\t%s\t-\t-\n", c.Name, 100*c.Offered, thousands(c.Tokens))
	}
	for _, r := range e.Rankers {
		if r.ServiceTokens > 0 {
			fmt.Fprintf(w, "%s: the services reported %s for these queries\n", r.Name, counted(r.ServiceTokens, "token"))
		}
		if r.Degraded > 0 {
			fmt.Fprintf(w, "%s: %s of %s answers were degraded: %s\n", r.Name, thousands(r.Degraded), thousands(e.Queries), printable(r.DegradedReason))
		}
	}
}

func (e evaluation) printSequences(w io.Writer) {
	if len(e.Sequences) == 0 {
		return
	}
	fmt.Fprintln(w, "\nTURNS\tSELECTION\tTOKENS SENT\tREUSABLE FROM LAST\tFROM ANY\tCHANGES")
	refused := ""
	for _, s := range e.Sequences {
		if s.Refused != "" {
			refused = s.Refused
			fmt.Fprintf(w, "%s\t%s\trefused\t-\t-\t-\n", s.Pattern, s.Strategy)
			continue
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%d\n",
			s.Pattern, s.Strategy, thousands(s.Sent), thousands(s.ReusableFromLast), thousands(s.ReusableFromAny), s.Changes)
	}
	if refused != "" {
		fmt.Fprintln(w, "refused:", refused)
	}
}

func (e evaluation) printTasks(w io.Writer) {
	fmt.Fprintln(w, "\nSELECTION\tNEEDED TOOL\tFOUND\tSUCCEEDED\tTURNS\tPROMPT\tCACHED\tCOMPLETION\tFAILURES")
	for _, strategy := range eval.Strategies() {
		for _, needed := range []string{"offered", "withheld"} {
			tasks := slices.DeleteFunc(slices.Clone(e.Tasks), func(t eval.Task) bool {
				return t.Strategy != strategy || t.Withheld != (needed == "withheld")
			})
			if len(tasks) > 0 {
				fmt.Fprintf(w, "%s\t%s\t%s\n", strategy, needed, sumUpTasks(tasks))
			}
		}
	}
	if at := slices.IndexFunc(e.Tasks, func(t eval.Task) bool { return t.Error != "" }); at >= 0 {
		fmt.Fprintln(w, "first error:", printable(e.Tasks[at].Error))
	}
}

// sumUpTasks returns the cells of a row: mean turns and total tokens, failures included.
func sumUpTasks(tasks []eval.Task) string {
	var found, turns, prompt, cached, completion int
	outcomes := map[eval.Outcome]int{}
	for _, t := range tasks {
		turns, prompt, cached, completion = turns+t.Turns, prompt+t.PromptTokens, cached+t.CachedTokens, completion+t.CompletionTokens
		outcomes[t.Outcome]++
		if t.Found {
			found++
		}
	}
	var failures []string
	for _, outcome := range []eval.Outcome{eval.GaveUp, eval.OutOfTurns, eval.Errored} {
		if outcomes[outcome] > 0 {
			failures = append(failures, fmt.Sprint(outcomes[outcome], " ", outcome))
		}
	}
	return fmt.Sprintf("%d\t%d of %d\t%.1f\t%s\t%s\t%s\t%s", found, outcomes[eval.Succeeded], len(tasks), float64(turns)/float64(len(tasks)),
		thousands(prompt), thousands(cached), thousands(completion), cmp.Or(strings.Join(failures, ", "), "-"))
}

func (e evaluation) printTokenCheck(w io.Writer) {
	var prompts, ours, theirs, under int
	for _, t := range e.Tasks {
		if t.ReportedToolTokens == nil {
			continue
		}
		prompts, ours, theirs = prompts+1, ours+t.CountedToolTokens, theirs+*t.ReportedToolTokens
		if t.CountedToolTokens < *t.ReportedToolTokens {
			under++
		}
	}
	if prompts == 0 {
		return
	}
	fmt.Fprintf(w, "\nThe tools of %s cost %s tokens by Toolcrib's count and %s by the endpoint's; the count was too low in %d.\n",
		counted(prompts, "first prompt"), thousands(ours), thousands(theirs), under)
	if theirs <= 0 {
		fmt.Fprintln(w, "The endpoint charged nothing for the tools: its chat template probably leaves them out.")
	}
}
