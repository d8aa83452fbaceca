package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/eval"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/selector"
)

// chatKeyFile is the file, in the folder of --keys, with the chat endpoint's key.
const chatKeyFile = "chat"

type evalCommand struct {
	src  source
	out  output
	rank ranking

	toolsFile, queriesFile string
	k, sample, tasks       int
	chat                   eval.Chat
}

// evaluation is what eval prints.
type evaluation struct {
	Tools         int             `json:"tools"`
	Queries       int             `json:"queries"`
	K             int             `json:"k"`
	ContextWindow int             `json:"contextWindow"`
	Budget        int             `json:"budget"`
	Rankers       []eval.Ranker   `json:"rankers"`
	Controls      []eval.Offer    `json:"controls"`
	Sequences     []eval.Sequence `json:"sequences"`
	Tasks         []eval.Task     `json:"tasks,omitempty"`
}

func newEvalCommand() *cobra.Command {
	var e evalCommand
	cmd := &cobra.Command{
		Use:   "eval --queries FILE",
		Short: "Measure how well tools are chosen for labelled queries",
		Long: `Measure each ranker's recall, nDCG, tokens and latency beside the whole
catalogue, and what fixed, ranked and stable selection send over several turns.
With --chat-url, also give some of the queries to a model as tasks. No tool is run.

Each line of the queries is {"query": "...", "relevant": ["tool_name"]}.`,
		Example: `  toolcrib eval -f tools/ --queries queries.jsonl
  toolcrib eval --tools tools.json --queries queries.jsonl --embeddings-url http://localhost:8080/v1/embeddings
  toolcrib eval -f tools/ --queries queries.jsonl --model qwen3 --context-window 8192 --chat-url http://localhost:8080/v1/chat/completions`,
		Args: filesNeedTheirFlag,
		RunE: func(cmd *cobra.Command, _ []string) error { return e.run(cmd) },
	}
	e.src.addFlags(cmd)
	e.out.addFlag(cmd)
	e.rank.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&e.queriesFile, "queries", "", "the labelled queries, as JSON lines; - is the standard input")
	flags.StringVar(&e.toolsFile, "tools", "", "a file of MCP, OpenAI or Anthropic definitions, in place of Tools")
	flags.IntVarP(&e.k, "top", "k", 5, "how many matches count, and are selected")
	flags.IntVar(&e.sample, "sample", 0, "use only this many queries, evenly spaced")
	flags.StringVar(&e.chat.URL, "chat-url", "", "an OpenAI-compatible /v1/chat/completions for agent tasks; its key is the file chat in --keys")
	flags.StringVar(&e.chat.Model, "chat-model", "", "the model's name at that endpoint, if it is not --model")
	flags.IntVar(&e.tasks, "tasks", 6, "how many queries become agent tasks")
	flags.IntVar(&e.chat.MaxTokens, "chat-max-tokens", 1024, "the most tokens in one reply")
	flags.IntVar(&e.chat.MaxTurns, "chat-turns", eval.DefaultTurns, "the most turns in one task")
	flags.StringVar((*string)(&e.chat.Only), "selection", "", "give the tasks under only this one of fixed, ranked and stable")
	flags.DurationVar(&e.chat.Timeout, "chat-timeout", 2*time.Minute, "how long one reply may take")
	_ = cmd.MarkFlagRequired("queries")
	cmd.MarkFlagsMutuallyExclusive("tools", "filename")
	cmd.MarkFlagsMutuallyExclusive("tools", "policy")
	return cmd
}

func (e *evalCommand) check() error {
	switch {
	case e.k < 1 || e.k > selector.MaxLimit:
		return fmt.Errorf("--top is %d: write a number from 1 to %d", e.k, selector.MaxLimit)
	case e.queriesFile == manifest.Stdin && (e.toolsFile == manifest.Stdin || slices.Contains(e.src.paths, manifest.Stdin)):
		return errors.New("the standard input can hold the queries or the tools, and not both")
	case e.sample < 0 || e.tasks < 1 || e.chat.MaxTokens < 1 || e.chat.MaxTurns < 1 || e.chat.Timeout <= 0:
		return errors.New("--sample, --tasks, --chat-max-tokens, --chat-turns and --chat-timeout must be positive")
	case e.chat.Only != "" && !slices.Contains(eval.Strategies(), e.chat.Only):
		return fmt.Errorf("--selection is %.40q: write one of %v", e.chat.Only, eval.Strategies())
	}
	return checkServiceURL("--chat-url", e.chat.URL)
}

