package gateway

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	eventStream = "text/event-stream"
	// keepAliveEvery is shorter than the idle timeouts of common clients and proxies.
	keepAliveEvery = 15 * time.Second
	// readerPatience is how long a reader has for the rest of a stream, once its call has ended.
	readerPatience = time.Minute
)

// OutputEvent is the data of a stream's output event.
type OutputEvent struct {
	Stream  call.Kind `json:"stream"`
	Text    string    `json:"text"`
	Omitted int64     `json:"omitted,omitzero"`
}

func wantsStream(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), eventStream)
}

// streamCall answers with server-sent events: the output as it comes, and then the result.
// An error that comes before any event is returned, so that it keeps its HTTP status.
func (g *Gateway) streamCall(c *pendingCall, w http.ResponseWriter, r *http.Request) error {
	s := &stream{w: w, connection: http.NewResponseController(w), revision: c.revision}
	relay := call.NewRelay(func(event call.Event) {
		if event.Stream == "" {
			s.write([]byte(": running\n"))
		} else {
			s.send("output", OutputEvent{Stream: event.Stream, Text: event.Output, Omitted: event.Omitted})
		}
	})
	ended := make(chan struct{})
	var keepingAlive sync.WaitGroup
	keepingAlive.Go(func() {
		for ticks := time.Tick(keepAliveEvery); ; {
			select {
			case <-ticks:
				relay.Add(call.Event{})
			case <-ended:
				return
			}
		}
	})
	c.wantsOutput = true
	reply, err := g.call(r.Context(), c, relay.Add)
	close(ended)
	keepingAlive.Wait()
	// There is no deadline until now, because a write that fails cancels the call.
	_ = s.connection.SetWriteDeadline(time.Now().Add(readerPatience))
	relay.Wait()
	switch {
	case err == nil:
		s.send("result", reply.forHTTP())
	case s.started:
		s.send("error", call.ErrorBody{Error: call.AsError(err)})
	default:
		return err
	}
	return nil
}

// stream writes server-sent events.
type stream struct {
	w          http.ResponseWriter
	connection *http.ResponseController
	revision   string
	started    bool
}

func (s *stream) send(name string, data any) {
	line, err := call.JSONLine(data)
	if err != nil {
		s.send("error", call.ErrorBody{Error: call.AsError(err)})
		return
	}
	s.write([]byte("event: "+name+"\ndata: "), line)
}

// write sends an event's lines.
func (s *stream) write(lines ...[]byte) {
	if !s.started {
		s.started = true
		s.w.Header().Set("Content-Type", eventStream)
		s.w.Header().Set("Cache-Control", "no-store")
		s.w.Header().Set(revisionHeader, s.revision)
	}
	// These fail only when the client has gone.
	_ = call.Pieces(append(lines, []byte("\n"))).Send(s.w)
	_ = s.connection.Flush()
}
