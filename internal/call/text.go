package call

import (
	"fmt"
	"strings"
)

const (
	stderrHeading = "[stderr]"
	// gapTokens is set aside for the line that says what was left out.
	gapTokens = 24
	// jointTokens is set aside for the line breaks between the parts of a text.
	jointTokens = 4
)

// Text returns what a model reads of the result: the output as a terminal
// would leave it, then how the call ended. The text is valid UTF-8, is never
// empty, and fits maxTokens by EstimateTokens; zero means no limit. truncated
// says that output was left out, here or by the runner.
func (r Result) Text(maxTokens int) (text string, truncated bool) {
	stdout, stderr, ending := r.Stdout.visible(), r.Stderr.visible(), Output{Head: r.ending()}.visible()
	if stdout.blank() && len(r.Structured) > 0 {
		stdout = Output{Head: string(r.Structured)}.visible()
	}
	if stdout.blank() && stderr.blank() && ending.blank() {
		stdout, ending = Output{}, Output{Head: r.silence()}
	}
	text = compose(stdout, stderr, ending)
	if maxTokens <= 0 || len(text) <= maxTokens || fitting(text, maxTokens) == len(text) {
		return text, stdout.Omitted > 0 || stderr.Omitted > 0
	}

	room := maxTokens - jointTokens
	if !stderr.blank() {
		room -= EstimateTokens(stderrHeading)
	}
	stdoutCost, stderrCost := EstimateTokens(stdout.String()), EstimateTokens(stderr.String())
	forEnding, room := share(room, EstimateTokens(ending.Head), stdoutCost+stderrCost)
	forStdout, forStderr := share(room, stdoutCost, stderrCost)
	text = compose(stdout.shorten(stdoutCost, forStdout), stderr.shorten(stderrCost, forStderr),
		ending.shorten(EstimateTokens(ending.Head), forEnding))
	// Only a budget too small for the lines that mark the gaps is still exceeded.
	return text[:fitting(text, maxTokens)], true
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

func joinLines(first, second string) string {
	if first == "" || second == "" || strings.HasSuffix(first, "\n") {
		return first + second
	}
	return first + "\n" + second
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

// silence stands in for an empty text, which some providers reject and models misread.
func (r Result) silence() string {
	switch {
	case len(r.Media) > 0:
		return "[the result is not text]"
	case r.Status != OK:
		return "[failed, with no output]"
	default:
		return "[no output]"
	}
}

// String returns the output, with a line in place of what was omitted.
func (o Output) String() string {
	if o.Omitted == 0 {
		return o.Head + o.Tail
	}
	return joinLines(joinLines(o.Head, fmt.Sprintf("[... %d bytes omitted ...]", o.Omitted)), o.Tail)
}

func (o Output) blank() bool {
	return o.Omitted == 0 && strings.TrimSpace(o.Head) == "" && strings.TrimSpace(o.Tail) == ""
}

// visible returns the output as a terminal would leave it, all in Head if it is whole.
func (o Output) visible() Output {
	if o.Omitted == 0 {
		return Output{Head: render(o.Head + o.Tail)}
	}
	return Output{Head: render(o.Head), Omitted: o.Omitted, Tail: render(o.Tail)}
}

// shorten widens the gap of a visible output, which now has that cost, until it fits tokens.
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
