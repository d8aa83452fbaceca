package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// received is a message as a server sees it.
type received struct {
	ID     json.RawMessage
	Method string
	Error  *ServerError
	Params struct {
		Name      string
		Cursor    *string
		Arguments json.RawMessage
		State     json.RawMessage `json:"requestState"`
		Meta      struct {
			ProgressToken           json.RawMessage
			Traceparent, Tracestate string
		} `json:"_meta"`
	}
}

func readRequest(r *http.Request) (m received) {
	_ = json.NewDecoder(r.Body).Decode(&m)
	return m
}

// scripted plays a stdio server of one revision. serve gets what follows the handshake.
func scripted(t *testing.T, revision string, serve func(m received, out io.WriteCloser)) (*Client, error) {
	serverIn, stdin := io.Pipe()
	stdout, out := io.Pipe()
	t.Cleanup(func() { _ = stdout.Close() })
	go func() {
		fmt.Fprintln(out, "Server running on stdio")
		for lines := bufio.NewScanner(serverIn); lines.Scan(); {
			var m received
			_ = json.Unmarshal(lines.Bytes(), &m)
			switch {
			case m.Method == methodInitialize && revision == statelessRevision:
				fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`+"\n", m.ID)
			case m.Method == methodInitialize || m.Method == methodDiscover:
				fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":{"protocolVersion":%q,"supportedVersions":[%[2]q]}}`+"\r\n", m.ID, revision)
			case len(m.ID) > 0:
				serve(m, out)
			}
		}
	}()
	return OverStdio(t.Context(), stdin, stdout)
}

func answerWith(result string) func(received, io.WriteCloser) {
	return func(m received, out io.WriteCloser) {
		fmt.Fprintf(out, `{"result":%s,"jsonrpc":"2.0","id":%s}`+"\n", result, m.ID)
	}
}

func TestEveryRevisionOverStdio(t *testing.T) {
	for _, revision := range append([]string{statelessRevision}, sessionRevisions...) {
		client := must(t)(scripted(t, revision, answerWith(`{"content":[],"isError":true}`)))
		if result, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil || !result.IsError || client.revision != revision {
			t.Errorf("%s: got %+v and %v in %s", revision, result, err, client.revision)
		}
	}
	if _, err := scripted(t, "2030-01-01", nil); err == nil || !strings.Contains(err.Error(), "2030-01-01") {
		t.Errorf("an unknown revision gave %v", err)
	}
}

func TestStdioFaults(t *testing.T) {
	for name, c := range map[string]struct {
		serve  func(received, io.WriteCloser)
		want   string
		broken bool
	}{
		"exits":          {func(_ received, out io.WriteCloser) { _ = out.Close() }, ErrClosed.Error(), true},
		"large, ID last": {answerWith(`{"id":1,"x":"` + strings.Repeat("x", 3<<20) + `"}`), ErrTooLarge.Error(), false},
		"wants input":    {answerWith(`{"resultType":"input_required"}`), "input_required", false},
		"not a result":   {answerWith(`"yes"`), "not valid MCP", false},
		"not JSON":       {answerWith(`{"structuredContent":NaN}`), "not valid MCP", false},
		"an error as text": {func(m received, out io.WriteCloser) {
			fmt.Fprintf(out, `{"jsonrpc": "2.0", "id": %s, "error": "boom"}`+"\n", m.ID)
		}, "not valid MCP", false},
		"endless line": {func(_ received, out io.WriteCloser) {
			chunk := bytes.Repeat([]byte("y"), 1<<20)
			for range maxSkippedBytes/len(chunk) + 4 {
				_, _ = out.Write(chunk)
			}
		}, ErrTooLarge.Error(), true},
	} {
		client := must(t)(scripted(t, "2025-06-18", c.serve))
		_, err := client.CallTool(t.Context(), newCall("x", `{}`))
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNotDelivered) || client.Broken() != c.broken {
			t.Errorf("%s: got %v, and broken is %t", name, err, client.Broken())
		}
	}
}

