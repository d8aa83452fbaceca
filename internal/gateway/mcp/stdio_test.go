package mcp

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

// conversation is a client on pipes, for use in a synctest bubble.
type conversation struct {
	t     *testing.T
	in    io.WriteCloser
	lines chan string
}

func converse(t *testing.T, s *Server) conversation {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	c := conversation{t, clientOut, make(chan string, 4*maxInFlight)}
	go func() { serverOut.CloseWithError(s.ServeStdio(t.Context(), serverIn, serverOut)) }()
	go func() {
		defer close(c.lines)
		for scanner := bufio.NewScanner(clientIn); scanner.Scan(); {
			c.lines <- scanner.Text()
		}
	}()
	t.Cleanup(func() {
		clientOut.Close()
		for range c.lines { // It waits for the server to end.
		}
	})
	return c
}

func (c conversation) say(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(c.in, line+"\n")
	}
}

// expect requires that the server has written just one line with each text since the last time.
func (c conversation) expect(texts ...string) {
	c.t.Helper()
	synctest.Wait()
	if len(c.lines) != len(texts) {
		c.t.Fatalf("got %d lines, want %q", len(c.lines), texts)
	}
	for _, text := range texts {
		if line := <-c.lines; !strings.Contains(line, text) {
			c.t.Errorf("got %s, want %s", line, text)
		}
	}
}

func TestOnlyThoseWhoListenHearOfAChangeAndOnlyOfAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer()
		legacy, listener, silent := converse(t, s), converse(t, s), converse(t, s)
		legacy.say(initialize)
		legacy.expect("serverInfo")
		listener.say(rpc("sub", "subscriptions/listen", modernMeta+`,"notifications":{"toolsListChanged":true,"promptsListChanged":true}`))
		listener.expect(`subscriptionId":"sub"},"notifications":{"toolsListChanged":true}}`)
		silent.say(rpc(1, "subscriptions/listen", modernMeta))
		silent.expect(`"notifications":{}`)

		s.SetTools(tools(1))
		time.Sleep(time.Minute)
		legacy.expect()
		listener.expect()

		s.SetTools(tools(2))
		legacy.expect("list_changed")
		listener.expect(`list_changed","params":{"_meta":{"io.modelcontextprotocol/subscriptionId":"sub"}}`)
		silent.expect()

		listener.say(cancelled("sub"))
		listener.expect()
		s.SetTools(tools(3))
		listener.expect()
		s.EndStreams()
		silent.expect(`"id":1,"result":{"resultType":"complete"`)
	})
}

func TestProgressRisesAndStopsWithTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer()
		c := converse(t, s)
		c.say(rpc(1, "tools/call", `"name":"wait","_meta":{"progressToken":7}`), rpc(2, "tools/call", `"name":"wait"`))
		time.Sleep(2 * progressEvery)
		c.expect(`7,"message":"running for 1s","progress":1}`, `7,"message":"running for 2s","progress":2}`)
		c.say(cancelled(1))
		time.Sleep(time.Minute)
		c.expect()
	})
}

func TestTheEndOfInputAnswersQuickCallsAndCancelsSlowOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer()
		input := "\r\n" + rpc(1, "tools/call", `"name":"wait"`) + "\r\n" + rpc(2, "tools/call", `"name":"echo","arguments":{"quick":1}`)
		var out bytes.Buffer
		if err := s.ServeStdio(t.Context(), strings.NewReader(input), &out); err != nil {
			t.Fatal(err)
		}
		if first, second, _ := strings.Cut(out.String(), "\n"); !strings.Contains(first, "quick") || !strings.Contains(second, "cancelled") {
			t.Errorf("got %s", out.String())
		}
	})
}

func TestLimitsRefuseOneMessageNotThePipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer()
		c := converse(t, s)
		c.say(strings.Repeat("x", MaxMessageBytes+100), "not JSON", rpc(1, "ping", ""))
		c.expect("8 MiB", "-32700", `"result"`)
		for id := range maxInFlight + 1 {
			c.say(rpc(id, "tools/call", `"name":"wait"`))
		}
		c.expect("did not run")
		c.say(cancelled(0))
		c.expect()
		c.say(rpc("last", "ping", ""))
		c.expect(`"result"`)
	})
}

func TestStoppingWaitsForCallsWhileTheClientIsThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewServer("test", "1", func(ctx context.Context, _ Call, _ call.Events) (Result, error) {
			time.Sleep(time.Minute)
			return Result{Content: text("finished")}, ctx.Err()
		}, nil)
		in, client := io.Pipe()
		defer client.Close()
		go fmt.Fprintln(client, rpc(1, "tools/call", `"name":"slow"`))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var out bytes.Buffer
		if err := s.ServeStdio(ctx, in, &out); err != nil || !strings.Contains(out.String(), "finished") {
			t.Errorf("got %s, %v", &out, err)
		}
	})
}

func TestLargeCallsPastTheLimitAreBusyUntilOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, started := newServer()
		c := converse(t, s)
		padding := strings.Repeat(" ", 7<<20)
		for id := range 10 {
			c.say(rpc(id, "tools/call", `"name":"wait"`) + padding)
		}
		c.expect(`did not run. Try again when others have finished"}],"isError":true`)
		c.say(cancelled(0))
		c.expect()
		c.say(rpc(10, "tools/call", `"name":"wait"`) + padding)
		if c.expect(); len(started) != 10 {
			t.Errorf("%d calls ran, want 10", len(started))
		}
	})
}

func TestAClientThatDoesNotReadBlocksNeitherEventsNorStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent, ended bool
		s := NewServer("test", "1", func(ctx context.Context, _ Call, events call.Events) (Result, error) {
			for range 10 * maxEvents {
				events(call.Event{Message: "more"})
			}
			sent = ctx.Err() == nil
			<-ctx.Done()
			ended = true
			return Result{}, nil
		}, nil)
		in, client := io.Pipe()
		defer client.Close()
		unread, out := io.Pipe()
		defer unread.Close()
		go fmt.Fprintln(client, rpc(1, "tools/call", `"_meta":{"progressToken":1}`)+strings.Repeat("\n"+initialize, 3))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		if err := s.ServeStdio(ctx, in, out); err != nil || !sent || !ended || time.Since(start) != time.Minute+writeGrace {
			t.Errorf("got %v after %s; events sent: %v, call ended: %v", err, time.Since(start), sent, ended)
		}
	})
}

func TestEventsBecomeProgressThatAlwaysIncreases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		steps := make(chan call.Event)
		c := converse(t, NewServer("test", "1", func(_ context.Context, _ Call, events call.Events) (Result, error) {
			for event := range steps {
				events(event)
			}
			return Result{}, nil
		}, nil))
		c.say(rpc(1, "tools/call", `"_meta":{"progressToken":"a"}`))
		steps <- call.Event{Total: 8}
		steps <- call.Event{Progress: 4, Total: 8, Message: "half"}
		c.expect(`"progress":0,"total":8}`, `"message":"half","progress":4,"total":8}`)
		time.Sleep(progressEvery)
		c.expect(`"running for 1s","progress":4.000000000000001,"total":8}`)
		steps <- call.Event{Progress: 1, Total: 4}
		steps <- call.Event{Progress: math.MaxFloat64}
		steps <- call.Event{Message: "no number is larger"}
		close(steps)
		c.expect(`"progress":4.000000000000002,"total":16.000000000000007}`, `e+308}`, `"result"`)
	})
}
