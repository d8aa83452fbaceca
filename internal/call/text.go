package call

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	stderrHeading = "[stderr]"
	// gapTokens is set aside for the line that says what was left out.
	gapTokens = 24
	// lineBreakTokens is set aside for the line breaks between the parts of a text.
	lineBreakTokens = 4
)

// Text returns the text of Fit's blocks as one string.
func (r Result) Text(maxTokens int) (text string, truncated bool) {
	blocks, truncated := r.Fit(maxTokens)
	return TextOf(blocks), truncated
}

// TextOf joins the text of the blocks that Fit returned. It is never empty.
func TextOf(blocks []Block) string {
	return cmp.Or(Joined(blocks, Text).String(), "[the result is not text]")
}

// Fit returns the blocks that a model reads: the result's own, in order, and
// then how the call ended. Their text is valid UTF-8 and fits maxTokens by
// EstimateTokens, where zero means no limit. Attachments are neither counted
// nor changed. truncated says that text was left out, here or by the runner.
func (r Result) Fit(maxTokens int) (blocks []Block, truncated bool) {
	stdout, redrawnOut := Joined(r.Content, Stdout).onTerminal()
	stderr, redrawnErr := Joined(r.Content, Stderr).onTerminal()
	stdout = Joined(append([]Block{{Kind: Text, Output: stdout}}, r.Content...), Text).valid()
	if redrawnOut || redrawnErr {
		r = r.WithNote("progress that was drawn over is left out")
	}
	ending := Output{Head: r.ending()}.valid()
	truncated = stdout.Omitted > 0 || stderr.Omitted > 0 || redrawnOut || redrawnErr

	if stdout.blank() && stderr.blank() && ending.blank() {
		if attachments := slices.DeleteFunc(slices.Clone(r.Content), Block.IsText); len(attachments) > 0 {
			return attachments, truncated
		}
		// Some providers reject an empty text, and models misread one.
		stdout, ending = Output{}, Output{Head: "[no output]"}
		if r.Status != OK {
			ending.Head = "[failed, with no output]"
		}
	}
	switch text := compose(stdout, stderr, ending); {
	case maxTokens > 0 && fitting(text, maxTokens) < len(text):
		return ReplaceText(r.Content, Output{Head: cut(stdout, stderr, ending, maxTokens)}), true
	case stdout.blank() || slices.ContainsFunc(r.Content, Block.isOwn):
		return ReplaceText(r.Content, Output{Head: text}), truncated
	case ending.blank():
		return r.Content, truncated
	}
	return append(slices.Clip(r.Content), TextBlock(ending.Head)), truncated
}

// isOwn reports whether the block was made here, and not by an MCP server.
func (b Block) isOwn() bool { return b.JSON == nil }

// cut takes the middle out of each part, until they fit maxTokens together.
func cut(stdout, stderr, ending Output, maxTokens int) string {
	room := maxTokens - lineBreakTokens
	if !stderr.blank() {
		room -= EstimateTokens(stderrHeading)
	}
	stdoutCost, stderrCost := EstimateTokens(stdout.String()), EstimateTokens(stderr.String())
	forEnding, room := share(room, EstimateTokens(ending.Head), stdoutCost+stderrCost)
	forStdout, forStderr := share(room, stdoutCost, stderrCost)
	text := compose(stdout.shorten(stdoutCost, forStdout), stderr.shorten(stderrCost, forStderr),
		ending.shorten(EstimateTokens(ending.Head), forEnding))
	// A budget can be too small even for the lines that mark the gaps.
	return text[:fitting(text, maxTokens)]
}

// share divides room between two needs. Each may have half, and what the other leaves.
func share(room, first, second int) (forFirst, forSecond int) {
	forFirst = min(first, max(room/2, room-second))
	return forFirst, room - forFirst
}

func compose(stdout, stderr, ending Output) string {
	text := stdout.String()
	if !stderr.blank() {
		text = joinLines(text, stderrHeading+"\n"+stderr.String())
	}
	return joinLines(text, ending.String())
}

// ending says how the call ended, unless it simply succeeded.
func (r Result) ending() string {
	var lines []string
	switch {
	case r.ExitCode != nil && *r.ExitCode != 0:
		lines = append(lines, fmt.Sprintf("[exit code %d]", *r.ExitCode))
	case r.Signal != "":
		lines = append(lines, "[killed by "+r.Signal+"]")
	case r.Status != OK && r.Status != Failed && len(r.Notes) == 0:
		lines = append(lines, "["+string(r.Status)+"]")
	}
	for _, note := range r.Notes {
		lines = append(lines, "["+note+"]")
	}
	return strings.Join(lines, "\n")
}

func (o Output) blank() bool {
	return o.Omitted == 0 && strings.TrimSpace(o.Head) == "" && strings.TrimSpace(o.Tail) == ""
}

func (o Output) valid() Output {
	return Output{Head: validUTF8(o.Head), Omitted: o.Omitted, Tail: validUTF8(o.Tail)}
}

func validUTF8(text string) string {
	// ValidString is many times faster than ToValidUTF8 on text that needs no change.
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// shorten widens the gap of an output, which now has that cost, until it fits tokens.
func (o Output) shorten(cost, tokens int) Output {
	if cost <= tokens || o.blank() {
		return o
	}
	size := len(o.Head) + len(o.Tail)
	if o.Omitted == 0 {
		o.Tail = o.Head
	}
	tailCost := EstimateTokens(o.Tail)
	forHead, forTail := share(max(tokens-gapTokens, 0), EstimateTokens(o.Head), tailCost)
	head, tail := leading(o.Head, forHead), trailing(o.Tail, tailCost, forTail)
	return Output{Head: head, Omitted: o.Omitted + int64(size-len(head)-len(tail)), Tail: tail}
}

// leading returns the start of text that fits tokens, in whole lines unless that wastes much.
func leading(text string, tokens int) string {
	head := text[:fitting(text, tokens)]
	if end := strings.LastIndexByte(head, '\n'); len(head) < len(text) && end > len(head)*3/4 {
		return head[:end+1]
	}
	return head
}

// trailing returns the end of text that fits tokens, in whole lines unless that wastes much.
func trailing(text string, cost, tokens int) string {
	if cost <= tokens {
		return text
	}
	// The cut can fall short by one character, and the next one then starts a token.
	const slack = 6
	tail := text[fitting(text, cost-tokens+slack):]
	if start := strings.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/4 {
		return tail[start+1:]
	}
	return tail
}
