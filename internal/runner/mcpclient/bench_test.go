package mcpclient

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var requestStart = regexp.MustCompile(`^{"jsonrpc":"2.0","id":(\d+),"method":"([^"]+)"`)

// cannedReply does as little as a server can, so that the time measured is the client's.
func cannedReply(out io.Writer, request, result []byte) {
	match := requestStart.FindSubmatch(request[:min(len(request), 80)])
	if match == nil {
		return
	}
	if string(match[2]) != "tools/call" {
		result = []byte(`{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"canned"}}`)
	}
	fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":`, match[1])
	_, _ = out.Write(result)
	_, _ = io.WriteString(out, "}\n")
}

func cannedStdio(result []byte) (io.WriteCloser, io.ReadCloser) {
	serverIn, stdin := io.Pipe()
	stdout, serverOut := io.Pipe()
	go func() {
		lines, out := bufio.NewScanner(serverIn), bufio.NewWriter(serverOut)
		for lines.Buffer(nil, 1<<20); lines.Scan(); _ = out.Flush() {
			cannedReply(out, lines.Bytes(), result)
		}
		_ = serverOut.Close()
	}()
	return stdin, stdout
}

func cannedHTTP(b *testing.B, over string, result []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, _ := io.ReadAll(io.LimitReader(r.Body, 80))
		_, _ = io.Copy(io.Discard, r.Body)
		if !bytes.Contains(start, []byte(`"id"`)) {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if over == "events" {
			w.Header().Set("Content-Type", eventStream)
			_, _ = io.WriteString(w, "data: ")
		}
		cannedReply(w, start, result)
		_, _ = io.WriteString(w, "\n")
	}))
	b.Cleanup(server.Close)
	return server.URL
}

// BenchmarkCall compares this client with the official SDK's, against a server in this process.
func BenchmarkCall(b *testing.B) {
	text := func(size int) string {
		return strings.Repeat(`The quick brown fox jumps over it, once or twice.\n`, size/50)
	}
	for _, size := range []struct {
		name             string
		argument, result int
	}{{"small", 50, 50}, {"argument=100KB", 100_000, 50}, {"result=1MB", 50, 1_000_000}} {
		arguments := json.RawMessage(`{"text":"` + text(size.argument) + `"}`)
		result := []byte(`{"content":[{"type":"text","text":"` + text(size.result) + `"}]}`)
		for _, over := range []string{"stdio", "JSON", "events"} {
			b.Run(size.name+"/"+over+"/own", func(b *testing.B) { benchmarkOwn(b, over, arguments, result) })
			b.Run(size.name+"/"+over+"/sdk", func(b *testing.B) { benchmarkSDK(b, over, arguments, result) })
		}
	}
}

func benchmarkOwn(b *testing.B, over string, arguments json.RawMessage, result []byte) {
	var client *Client
	if over == "stdio" {
		stdin, stdout := cannedStdio(result)
		client = must(b)(OverStdio(b.Context(), stdin, stdout))
	} else {
		client = must(b)(OverHTTP(b.Context(), serverAt(b, cannedHTTP(b, over, result))))
	}
	b.ReportAllocs()
	for b.Loop() {
		if got, err := client.CallTool(b.Context(), Call{Name: "x", Arguments: arguments, MaxBytes: 16 << 20}); err != nil || len(got.Content) != 1 {
			b.Fatal(err)
		}
	}
}

func benchmarkSDK(b *testing.B, over string, arguments json.RawMessage, result []byte) {
	var transport mcp.Transport
	if over == "stdio" {
		stdin, stdout := cannedStdio(result)
		transport = &mcp.IOTransport{Reader: stdout, Writer: stdin}
	} else {
		transport = &mcp.StreamableClientTransport{Endpoint: cannedHTTP(b, over, result), DisableStandaloneSSE: true}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(b.Context(), transport, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer session.Close()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := session.CallTool(b.Context(), &mcp.CallToolParams{Name: "x", Arguments: arguments}); err != nil {
			b.Fatal(err)
		}
	}
}
