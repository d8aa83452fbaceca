package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// leftOutTokens is kept for the text, to say at least what was left out.
	leftOutTokens = 64
	// audioBytesPerToken is of base64 at 32 kbit/s and 32 tokens a second.
	audioBytesPerToken = 160
)

// fitted is a result whose content is all that the model reads, notes included.
type fitted struct {
	call.Result
	truncated bool
	// id names the whole result, if that was kept.
	id string
}

func (f fitted) forHTTP() CallReply {
	reply := CallReply{
		Text: call.TextOf(f.Content), IsError: !f.Status.IsSuccess(), Status: f.Status, ExitCode: f.ExitCode, Job: f.Job,
		Truncated: f.truncated, Result: f.id, Cached: f.Cached, Structured: f.Structured, Meta: f.Meta,
		Approval: f.Approval, RetryAfter: f.RetryAfter,
	}
	for _, block := range f.Content {
		if !block.IsText() {
			reply.Media = append(reply.Media, block.JSON)
		}
	}
	return reply
}

// fit makes a result's text, structured content and attachments together fit
// the model. Whatever is cut or left out, the text says so.
func (c *pendingCall) fit(r call.Result) fitted {
	room, notes := c.Manifest.ResultTokens(), len(r.Notes)
	r = withStructureInText(r)
	if validator := c.outputValidator(); r.Structured != nil || validator != nil {
		r = fitStructure(r, validator, room)
		room -= call.TokensUpTo(r.Structured, room)
	}
	r, room = c.fitAttachments(r, room)
	content, truncated := r.Fit(max(room, 1))
	r.Content = content
	return fitted{Result: r, truncated: truncated || len(r.Notes) > notes}
}

// textCost is what a result's text would take of room, if it had all of it.
func textCost(r call.Result, room int) int {
	text, _ := r.Text(room)
	return call.EstimateTokens(text)
}

// fitAttachments keeps those that leave the text its share of room, and returns
// the room left. Of the others, an embedded file becomes text, which can be cut, and the rest get a note.
func (c *pendingCall) fitAttachments(r call.Result, room int) (_ call.Result, left int) {
	if !slices.ContainsFunc(r.Content, func(b call.Block) bool { return !b.IsText() }) {
		return r, room
	}
	var kept []call.Block
	attachments, dropped, forText := 0, 0, 0
	for _, block := range r.Content {
		if block.IsText() {
			kept = append(kept, block)
			continue
		}
		if attachments++; attachments == 1 {
			forText = max(min(textCost(r, room), room/2), leftOutTokens)
		}
		// An agent on plain HTTP may well pass on nothing but the text.
		if cost, file := measure(block, room); cost+forText <= room && (c.overMCP || file == "") {
			kept, room = append(kept, block), room-cost
		} else if file != "" {
			kept = append(kept, call.TextBlock(file))
		} else {
			dropped++
		}
	}
	if r.Content = kept; dropped > 0 {
		r = r.WithNote(fmt.Sprintf("%d of %d attachments left out: too large for this model", dropped, attachments))
	}
	return r, room
}

// measure returns what an attachment costs, as far as room, and its name and text if it is an embedded text file.
func measure(block call.Block, room int) (tokens int, file string) {
	file, mimeType := block.Embedded()
	switch {
	case file != "":
	case block.Kind == call.Image || strings.HasPrefix(mimeType, "image/"):
		return call.ImageTokens, ""
	case block.Kind == call.Audio:
		return len(block.JSON)/audioBytesPerToken + 1, ""
	}
	return call.TokensUpTo(block.JSON, room), file
}
