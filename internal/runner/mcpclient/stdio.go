package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/toolcrib/toolcrib/internal/call"
)

// ErrClosed means that a stdio server closed its output, as it does by exiting.
var ErrClosed = errors.New("the server closed its output")

// OverStdio connects to a server that reads stdin and writes stdout.
// The caller owns the process. ctx bounds the handshake alone. modes are the questions that calls may take.
func OverStdio(ctx context.Context, stdin io.WriteCloser, stdout io.Reader, modes ...call.Mode) (*Client, error) {
	s := &stdio{
		stdin:    stdin,
		requests: make(chan outgoing),
		notices:  make(chan []byte, 1024),
		done:     make(chan struct{}),
		waiting:  map[int64]*waiter{},
	}
	go s.write()
	go s.read(bufio.NewReaderSize(stdout, 64<<10))
	// Some older servers exit when their first message is not initialize.
	return connect(ctx, s, modes, (*Client).initialize, (*Client).discover)
}

type stdio struct {
	responder
	stdin io.WriteCloser
	// requests is unbuffered, so a request that was not taken from it was never sent.
	requests chan outgoing
	// notices are cancellations and answers, dropped if the server has stopped reading.
	notices chan []byte
	done    chan struct{}
	// garbled counts the lines that held a message which could not be read.
	garbled atomic.Int64

	mu      sync.Mutex
	waiting map[int64]*waiter
	nullID  nullIDErrors
	cause   error
}

type outgoing struct {
	id   int64
	line []byte
}

type waiter struct {
	maxBytes int64
	events   call.Events
	outcome  chan outcome
	sent     bool
}

func (s *stdio) exchange(ctx context.Context, r request) (*result, error) {
	w := &waiter{maxBytes: r.maxBytes, events: r.call.Events, outcome: make(chan outcome, 1)}
	s.mu.Lock()
	s.waiting[r.ID] = w
	s.mu.Unlock()
	defer s.forget(r.ID)
	if r.call.Ask != nil {
		_, leave := s.join(ctx, r.call)
		defer leave()
	}
	garbled := s.garbled.Load()
	if err := s.notify(ctx, r); err != nil {
		return nil, err
	}
	select {
	case o := <-w.outcome:
		return o.result, o.err
	case <-s.done:
		// A server may answer and exit at once.
		select {
		case o := <-w.outcome:
			return o.result, o.err
		default:
			return nil, s.cause
		}
	case <-ctx.Done():
		if notice, allowed := r.cancellation(); allowed {
			s.sendNotice(notice.encode())
		}
		if s.garbled.Load() > garbled {
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), ErrGarbled)
		}
		return nil, context.Cause(ctx)
	}
}

func (s *stdio) notify(ctx context.Context, r request) error {
	select {
	case s.requests <- outgoing{r.ID, r.encode()}:
		return nil
	case <-s.done:
		return notDelivered{s.cause}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *stdio) sendNotice(line []byte) {
	select {
	case s.notices <- line:
	default:
	}
}

// write is a goroutine of its own, so that a server that stops reading cannot block a caller past its deadline.
func (s *stdio) write() {
	for {
		var line []byte
		select {
		case r := <-s.requests:
			line = r.line
			s.markSent(r.id)
		case line = <-s.notices:
		case <-s.done:
			return
		}
		if _, err := s.stdin.Write(line); err != nil {
			s.fail(ErrClosed)
		}
	}
}

func (s *stdio) read(reader *bufio.Reader) {
	for !s.broken() {
		// An idle server holds no buffer.
		_, _ = reader.Peek(1)
		line := buffers.Get().(*bytes.Buffer)
		if err := readLine(reader, line, s.lineLimit); errors.Is(err, ErrTooLarge) {
			if !s.skip(reader, line.Bytes()) {
				s.fail(ErrTooLarge)
			}
		} else if s.dispatch(bytes.Clone(line.Bytes())); err != nil {
			s.fail(ErrClosed)
		}
		release(line)
	}
}

// minLineLimit leaves room for a log message, and for a reply that nobody waits for any more.
const minLineLimit = 1 << 20

// lineLimit is the size of the largest reply that is awaited.
func (s *stdio) lineLimit() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := int64(minLineLimit)
	for _, w := range s.waiting {
		limit = max(limit, w.maxBytes)
	}
	return limit
}

func (s *stdio) dispatch(line []byte) {
	messages, err := decodeMessages(line)
	if err != nil {
		s.receiveUnreadable(line, err)
		return
	}
	for _, m := range messages {
		if s.respond(m, nil, s.sendNotice) {
			continue
		}
		if id, event := m.progress(); id != 0 {
			s.report(id, event)
		} else if m.Version != "" && m.Error != nil && !m.hasID() {
			s.receiveNullID(m.Error)
		} else {
			s.finish(m.replyTo(), m.outcome(), len(line))
		}
	}
}

func (s *stdio) markSent(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.waiting[id]; w != nil {
		w.sent = true
	}
}

// report holds the lock while it sends the event, so that the call cannot return meanwhile.
func (s *stdio) report(id int64, event call.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.waiting[id]; w != nil && w.events != nil {
		w.events(event)
	}
}

// finish ends a request with the outcome of a reply of that size.
func (s *stdio) finish(id int64, o outcome, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.waiting[id]; w != nil {
		if int64(size) > w.maxBytes {
			o = outcome{err: ErrTooLarge}
		}
		delete(s.waiting, id)
		w.outcome <- o
	}
	delete(s.nullID.candidates, id)
	s.settleNullID()
}

func (s *stdio) forget(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, id)
	if s.nullID.candidates[id] {
		// A cancelled request gets no reply, so it is no longer possible to tell which request the error answers.
		s.nullID = nullIDErrors{}
	}
}

func (s *stdio) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause == nil {
		s.cause = cause
		close(s.done)
		_ = s.stdin.Close()
	}
}

func (s *stdio) attributes() []attribute.KeyValue {
	return []attribute.KeyValue{semconv.NetworkTransportPipe}
}

func (s *stdio) broken() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *stdio) close(string) { s.fail(ErrClosed) }
