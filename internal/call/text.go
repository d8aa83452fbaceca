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
	if r.isCountedWithin(maxTokens) && !slices.ContainsFunc(r.Content, Block.isOwn) && slices.ContainsFunc(r.Content, Block.startsVisibly) {
		// A server's text can go on without being decoded.
		return r.withEnding(), r.Shape != ""
	}
	stdout, redrawnOut := Joined(r.Content, Stdout).onTerminal()
	stderr, redrawnErr := Joined(r.Content, Stderr).onTerminal()
	stdout = Joined(append([]Block{{Kind: Text, Output: stdout}}, r.Content...), Text).valid()
	if redrawnOut || redrawnErr {
		r = r.WithNote("progress that was drawn over is left out")
	}
	ending := Output{Head: r.ending()}
	truncated = r.Shape != "" || stdout.Omitted > 0 || stderr.Omitted > 0 || redrawnOut || redrawnErr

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
	case maxTokens > 0 && !r.isCountedWithin(maxTokens) && fitting(text, maxTokens) < len(text):
		text, whole := r.cut(stdout, stderr, maxTokens)
		return ReplaceText(r.Content, Output{Head: text}), truncated || !whole
	case stdout.blank() || slices.ContainsFunc(r.Content, Block.isOwn):
		return ReplaceText(r.Content, Output{Head: text}), truncated
	}
	return r.withEnding(), truncated
}

// isCountedWithin reports whether the runner's count shows that the text fits.
func (r Result) isCountedWithin(maxTokens int) bool {
	return r.Tokens > 0 && r.Tokens+len(stderrHeading)+len(r.ending())+lineBreakTokens <= maxTokens
}

// withEnding returns the result's own blocks, and then one that says how the call ended.
func (r Result) withEnding() []Block {
	if ending := r.ending(); ending != "" {
		return append(slices.Clip(r.Content), TextBlock(ending))
	}
	return r.Content
}

// cut shortens each part until they fit maxTokens together. Text loses its middle, and JSON stays valid.
// whole says that it was enough to drop white space from JSON.
func (r Result) cut(stdout, stderr Output, maxTokens int) (text string, whole bool) {
	prose, data, isJSON := splitJSON(stdout)
	if isJSON {
		if compact, whole := data.compact(min(len(stdout.Head), maxBytesPerToken*maxTokens)); whole {
			stdout.Head = joinLines(prose.Head, compact)
			if text = compose(stdout, stderr, Output{Head: r.ending()}); fitting(text, maxTokens) == len(text) {
				return text, true
			}
		}
	}
	room := maxTokens - lineBreakTokens
	if !stderr.blank() {
		room -= EstimateTokens(stderrHeading)
	}
	stdoutCost, stderrCost := TokensUpTo([]byte(stdout.String()), maxTokens), TokensUpTo([]byte(stderr.String()), maxTokens)
	divide := func() (ending Output, forStdout, forStderr int) {
		ending = Output{Head: r.ending()}
		endingCost := EstimateTokens(ending.Head)
		forEnding, left := share(room, endingCost, stdoutCost+stderrCost)
		forStdout, forStderr = share(left, stdoutCost, stderrCost)
		return ending.shorten(endingCost, forEnding), forStdout, forStderr
	}
	ending, forStdout, forStderr := divide()
	if isJSON && stdoutCost > forStdout {
		r.Shape = cmp.Or(r.Shape, data.Shape(maxTokens))
		ending, forStdout, forStderr = divide()
		proseCost := TokensUpTo([]byte(prose.Head), maxTokens)
		forProse, forData := share(forStdout-1, proseCost, stdoutCost)
		short, _ := data.Shorten(min(len(stdout.Head), maxBytesPerToken*max(forData, 0)), max(forData, 1))
		stdout.Head = joinLines(prose.shorten(proseCost, forProse).String(), short)
	} else {
		stdout = stdout.shorten(stdoutCost, forStdout)
	}
	text = compose(stdout, stderr.shorten(stderrCost, forStderr), ending)
	// A budget can be too small even for the lines that mark the gaps.
	return Leading(text, maxTokens), false
}

// maxBytesPerToken is more than EstimateTokens gives any long text.
const maxBytesPerToken = 8

// splitJSON finds the JSON that is all of an output, or its last line and most of it.
func splitJSON(o Output) (prose Output, data JSONText, ok bool) {
	if o.Omitted > 0 || o.Tail != "" {
		return prose, data, false
	}
	if data, ok = StringAsJSON(o.Head); ok {
		return prose, data, true
	}
	start := strings.LastIndexByte(strings.TrimRight(o.Head, "\n"), '\n') + 1
	if start == 0 || start > len(o.Head)/2 {
		return prose, data, false
	}
	data, ok = StringAsJSON(o.Head[start:])
	return Output{Head: o.Head[:start]}, data, ok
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
	if r.Shape != "" {
		lines = append(lines, "["+ShapeNote(r.Shape)+"]")
	}
	for _, note := range r.Notes {
		lines = append(lines, "["+note+"]")
	}
	return validUTF8(strings.Join(lines, "\n"))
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
	// No more than this of the tail can fit, so the rest need not be counted.
	start := max(len(o.Tail)-maxBytesPerToken*max(tokens, 0), 0)
	for start < len(o.Tail) && !utf8.RuneStart(o.Tail[start]) {
		start++
	}
	tailCost := EstimateTokens(o.Tail[start:])
	forHead, forTail := share(max(tokens-gapTokens, 0), TokensUpTo([]byte(o.Head), tokens), tailCost)
	head, tail := leading(o.Head, forHead), trailing(o.Tail[start:], tailCost, forTail)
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
