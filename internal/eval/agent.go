package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// DefaultTurns is how many turns a task may take.
	DefaultTurns = 4
	systemPrompt = "You do what the user asks by calling a tool. Make up any argument that the user left out. " +
		"If none of your tools fits, search for one with discover_tools."
)

// Outcome is how a task ended.
type Outcome string

// The outcomes. All but the first are failures.
const (
	// Succeeded is a call of a relevant tool, with arguments that its schema takes.
	Succeeded Outcome = "succeeded"
	// GaveUp is an answer with no call.
	GaveUp     Outcome = "gaveUp"
	OutOfTurns Outcome = "outOfTurns"
	// Errored is a failure of the endpoint or of a ranking service, or a reply that was cut short.
	Errored Outcome = "error"
)

// Task is one query, given to a model under one strategy.
type Task struct {
	Query    string   `json:"query"`
	Strategy Strategy `json:"strategy"`
	// Withheld says that the first turn's tools included no relevant one.
	Withheld bool `json:"withheld"`
	// Found says that the model called a relevant tool, with any arguments, or that one of its searches returned one.
	Found   bool    `json:"found"`
	Outcome Outcome `json:"outcome"`
	Error   string  `json:"error,omitempty"`
	Turns   int     `json:"turns"`
	// Calls names the tools that the model called, in order.
	Calls []string `json:"calls,omitempty"`
	// These are the endpoint's own counts, summed over the turns.
	PromptTokens     int `json:"promptTokens"`
	CachedTokens     int `json:"cachedTokens"`
	CompletionTokens int `json:"completionTokens"`
	// CountedToolTokens is Toolcrib's count for the first turn's tools. ReportedToolTokens is the endpoint's: the
	// difference between the first prompt with tools and without. It is nil if the endpoint reports no usage.
	CountedToolTokens  int  `json:"countedToolTokens"`
	ReportedToolTokens *int `json:"reportedToolTokens,omitempty"`
}

// Tasks gives each query to the model under each strategy that fits the budget.
// Every second query has its relevant tools left out of the first shortlist. No tool is run.
func (s Subject) Tasks(ctx context.Context, chat Chat, queries []Query) ([]Task, error) {
	if format := s.Snapshot.Manifest.Format; format != provider.OpenAI && format != provider.Azure && format != provider.Ollama {
		return nil, fmt.Errorf("agent tasks send chat completions, and this view's format is %s: choose openai", format)
	}
	sel, err := s.selector(s.Snapshot.Catalogue.Settings.Discovery)
	if err != nil {
		return nil, err
	}
	var agents []*agent
	for _, strategy := range chat.strategies() {
		_, err := s.next(ctx, sel, strategy, selector.SelectRequest{})
		if refused, _ := refusal(err); refused != "" {
			continue
		}
		for i, query := range queries {
			a := &agent{Subject: s, selector: sel, chat: chat, query: query, task: Task{Query: query.Text, Strategy: strategy}}
			if err := a.run(ctx, i%2 == 1); ctx.Err() != nil {
				return nil, ctx.Err()
			} else if err != nil {
				a.task.Outcome, a.task.Error = Errored, err.Error()
			}
			agents = append(agents, a)
		}
	}
	// These requests come last, so that they evict no task's prompt from the endpoint's cache.
	tasks := make([]Task, len(agents))
	reported := map[string]*int{}
	for i, a := range agents {
		if reported[a.firstTools] == nil {
			reported[a.firstTools] = a.toolTokens(ctx)
		}
		tasks[i] = a.task
		tasks[i].ReportedToolTokens = reported[a.firstTools]
	}
	return tasks, ctx.Err()
}

// agent is the loop that an agent's author would write, for one task.
type agent struct {
	Subject
	selector *selector.Selector
	chat     Chat
	query    Query

	task     Task
	messages []json.RawMessage
	tools    selector.Selection
	// discovered is what discover_tools found in this turn.
	discovered []string

	firstPrompt []json.RawMessage
	firstTools  string
	firstTokens int
}

func (a *agent) run(ctx context.Context, withhold bool) error {
	var err error
	if a.discovered, _, err = a.selector.Rank(ctx, a.query.Text, a.K); err != nil {
		return err
	}
	if withhold {
		a.discovered = slices.DeleteFunc(a.discovered, func(name string) bool { return a.query.Grades[name] > 0 })
	}
	a.addMessage(message{Role: "system", Content: systemPrompt})
	a.addMessage(message{Role: "user", Content: a.query.Text})
	for a.task.Outcome == "" {
		if err := a.turn(ctx); err != nil {
			return err
		}
		if a.task.Outcome == "" && a.task.Turns == cmp.Or(a.chat.MaxTurns, DefaultTurns) {
			a.task.Outcome = OutOfTurns
		}
	}
	return nil
}

func (a *agent) addMessage(m message) { a.messages = append(a.messages, m.encode()) }

