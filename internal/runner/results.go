package runner

import (
	"context"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/results"
)

// keepOverflow keeps the whole of an output that is over keepOutput. It comes after the cache, which holds only the part.
func (r *Runner) keepOverflow(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	draft := r.results.NewDraft()
	defer draft.Close()
	c.Overflow = draft.Overflow()
	result, err := next.Call(ctx, c, events)
	if err != nil || !draft.Overflowed() || ctx.Err() != nil {
		return result, err
	}
	data, isJSON := draft.JSON()
	result = r.keep(c, draft, result)
	if isJSON {
		text, whole := data.Shorten(max(int(c.Limits.KeepOutput)-stderrSize(result), 0), 0)
		if result.Content = replaceOutput(result.Content, call.Output{Head: text}); !whole {
			result.Shape = data.Shape(c.MaxTokens)
		}
	}
	return result, nil
}

func stderrSize(result call.Result) int {
	return call.Block{Output: call.Joined(result.Content, call.Stderr)}.Size()
}

// replaceOutput puts text in place of a command's standard output, or of a server's text.
func replaceOutput(blocks []call.Block, text call.Output) []call.Block {
	i := slices.IndexFunc(blocks, func(b call.Block) bool { return b.Kind == call.Stdout })
	if i < 0 {
		return call.ReplaceText(blocks, text)
	}
	blocks = slices.Clone(blocks)
	blocks[i].Output = text
	return blocks
}

// keepUnfit keeps any other result that the gateway may have to cut, once it has all its notes.
// A call that was cancelled has no reader, and its session may have ended.
func (r *Runner) keepUnfit(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	result, err := next.Call(ctx, c, events)
	if err != nil || result.Kept != "" || result.Status == call.Cancelled {
		return result, err
	}
	var fits bool
	if result.Tokens, fits = result.SurelyFits(c.MaxTokens); fits {
		return result, nil
	}
	draft := r.results.NewDraft()
	defer draft.Close()
	return r.keep(c, draft, result), nil
}

func (r *Runner) keep(c *call.Invocation, draft *results.Draft, result call.Result) call.Result {
	draft.Complete(result)
	var err error
	if result.Kept, err = r.results.Keep(c.Caller, c.Tool, draft); err != nil {
		r.log.Warn("cannot keep a result", "tool", c.Tool, "error", err)
	} else if draft.Partial {
		return result.WithNote("the result is too large to keep whole, so its end is lost")
	}
	return result
}

// isReadable reports whether the caller can read the whole of a result from the cache, if that holds only a part.
func (r *Runner) isReadable(c *call.Invocation, cached call.Result) bool {
	return cached.Kept == "" || r.results.Find(c.Caller.Session, cached.Kept) != nil
}

// applyFilter passes a success through its tool's run.jq. A failure stays as it is, for the model to read.
func (r *Runner) applyFilter(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	filter := c.Granted.Run.JQ
	if filter == "" {
		return next.Call(ctx, c, events)
	}
	input, overflow := r.results.NewDraft(), c.Overflow
	defer input.Close()
	c.Overflow.Stdout = input.Overflow().Stdout
	// Events would show what the filter is there to leave out.
	result, err := next.Call(ctx, c, call.NoEvents)
	if c.Overflow = overflow; err != nil {
		return result, err
	}
	if result.Status != call.OK {
		input.CopyText(overflow.Stdout)
		return result, nil
	}
	input.Complete(result)
	var output call.Output
	if err = input.Err(); err == nil {
		output, err = results.Filter(ctx, r.pool, c, input.Files(), filter)
	}
	if err != nil {
		return call.Notef(call.Failed, "The call itself ran, so do not repeat a change that it made. The tool's own jq filter failed: %v.", err), nil
	}
	result.Content, result.Structured = replaceOutput(result.Content, output), nil
	return result, nil
}

// readResult answers a Query. A result can be read for as long as its tool is granted.
func (r *Runner) readResult(ctx context.Context, c *call.Invocation, _ call.Events) (call.Result, error) {
	kept := r.results.Find(c.Caller.Session, c.Query.ID)
	if kept == nil {
		return call.UnknownResult(), nil
	}
	if _, err := r.findGrant(&call.Invocation{Caller: c.Caller, Tool: kept.Tool}); err != nil {
		return call.UnknownResult(), nil //nolint:nilerr // The model needs no other answer.
	}
	c.Limits = r.limitsFor(&catalog.Run{})
	return results.Page(ctx, r.pool, c, kept.Files), nil
}

// answerQuery takes a call that reads a kept result off the path of the tools.
func (r *Runner) answerQuery() call.Step {
	read := call.Chain(call.HandlerFunc(r.readResult), r.admission.admit, r.sessions.enter, r.queue.takeTurn)
	return func(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
		if c.Query != nil {
			next = read
		}
		return next.Call(ctx, c, events)
	}
}