func TestTheReplyIsFoundAmongWhatElseAServerWrites(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":ID,"result":{"structuredContent":"real"}}`
	for name, output := range map[string]string{
		"a log of another reply": `got {"jsonrpc":"2.0","id":ID,"result":{}}` + "\n" + reply,
		"JSON logs":              `{"level":30,"id":ID}` + "\n" + `{"error":"slow","id":ID}` + "\n[INFO] hi\n[1]\n" + reply,
		"a byte order mark":      "\uFEFF" + reply,
		"a batch":                `[{"jsonrpc":"2.0","method":"notifications/message"},` + reply + "]",
	} {
		t.Run(name, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-03-26", func(m received, out io.WriteCloser) {
				fmt.Fprintln(out, strings.ReplaceAll(output, "ID", string(m.ID)))
			}))
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			if result, err := client.CallTool(ctx, newCall("x", `{}`)); err != nil || string(result.Structured) != `"real"` {
				t.Errorf("got %+v and %v", result, err)
			}
		})
	}
}

func TestAWaitForAReplyThatWasGluedToOtherTextSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
			if m.Params.Name == "glued" {
				fmt.Fprint(out, "working...")
				answerWith(`{}`)(m, out)
			}
		}))
		for _, name := range []string{"glued", "silent"} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			_, err := client.CallTool(ctx, newCall(name, `{}`))
			if cancel(); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrGarbled) != (name == "glued") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestAServersOwnRequestsAreAnswered(t *testing.T) {
	var call received
	client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
		if m.Method == "tools/call" {
			call = m
			fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"method":"roots/list"}`+"\n", m.ID)
		} else {
			answerWith(fmt.Sprintf(`{"structuredContent":%d}`, m.Error.Code))(call, out)
		}
	}))
	if result, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil || string(result.Structured) != "-32601" {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestAServerThatStopsReadingHoldsNoCaller(t *testing.T) {
	client := must(t)(scripted(t, "2025-06-18", func(received, io.WriteCloser) { <-t.Context().Done() }))
	for range 4 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := client.CallTool(ctx, newCall("x", `{}`)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		cancel()
	}
}

// FuzzStdio requires that whatever a server writes before it exits, a call ends.
func FuzzStdio(f *testing.F) {
	f.Add(`[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","id":2,"result":{"content":[]}}]`)
	f.Add("log{\"jsonrpc\":\"2.0\"}\n{\"result\":NaN,\"jsonrpc\":\"2.0\",\"id\":2}\n")
	f.Add(`{"jsonrpc":"2.0","id":2,"result":{"resultType":"input_required","requestState":"s"}}`)
	f.Fuzz(func(t *testing.T, output string) {
		synctest.Test(t, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-03-26", func(m received, out io.WriteCloser) {
				if m.Method == "tools/call" {
					_, _ = io.WriteString(out, output)
					_ = out.Close()
				}
			}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			if _, err := client.CallTool(ctx, newCall("x", `{}`)); errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrNotDelivered) {
				t.Fatalf("got %v", err)
			}
		})
	})
}

func nullIDError(out io.Writer, code int) {
	fmt.Fprintf(out, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":"cannot parse"}}`+"\n", code)
}

func TestAnErrorWithNoIDFailsTheCallThatItAnswers(t *testing.T) {
	for _, pingFails := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
				switch {
				case m.Params.Name == "slow":
					time.AfterFunc(time.Minute, func() { answerWith(`{}`)(m, out) })
				case m.Params.Name == "bad" || pingFails:
					nullIDError(out, -32700)
				default:
					answerWith(`{}`)(m, out)
				}
			}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			callBad := func() {
				if _, err := client.CallTool(ctx, newCall("bad", `{}`)); !isRefusal(err) || err.Error() != "cannot parse" || client.Broken() {
					t.Errorf("got %v, and broken is %t", err, client.Broken())
				}
			}
			callBad()
			time.AfterFunc(time.Second, callBad)
			if _, err := client.CallTool(ctx, newCall("slow", `{}`)); err != nil {
				t.Errorf("a call that ran beside it got %v", err)
			}
			synctest.Wait()
		})
	}
}

func TestAnErrorThatAnswersANotificationFailsNoCall(t *testing.T) {
	for code, inOrder := range map[int]bool{-32601: false, -32603: true} {
		synctest.Test(t, func(t *testing.T) {
			client := must(t)(scripted(t, "2025-06-18", func(m received, out io.WriteCloser) {
				answer := func() { answerWith(`{}`)(m, out) }
				if m.Method != "tools/call" {
					answer()
				} else if nullIDError(out, code); inOrder {
					time.Sleep(time.Minute)
					answer()
				} else {
					time.AfterFunc(time.Minute, answer)
				}
			}))
			if _, err := client.CallTool(t.Context(), newCall("x", `{}`)); err != nil {
				t.Errorf("%d: got %v", code, err)
			}
		})
	}
}
