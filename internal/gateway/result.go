package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// leftOutTokens is kept for the text, to say at least what was left out.
	leftOutTokens = 64
	// imageTokens is about what providers charge for an image once they have scaled it down.
	imageTokens = 1600
	// audioBytesPerToken is of base64 at 32 kbit/s and 32 tokens a second.
	audioBytesPerToken = 160
)

// block is the part of an MCP content block that decides its cost.
type block struct {
	Type     string `json:"type"`
	Resource struct {
		URI      string  `json:"uri"`
		MIMEType string  `json:"mimeType"`
		Text     *string `json:"text"`
	} `json:"resource"`
}

func (b block) tokens(raw json.RawMessage) int {
	switch {
	case b.Type == "image" || b.Resource.Text == nil && strings.HasPrefix(b.Resource.MIMEType, "image/"):
		return imageTokens
	case b.Type == "audio":
		return len(raw)/audioBytesPerToken + 1
	}
	return call.EstimateTokens(string(raw))
}

// fit makes a reply whose text, structured content and media together fit the
// model. Whatever is cut or left out, the text says so.
func (c invocation) fit(r call.Result) CallReply {
	budget := c.Manifest.ResultTokens()
	reply := CallReply{Status: r.Status, IsError: r.Status != call.OK, ExitCode: r.ExitCode, Cached: r.Cached}
	reply.Text, reply.Truncated = r.Text(budget)
	if r.Structured == nil && len(r.Media) == 0 {
		return reply
	}

	// Notes are appended to, and the result may be a cache's.
	r.Notes = slices.Clip(r.Notes)
	textCost, notes, room := call.EstimateTokens(reply.Text), len(r.Notes), budget
	if r.Structured != nil {
		var note string
		if reply.Structured, note = keepStructure(validUTF8(r.Structured), c.promise(), room, textCost); note != "" {
			r.Notes = append(r.Notes, note)
		}
		room -= call.EstimateTokens(string(reply.Structured))
	}
	reply.Media, room = c.keepMedia(&r, room, max(min(textCost, room/2), leftOutTokens))
	reply.Text, reply.Truncated = r.Text(max(room, 1))
	reply.Truncated = reply.Truncated || len(r.Notes) > notes
	if c.overMCP && onlyMedia(r) {
		reply.Text = ""
	}
	return reply
}

func validUTF8(data json.RawMessage) json.RawMessage {
	return bytes.ToValidUTF8(data, []byte("\uFFFD"))
}

// onlyMedia reports whether the result's text would merely say that it has none.
func onlyMedia(r call.Result) bool {
	return r.Status == call.OK && r.Stdout == call.Output{} && r.Stderr == call.Output{} && len(r.Notes) == 0 && r.Structured == nil
}

// keepMedia returns the blocks that leave forText of room, and the room left.
// Of the others, text joins r's output, where it can be cut, and the rest get a note.
func (c invocation) keepMedia(r *call.Result, room, forText int) (kept []json.RawMessage, left int) {
	var embedded strings.Builder
	dropped := 0
	for _, raw := range r.Media {
		raw = validUTF8(raw)
		var b block
		if json.Unmarshal(raw, &b) != nil || b.Type == "" {
			dropped++
			continue
		}
		// An agent on plain HTTP may well pass on nothing but the text.
		isText := b.Resource.Text != nil
		if cost := b.tokens(raw); cost+forText <= room && (c.overMCP || !isText) {
			kept, room = append(kept, raw), room-cost
		} else if isText {
			fmt.Fprintf(&embedded, "\n[%s]\n%s", b.Resource.URI, *b.Resource.Text)
		} else {
			dropped++
		}
	}
	r.Stdout.Tail += embedded.String()
	if dropped > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of %d attachments left out: too large for this model", dropped, len(r.Media)))
	}
	return kept, room
}
