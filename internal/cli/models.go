package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/provider/probe"
)

const probeTimeout = 10 * time.Second

func newModelsCommand() *cobra.Command {
	var out output
	var address, keyVariable string
	cmd := &cobra.Command{
		Use:   "models [NAME...]",
		Short: "List the known context windows, or ask a server for the one in use",
		Example: `  toolcrib models
  toolcrib models us.anthropic.claude-sonnet-4-5-20250929-v1:0 qwen3.5:2b
  toolcrib models --probe http://localhost:11434`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, names []string) error {
			if address == "" {
				return show(cmd, out, lookUpModels(names), printModels)
			}
			key := os.Getenv(keyVariable)
			if keyVariable != "" && key == "" {
				return fmt.Errorf("--api-key-env: the variable %q is not set", keyVariable)
			}
			served, err := probeModels(cmd.Context(), address, key, names)
			if err != nil {
				return err
			}
			return show(cmd, out, served, printServed)
		},
	}
	cmd.Flags().StringVar(&address, "probe", "", "ask the Ollama, vLLM or llama.cpp server at this `URL`")
	cmd.Flags().StringVar(&keyVariable, "api-key-env", "", "the environment `variable` that holds the probed server's API key")
	out.addFlag(cmd)
	return cmd
}

// lookUpModels returns the named models, or with no name the whole table.
func lookUpModels(names []string) (models []provider.Model) {
	if len(names) == 0 {
		return provider.Models()
	}
	for _, name := range names {
		models = append(models, provider.Lookup(name))
	}
	return models
}

func printModels(w io.Writer, models []provider.Model) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tWINDOW\tFORMAT\tCOUNTED AS")
	for _, m := range models {
		window := thousands(m.ContextWindow)
		if !m.Known {
			window = "unknown"
		} else if m.OpenWeight {
			window += " *"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(m.Name), window, m.Format, m.Family)
	}
	if slices.ContainsFunc(models, func(m provider.Model) bool { return m.OpenWeight && m.Known }) {
		fmt.Fprintln(table, "\n* Open weights: this is the trained maximum, and a server often runs with far less.\n"+
			"  Budgets do not use it. Find the real window with --probe URL, and state it in the policy.")
	}
	return table.Flush()
}

// probeModels returns the models that a server has loaded, or those of them that are named.
func probeModels(ctx context.Context, address, key string, names []string) ([]probe.Served, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	served, err := probe.Windows(ctx, address, key)
	if err != nil || len(names) == 0 {
		return served, err
	}
	var named []probe.Served
	for _, name := range names {
		i := slices.IndexFunc(served, func(s probe.Served) bool {
			return strings.EqualFold(s.Name, name) || strings.EqualFold(s.Name, name+":latest")
		})
		if i < 0 {
			return nil, fmt.Errorf("the server has not loaded %q: leave the name out to see what it has", name)
		}
		named = append(named, served[i])
	}
	return named, nil
}

func printServed(w io.Writer, served []probe.Served) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tWINDOW IN USE\tSERVER")
	for _, s := range served {
		fmt.Fprintf(table, "%s\t%s\t%s\n", printable(s.Name), thousands(s.ContextWindow), s.Server)
	}
	fmt.Fprintln(table, "\nFor the spec of a ToolTierPolicy:\n  models:")
	for _, s := range served {
		fmt.Fprintf(table, "  - {name: %q, contextWindow: %d, format: %s}\n", s.Name, s.ContextWindow, s.Format)
	}
	return table.Flush()
}
