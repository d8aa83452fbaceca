package gateway

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/internal/call"
)

// openStream calls echo, and returns a function that reads the next event.
func (f *fixture) openStream() (next func() (name, data string)) {
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.url+CallPath, strings.NewReader(`{"name":"echo"}`))
	request.Header.Set("Accept", eventStream)
	response, err := f.client.Do(request)
	if err != nil || response.Header.Get("Content-Type") != eventStream {
		f.t.Fatal(response, err)
	}
	f.t.Cleanup(func() { _ = response.Body.Close() })
	reader := bufio.NewReader(response.Body)
	return func() (name, data string) {
		for {
			line, err := reader.ReadString('\n')
			if err == io.EOF || line == "\n" && name != "" {
				return name, data
			} else if err != nil {
				f.t.Fatal(err)
			}
			if field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); field == "event" {
				name = value
			} else if field == "data" {
				data = value
			}
		}
	}
}

// printing is a runner that prints if asked to, and leaves a job running once it is released.
func printing(text string, release <-chan struct{}, err error) call.HandlerFunc {
	return func(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
		if c.WantsOutput {
			events(call.Event{Stream: call.Stderr, Output: text})
		}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return call.Result{Status: call.Running, Job: "abc", Notes: []string{"on"}}, err
	}
}

func TestAStreamHasOutputAndThenItsEnd(t *testing.T) {
	for want, err := range map[string]error{
		`result {"text":"[on]","isError":false,"status":"running","job":"abc","truncated":false,"cached":false}`: nil,
		`error {"error":{"code":"unavailable","message":"lost","mayHaveRun":false}}`:                             call.Errorf(call.Unavailable, "lost"),
	} {
		release := make(chan struct{})
		f := start(t, printing("a\n\nevent: result\r\xff", release, err))
		next := f.openStream()
		if name, data := next(); name+" "+data != `output {"stream":"stderr","text":"a\n\nevent: result\r�"}` {
			t.Errorf("got %s %s", name, data)
		}
		close(release)
		if name, data := next(); name+" "+data != want {
			t.Errorf("got %s %s, want %s", name, data, want)
		}
		if got := f.post(CallPath, `{"name":"absent"}`, "Accept", eventStream); got.status != http.StatusNotFound {
			t.Errorf("an early error is HTTP %d %s", got.status, got.body)
		}
	}
}

func TestAStalledReaderDoesNotSlowTheCommand(t *testing.T) {
	const chunk, chunks = 64 << 10, 4096
	finished := make(chan struct{})
	next := start(t, func(_ context.Context, _ *call.Invocation, events call.Events) (call.Result, error) {
		defer close(finished)
		text := strings.Repeat("y", chunk)
		for range chunks {
			events(call.Event{Stream: call.Stdout, Output: text})
		}
		events(call.Event{Stream: call.Stdout, Output: "z"})
		return printed("done"), nil
	}).openStream()
	receive(t, "the command to finish unread", finished)

	var last OutputEvent
	var sent, omitted int64
	name, data := next()
	for ; name == "output"; name, data = next() {
		last = OutputEvent{}
		if err := json.Unmarshal([]byte(data), &last); err != nil {
			t.Fatal(err)
		}
		sent, omitted = sent+int64(len(last.Text)), omitted+last.Omitted
	}
	if name != "result" || last.Text != "z" || sent+omitted != chunk*chunks+1 || sent > 32<<20 {
		t.Errorf("got %d bytes with %d omitted, the last being %.10q, and then %s %s", sent, omitted, last.Text, name, data)
	}
}

func TestOverMCPProgressHasOutputAndARunningJobIsNoError(t *testing.T) {
	eachClient(t, func(t *testing.T, connect connect) {
		release := make(chan struct{}, 1)
		f := start(t, printing(strings.Repeat("é", 5000)+"\n\x1b[1mlatest\x1b[0m\n", release, nil))
		session := connect(f, &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
			if message := r.Params.Message; !strings.HasSuffix(message, "é\nlatest") || len(message) > 1100 || strings.Contains(message, "\uFFFD") {
				t.Errorf("the progress is %q", message)
			}
			select {
			case release <- struct{}{}:
			default:
			}
		}})
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "echo", Meta: sdk.Meta{"progressToken": "p"}})
		if err != nil || result.IsError || result.Meta["toolcrib.dev/job"] != "abc" || result.Meta["toolcrib.dev/status"] != "running" {
			t.Errorf("got %+v and %v", result, err)
		}
	})
}
