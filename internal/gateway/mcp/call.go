package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// progressEvery is how often a long call reports that it still runs.
const progressEvery = time.Second

// CallFunc calls a tool. Its error is for a request that is at fault, such as
// one for an unknown tool; whatever a model should read is a Result.
type CallFunc func(ctx context.Context, name string, arguments json.RawMessage, events call.Events) (Result, error)

// Result is the outcome of a call. Its JSON is written as it is, so it must be
// valid, in UTF-8 and on one line.
type Result struct {
	// Content is in order. A block with no JSON is the text of its Head.
	Content    []call.Block
	Structured json.RawMessage
	IsError    bool
}

func (s *Server) callTool(ctx context.Context, p peer, r *request, version string) reply {
	meta := r.Params.Meta
	stop := reportProgress(ctx, p, meta.ProgressToken)
	result, err := s.call(telemetry.Join(ctx, meta.Traceparent, meta.Tracestate), r.Params.Name, r.Params.Arguments, call.NoEvents)
	stop()
	if err != nil {
		return failure(r.ID, codeInvalidParams, "%v", err)
	}
	members := message{[]byte(`"content":[`)}
	for _, block := range result.Content {
		if len(members) > 1 {
			members = append(members, []byte(","))
		}
		members = append(members, blockFor(version, block)...)
	}
	members = append(members, strconv.AppendBool([]byte(`],"isError":`), result.IsError))
	if result.Structured != nil {
		// Legacy clients reject anything but an object here.
		if structured := result.Structured; r.modern() || bytes.HasPrefix(structured, []byte("{")) {
			members = append(members, []byte(`,"structuredContent":`), structured)
		}
	}
	return s.result(r, members...)
}

func textBlock(text string) message {
	return message{[]byte(`{"type":"text","text":`), encode(text), []byte("}")}
}

// blockFor returns a content block as a client of the revision can take it. One
// block of a kind that it does not know would make it reject the whole result.
func blockFor(version string, block call.Block) message {
	switch {
	case block.JSON == nil:
		return textBlock(block.Head)
	case block.Kind == call.ResourceLink && version < linksVersion:
		return textBlock(string(block.JSON))
	case block.Kind == call.Audio && version < audioVersion:
		return textBlock("[audio left out: this client cannot take it]")
	}
	return message{block.JSON}
}

// reportProgress tells the client how long its call has run, or, if it did not
// ask for that, keeps its connection alive. Nothing is sent once stop has returned.
func reportProgress(ctx context.Context, p peer, token json.RawMessage) (stop func()) {
	every := keepAliveEvery
	if isID(token) {
		every = progressEvery
	}
	var (
		mu      sync.Mutex
		timer   *time.Timer
		reports int
		stopped bool
	)
	mu.Lock()
	defer mu.Unlock()
	// A timer, unlike a goroutine, costs a quick call next to nothing.
	timer = time.AfterFunc(every, func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped || ctx.Err() != nil {
			return
		}
		var progress message
		if reports++; isID(token) {
			progress = notification("progress", fmt.Sprintf(`"progressToken":%s,"progress":%d,"message":"running for %s"`,
				token, reports, time.Duration(reports)*every))
		}
		p.notify(progress)
		timer.Reset(every)
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		timer.Stop()
	}
}
