package call

import "io"

// Query asks for a part of a result that a runner has kept.
type Query struct {
	ID string `json:"id"`
	// Offset is the first line to consider, counted from 1.
	Offset  int    `json:"offset,omitzero"`
	Pattern string `json:"pattern,omitempty"`
	JQ      string `json:"jq,omitempty"`
}

// UnknownResult answers a Query. It is the same for an ID that has expired, another session's, and one that never was.
func UnknownResult() Result {
	return Notef(InvalidArguments, "This session has no result with that id. It may have expired: if it is safe to, run the tool again.")
}

// Overflow takes the whole of each stream of which a result holds only a part. Either may be nil.
type Overflow struct{ Stdout, Stderr io.Writer }

const (
	// addedTokens is more than a gateway adds to a result that fits: headings, line breaks and a note of its own.
	addedTokens = 64
	// tokensPerByte is the most that a byte can cost, when a replacement character or a control picture stands for it.
	tokensPerByte = 3
	// blockTokens pays for the line break after a block.
	blockTokens = 2
)

// SurelyFits reports whether a gateway will pass the result on whole. It may be false for one that only just fits.
// If it fits and is only text, tokens is an upper bound on its cost, to put in Result.Tokens.
func (r Result) SurelyFits(maxTokens int) (tokens int, fits bool) {
	if maxTokens == 0 {
		return 0, true
	}
	room, onlyText := maxTokens-addedTokens-len(r.ending()), r.Structured == nil
	// A structure may be added to the text, and so be paid for twice.
	most := 2 * len(r.Structured)
	for _, block := range r.Content {
		switch onlyText = onlyText && block.IsText(); {
		case block.isMedia():
			// How much it leaves for the text is for the gateway to say.
			room = min(room, addedTokens)
		case block.isOwn():
			most += block.Size()*tokensPerByte + blockTokens + int(min(block.Omitted, 1))*gapTokens
		default:
			most += block.Size() + blockTokens
		}
	}
	if tokens = most; most > room && most > 0 {
		if tokens = r.tokensUpTo(room); tokens > room {
			return 0, false
		}
	}
	if !onlyText {
		return 0, true
	}
	return tokens, true
}

func (r Result) tokensUpTo(limit int) int {
	tokens := 2 * TokensUpTo(r.Structured, limit/2)
	for _, block := range r.Content {
		switch {
		case block.isMedia() || tokens > limit:
		case block.isOwn():
			tokens += TokensUpTo([]byte(Plain(block.String())), limit-tokens) + blockTokens
		case block.Kind == Text:
			// The MCP client has checked the block.
			_ = block.withText(func(text []byte) { tokens += TokensUpTo(text, limit-tokens) + blockTokens })
		default:
			tokens += TokensUpTo(block.JSON, limit-tokens) + blockTokens
		}
	}
	return tokens
}

// Leading returns the longest start of text that fits tokens.
func Leading(text string, tokens int) string { return text[:fitting(text, tokens)] }