func (a *agent) turn(ctx context.Context) (err error) {
	request := selector.SelectRequest{Discovered: a.discovered, Active: a.tools.Names}
	if a.tools, err = a.next(ctx, a.selector, a.task.Strategy, request); err != nil {
		return err
	}
	a.discovered = nil
	if a.tools.AvailabilityMessage != "" {
		a.addMessage(message{Role: "user", Content: a.tools.AvailabilityMessage})
	}
	a.task.Turns++
	if a.task.Turns == 1 {
		a.task.Withheld, a.task.CountedToolTokens = a.query.recall(a.tools.Names) == 0, a.tools.Tokens
	}
	reply, err := a.chat.complete(ctx, chatRequest{Messages: a.messages, Tools: a.tools.Tools, ToolChoice: a.tools.ToolChoice})
	if err != nil {
		return fmt.Errorf("the chat endpoint %w", err)
	}
	a.task.PromptTokens += reply.usage.Prompt
	a.task.CachedTokens += reply.usage.Details.Cached
	a.task.CompletionTokens += reply.usage.Completion
	if a.task.Turns == 1 {
		a.firstPrompt, a.firstTools, a.firstTokens = a.messages, string(a.tools.Tools), reply.usage.Prompt
	}
	if len(reply.calls) == 0 {
		if reply.cut { // The model may have spent its tokens on reasoning, which is not giving up.
			return fmt.Errorf("the reply reached %d tokens before any call: raise --chat-max-tokens", a.chat.MaxTokens)
		}
		a.task.Outcome = GaveUp
	}
	a.messages = append(a.messages, reply.message)
	for _, c := range reply.calls {
		a.task.Calls = append(a.task.Calls, c.Function.Name)
		result, err := a.answer(ctx, c)
		if isServiceFailure(err) {
			return err
		} else if err != nil {
			result = err.Error()
		}
		a.addMessage(message{Role: "tool", ToolCallID: c.ID, Content: result})
	}
	return nil
}

// isServiceFailure reports whether a ranking service failed. Any other error is the model's mistake, and is shown
// to it.
func isServiceFailure(err error) bool {
	e, ok := errors.AsType[*call.Error](err)
	return ok && e.Code == call.ProviderFailed
}

// toolTokens sends the first prompt again without its tools, to learn what the endpoint charged for them.
func (a *agent) toolTokens(ctx context.Context) *int {
	if a.firstTokens == 0 {
		return nil
	}
	const fewTokens = 16
	probe := a.chat
	probe.MaxTokens = fewTokens
	reply, err := probe.complete(ctx, chatRequest{Messages: a.firstPrompt})
	if err != nil || reply.usage.Prompt == 0 {
		return nil
	}
	return new(a.firstTokens - reply.usage.Prompt)
}

// answer returns the result that the model gets for a call. It accepts the same calls as the gateway.
func (a *agent) answer(ctx context.Context, c toolCall) (string, error) {
	name := c.Function.Name
	// An agent that sends tools.json gives the gateway no active list, so any tool can be called by its name.
	if a.task.Strategy != Fixed && !slices.Contains(a.tools.Names, name) {
		return "", fmt.Errorf("%s cannot be called now", name)
	}
	arguments, err := call.AsObject(c.Function.Arguments)
	if err == nil && call.IsCallTool(name) {
		if name, arguments, err = call.Unwrap(name, arguments, a.Snapshot.Catalogue.InputSchema); err == nil {
			arguments, err = call.AsObject(arguments)
		}
	}
	switch {
	case err != nil:
		return "", err
	case name == catalog.DiscoverTools:
		return a.discover(ctx, arguments)
	}
	a.task.Found = a.task.Found || a.query.Grades[name] > 0
	if err := a.checkCall(name, arguments); err != nil {
		return "", err
	}
	a.task.Outcome = Succeeded
	return "Done.", nil
}

func (a *agent) discover(ctx context.Context, arguments json.RawMessage) (string, error) {
	var request selector.DiscoverRequest
	if json.Unmarshal(arguments, &request) != nil {
		return "", errors.New("give a query")
	}
	request.Transport = ""
	found, err := a.selector.Discover(ctx, request)
	if err != nil {
		return "", err
	}
	a.discovered = append(a.discovered, found.Names...)
	a.task.Found = a.task.Found || a.query.recall(found.Names) > 0
	return found.Text(), nil
}

// checkCall refuses a tool that is not relevant, and arguments that its schema does not take. As in the
// gateway, a model that was not given the tool's definition gets it with the refusal.
func (a *agent) checkCall(name string, arguments json.RawMessage) error {
	tools := a.Snapshot.Catalogue.Tools
	at := slices.IndexFunc(tools, func(e snapshot.Entry) bool { return e.Name == name })
	if at < 0 || a.query.Grades[name] == 0 {
		return fmt.Errorf("%s cannot do this task", name)
	}
	// A snapshot lacks a tool's own rules for its arguments, so these are the default ones.
	binder, err := catalog.Definition{Tool: tools[at].Tool, Arguments: catalog.ArgumentRules{Lenient: tools[at].ReadOnly}}.Binder()
	if err == nil {
		_, err = binder.Bind(arguments)
	}
	if err != nil && !slices.Contains(a.tools.Names, name) {
		return fmt.Errorf("%w\n%s", err, a.selector.Define(name, a.Snapshot.Manifest.ResultTokens()-call.EstimateTokens(err.Error())))
	}
	return err
}
