package mcp

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/semaphore"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// closingGrace is how long calls go on after the input has ended, so that a shell's pipe gets its answers.
	closingGrace = 5 * time.Second
	// maxInFlight and maxInFlightBytes bound the messages that a client has sent and had no answer to.
	maxInFlight      = 1024
	maxInFlightBytes = 64 << 20
)

// pipe is the connection to a client over standard input and output.
type pipe struct {
	server *Server
	client client
	// out leads to the goroutine that writes, and gone is closed once the client no longer reads.
	out  chan message
	gone <-chan struct{}

	running  sync.WaitGroup
	inFlight *semaphore.Weighted
	// full says that the message being handled did not fit in inFlight.
	full bool
	// firstList is the list with which a legacy client initialized.
	firstList *toolList
	watching  sync.Once
}

// ServeStdio serves one client until its input or ctx ends. It then ends the
// server's streams and finishes the calls in flight. Those are cancelled a few
// seconds after the end of the input, or when the client no longer reads.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	calls, cancelCalls := context.WithCancel(connected)
	defer cancelCalls()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, s.EndStreams)
	context.AfterFunc(connected, stop)
	p := &pipe{server: s, out: make(chan message), gone: connected.Done(), inFlight: semaphore.NewWeighted(maxInFlightBytes)}
	p.client = client{transport: p, network: "pipe", session: rand.Text(), version: newestLegacyVersion}

	// Neither a read nor a write can be interrupted, so each has a goroutine that can be left behind.
	lines, readErr := make(chan []byte), make(chan error, 1)
	go func() {
		readErr <- readLines(ctx, in, lines)
		stop()
		time.AfterFunc(closingGrace, cancelCalls)
	}()
	go p.writeLines(out, disconnect)
	for ctx.Err() == nil {
		select {
		case line := <-lines:
			p.handle(calls, line)
		case <-ctx.Done():
		}
	}
	p.running.Wait()
	close(p.out)
	<-p.gone
	if len(readErr) > 0 {
		return <-readErr
	}
	return nil
}

// readLines sends each line that is not blank, cut to one byte over the limit.
// Once ctx has ended, it only looks for the end of the input.
func readLines(ctx context.Context, in io.Reader, lines chan<- []byte) error {
	reader := bufio.NewReaderSize(in, 64<<10)
	var line []byte
	for {
		piece, err := reader.ReadSlice('\n')
		line = append(line, piece[:min(len(piece), MaxMessageBytes+1-len(line))]...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if len(bytes.TrimSpace(line)) > 0 {
			select {
			case lines <- line:
			case <-ctx.Done():
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line = nil
	}
}

func (p *pipe) writeLines(out io.Writer, disconnect func()) {
	defer disconnect()
	for m := range p.out {
		done := p.server.guardWrite(disconnect)
		err := framed("", m, "\n").Send(out)
		if done(); err != nil {
			return
		}
	}
}

func (p *pipe) handle(ctx context.Context, line []byte) {
	if len(line) > MaxMessageBytes {
		p.send(tooLarge.message)
		return
	}
	// Counting a small message as larger lets one limit bound their number too.
	size := int64(max(len(line), maxInFlightBytes/maxInFlight))
	if p.full = !p.inFlight.TryAcquire(size); p.full {
		size = 0
	}
	if r := p.server.handle(ctx, p.client, line); r.wait != nil && !p.full {
		p.running.Go(func() {
			defer p.inFlight.Release(size)
			p.send(r.wait().message)
		})
	} else {
		p.inFlight.Release(size)
		p.send(r.final().message)
	}
	if list := p.firstList; list != nil {
		p.watching.Do(func() {
			p.running.Go(func() { p.server.watch(ctx, list.digest, func(string) { p.send(listChanged(nil)) }) })
		})
	}
}

func (p *pipe) initialized(version string, modes []call.Mode, list *toolList) {
	p.client.version, p.client.modes, p.firstList = version, modes, list
}

// check refuses the requests that take time while too much is in flight.
func (p *pipe) check(r *request) *reply {
	const busy = "busy: this client has too many requests in flight, so this one did not run. Try again when others have finished"
	switch {
	case p.full && r.Method == "tools/call":
		return p.server.callResult(r, p.client.version, Result{Content: []call.Block{{Output: call.Output{Head: busy}}}, IsError: true})
	case p.full && (r.Method == "subscriptions/listen" || r.Method == "resources/read"):
		return badRequest(r.ID, jsonrpc.CodeInternalError, busy)
	}
	return nil
}

func (p *pipe) send(m message) {
	if m != nil {
		select {
		case p.out <- m:
		case <-p.gone:
		}
	}
}