func (e *evalCommand) run(cmd *cobra.Command) error {
	if err := e.check(); err != nil {
		return err
	}
	data, err := manifest.ReadFile(e.queriesFile, cmd.InOrStdin())
	if err != nil {
		return err
	}
	queries, err := eval.ParseQueries(data)
	if err != nil {
		return fmt.Errorf("%s: %w", e.queriesFile, err)
	}
	queries = eval.Sample(queries, e.sample)
	if err := e.importTools(cmd); err != nil {
		return err
	}
	c, err := e.src.compile(cmd)
	if err != nil {
		return err
	}
	if unknown := eval.Relabel(queries, c.Snapshot, importedNames(c.Tools)); len(unknown) > 0 {
		warn(cmd.ErrOrStderr(), fmt.Sprintf("the catalogue lacks %s, which count as misses: %s",
			counted(len(unknown), "labelled tool"), strings.Join(unknown[:min(len(unknown), 8)], ", ")))
	}
	if err := e.rank.prepare(cmd, c.Snapshot); err != nil {
		return err
	}
	stop := showProgress(cmd.ErrOrStderr(), timed("Evaluating "+counted(len(queries), "labelled request")))
	result, err := e.measure(cmd.Context(), eval.Subject{Snapshot: c.Snapshot, KeyDir: e.rank.keys, K: e.k}, queries)
	stop()
	if err != nil {
		return err
	}
	return show(cmd, e.out, result, printEvaluation)
}

// importTools makes the Tools that toolcrib import would print the source's input.
func (e *evalCommand) importTools(cmd *cobra.Command) error {
	if e.toolsFile == "" {
		return nil
	}
	definitions, err := readDefinitions(cmd, e.toolsFile)
	if err != nil {
		return err
	}
	result := importer.Convert(definitions, importer.Options{})
	for _, note := range result.Skipped {
		warn(cmd.ErrOrStderr(), "skipped "+note.Tool+": "+note.Message)
	}
	if len(result.Tools) == 0 {
		return fmt.Errorf("%s has no tool that can be imported", e.toolsFile)
	}
	text, err := importer.Encode(result.Tools)
	e.src.paths = []string{manifest.Stdin}
	cmd.SetIn(bytes.NewReader(text))
	return err
}

// importedNames maps the name that a tool has at its source, which labels may use, to its name here.
func importedNames(tools []v1alpha1.Tool) map[string]string {
	names := map[string]string{}
	for i := range tools {
		names[importer.SourceName(&tools[i])] = tools[i].ToolName()
	}
	return names
}

func (e *evalCommand) measure(ctx context.Context, subject eval.Subject, queries []eval.Query) (result evaluation, err error) {
	snap := subject.Snapshot
	result = evaluation{
		Tools: len(snap.Catalogue.Tools), Queries: len(queries), K: e.k,
		ContextWindow: snap.Manifest.ContextWindow, Budget: snap.Manifest.Budget, Controls: subject.Controls(queries),
	}
	if result.Rankers, err = subject.Rankers(ctx, queries); err != nil {
		return result, err
	}
	if result.Sequences, err = subject.Sequences(ctx, queries); err != nil || e.chat.URL == "" {
		return result, err
	}
	e.chat.Model = cmp.Or(e.chat.Model, e.src.request.Model)
	if e.chat.Key, err = e.rank.readKey(chatKeyFile); err != nil {
		return result, err
	}
	result.Tasks, err = subject.Tasks(ctx, e.chat, eval.Sample(queries, e.tasks))
	return result, err
}
