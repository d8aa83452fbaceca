package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/goleak"

	"github.com/toolcrib/toolcrib/internal/call"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	audio      = `{"type":"audio","mimeType":"audio/wav","data":""}`
	link       = `{"type":"resource_link","uri":"file:///a","name":"a"}`
	initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`
)

func rpc(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":{%s}}`, encode(id), method, params)
}

func cancelled(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s}}`, encode(id))
}

func tools(count int) [][]byte {
	list := make([][]byte, count)
	for i := range list {
		list[i] = fmt.Appendf(nil, `{"name":"t%d","inputSchema":{"type":"object"}}`, i)
	}
	return list
}

func text(s string) []call.Block { return []call.Block{{Output: call.Output{Head: s}}} }

// newServer has the tools "echo", "media", and "wait", which tells started and lasts until it is cancelled.
func newServer() (s *Server, started chan struct{}) {
	started = make(chan struct{}, 2*maxInFlight)
	s = NewServer("test", "1", func(ctx context.Context, c Call, _ call.Events) (Result, error) {
		switch c.Name {
		case "echo":
			return Result{Content: text(string(c.Arguments)), Structured: c.Arguments}, nil
		case "media":
			return Result{Content: []call.Block{{Kind: call.Audio, JSON: []byte(audio)}, {Kind: call.ResourceLink, JSON: []byte(link)}}}, nil
		case "wait":
			started <- struct{}{}
			<-ctx.Done()
			return Result{Content: text("cancelled"), IsError: true}, nil
		}
		return Result{}, errors.New("no such tool")
	}, nil)
	s.SetTools(tools(1))
	return s, started
}

func post(s *Server, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(body))
	request.Header.Set("Accept", "application/json, text/event-stream")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, request)
	return recorder
}

func modern(method string, more ...string) []string {
	return append([]string{versionHeader, modernVersion, "Mcp-Method", method}, more...)
}

func TestRepliesOverHTTP(t *testing.T) {
	s, _ := newServer()
	future := strings.Replace(modernMeta, "2026", "2099", 1)
	for name, c := range map[string]struct {
		body    string
		headers []string
		status  int
		want    string
	}{
		"initialize":               {initialize, nil, 200, `"protocolVersion":"2025-06-18"`},
		"an unknown revision":      {rpc(1, "initialize", `"protocolVersion":"2026-07-28"`), nil, 200, `"protocolVersion":"2025-11-25"`},
		"ping":                     {rpc("a", "ping", ""), nil, 200, `{"jsonrpc":"2.0","id":"a","result":{}}`},
		"a notification":           {`{"jsonrpc":"2.0","method":"notifications/initialized"}`, nil, 202, ``},
		"a response":               {`{"jsonrpc":"2.0","id":1,"result":{}}`, nil, 202, ``},
		"a call with no ID":        {`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"wait"}}`, nil, 202, ``},
		"a legacy stranger":        {rpc(1, "prompts/list", ""), nil, 200, `-32601`},
		"a batch":                  {"[" + rpc(1, "ping", "") + "," + cancelled(9) + "," + rpc(2, "tools/call", `"name":"echo"`) + "]", nil, 200, `[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","id":2,`},
		"an empty batch":           {`[]`, nil, 400, `-32600`},
		"not JSON":                 {`{`, nil, 400, `-32700`},
		"not UTF-8":                {"{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"ping\"}", nil, 400, `-32700`},
		"a null ID":                {rpc(nil, "ping", ""), nil, 400, `-32600`},
		"a mistyped name":          {rpc(1, "tools/call", `"name":1`), nil, 400, `"id":1,"error":{"code":-32602`},
		"an ID after a wrong type": {`{"params":{"name":1},"method":"tools/call","jsonrpc":"2.0","id":3}`, nil, 400, `"id":3,"error":{"code":-32602`},
		"not an object":            {`1`, nil, 400, `-32600`},
		"a long ID":                {rpc(uint64(1<<63+1), "ping", ""), nil, 200, `"id":9223372036854775809,`},
		"odd arguments":            {rpc(1, "tools/call", `"name":"echo","arguments":{"a": 1,"a":"\ud83d"}`), nil, 200, `"structuredContent":{"a": 1,"a":"\ud83d"}`},
		"a bad cursor":             {rpc(1, "tools/list", `"cursor":"x"`), nil, 200, `-32602`},
		"a bad header":             {rpc(1, "ping", ""), []string{versionHeader, "1999-01-01"}, 400, `-32022`},
		"a notice's bad header":    {cancelled(1), []string{versionHeader, "1999-01-01"}, 400, `-32022`},
		"a byte order mark":        {"\uFEFF" + rpc(1, "ping", ""), nil, 200, `"result"`},
		"too large":                {strings.Repeat(" ", MaxMessageBytes+1), nil, 413, `8 MiB`},

		"discover":            {rpc(1, "server/discover", modernMeta), modern("server/discover"), 200, `"supportedVersions":["2026-07-28",`},
		"a modern list":       {rpc(1, "tools/list", modernMeta), modern("tools/list"), 200, `"ttlMs":0,"cacheScope":"private","tools":[{`},
		"an encoded name":     {rpc(1, "tools/call", modernMeta+`,"name":"echo","arguments":[1]`), modern("tools/call", "Mcp-Name", "=?base64?ZWNobw==?="), 200, `"structuredContent":[1]`},
		"another name":        {rpc(1, "tools/call", modernMeta+`,"name":"echo"`), modern("tools/call", "Mcp-Name", "wait"), 400, `-32020`},
		"another method":      {rpc(1, "tools/list", modernMeta), modern("tools/call"), 400, `-32020`},
		"an encoded method":   {rpc(1, "tools/list", modernMeta), modern("=?base64?dG9vbHMvbGlzdA==?="), 400, `-32020`},
		"a bare discover":     {rpc(1, "server/discover", ""), nil, 400, `-32602`},
		"no revision":         {rpc(1, "tools/list", `"_meta":{"io.modelcontextprotocol/clientCapabilities":{}}`), nil, 400, `-32602`},
		"no headers":          {rpc(1, "tools/list", modernMeta), nil, 400, `-32020`},
		"no _meta":            {rpc(1, "tools/list", ""), modern("tools/list"), 400, `-32602`},
		"no capabilities":     {rpc(1, "tools/list", `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`), modern("tools/list"), 400, `-32602`},
		"a future revision":   {rpc(1, "tools/list", future), modern("tools/list", versionHeader, "2099-07-28"), 400, `"requested":"2099-07-28"`},
		"no modern ping":      {rpc(1, "ping", modernMeta), modern("ping"), 404, `-32601`},
		"no stream to listen": {rpc(1, "subscriptions/listen", modernMeta), modern("subscriptions/listen", "Accept", "*/*"), 400, `text/event-stream`},
	} {
		got := post(s, c.body, c.headers...)
		if body := got.Body.String(); got.Code != c.status || !strings.Contains(body, c.want) || json.Valid([]byte(body)) == (c.want == "") {
			t.Errorf("%s: got %d %s, want %d with %s", name, got.Code, body, c.status, c.want)
		}
	}
}

func TestOnlyALegacyClientGetsAStream(t *testing.T) {
	s, _ := newServer()
	s.EndStreams()
	for version, want := range map[string]int{"": 200, linksVersion: 200, modernVersion: 405, "1999-01-01": 400} {
		request, got := httptest.NewRequest(http.MethodGet, "/mcp", nil), httptest.NewRecorder()
		request.Header = http.Header{"Accept": {eventStream}, versionHeader: {version}}
		if s.ServeHTTP(got, request); got.Code != want {
			t.Errorf("revision %q: got %d, want %d", version, got.Code, want)
		}
	}
}

func TestAClientGetsOnlyContentThatItsRevisionHas(t *testing.T) {
	linkAsText := fmt.Sprintf(`{"type":"text","text":%q}`, link)
	for version, want := range map[string]string{
		linksVersion: "[" + audio + "," + link + "]",
		audioVersion: "[" + audio + "," + linkAsText + "]",
		"2024-11-05": `[{"type":"text","text":"[audio left out: this client cannot take it]"},` + linkAsText + "]",
	} {
		s, _ := newServer()
		call := rpc(1, "tools/call", `"name":"media"`)
		if got := post(s, call, versionHeader, version).Body.String(); !strings.Contains(got, want) {
			t.Errorf("%s over HTTP: got %s", version, got)
		}
		var out bytes.Buffer
		input := rpc(0, "initialize", fmt.Sprintf(`"protocolVersion":%q`, version)) + "\n" + call
		if err := s.ServeStdio(t.Context(), strings.NewReader(input), &out); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("%s over stdio: got %s and %v", version, &out, err)
		}
	}
}

func TestPagesCoverOneListOnce(t *testing.T) {
	s, _ := newServer()
	want := tools(2*pageSize + 1)
	s.SetTools(want)
	var got [][]byte
	var cursors []string
	for cursor := ""; cursor != "" || got == nil; cursors = append(cursors, cursor) {
		var page struct {
			Result struct {
				Tools      []json.RawMessage
				NextCursor string
			}
		}
		if err := json.Unmarshal(post(s, rpc(1, "tools/list", fmt.Sprintf(`"cursor":%q`, cursor))).Body.Bytes(), &page); err != nil || page.Result.Tools == nil {
			t.Fatal(page, err)
		}
		for _, tool := range page.Result.Tools {
			got = append(got, tool)
		}
		cursor = page.Result.NextCursor
	}
	if len(cursors) != 3 || !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("got %d tools in %d pages", len(got), len(cursors))
	}
	s.SetTools(want[1:])
	if got := post(s, rpc(1, "tools/list", fmt.Sprintf(`"cursor":%q`, cursors[0]))).Body.String(); !strings.Contains(got, "-32602") {
		t.Errorf("a cursor of the old list: got %.100s", got)
	}
}

func TestALegacyClientCancelsOnlyItsOwnRequest(t *testing.T) {
	s, started := newServer()
	mine, theirs := post(s, initialize).Header().Get(sessionHeader), post(s, initialize).Header().Get(sessionHeader)
	replies := make(chan string, 1)
	go func() { replies <- post(s, rpc(1, "tools/call", `"name":"wait"`), sessionHeader, mine).Body.String() }()
	<-started
	post(s, cancelled(1), sessionHeader, theirs)
	post(s, cancelled(1))
	post(s, cancelled("1"), sessionHeader, mine)
	select {
	case got := <-replies:
		t.Fatalf("cancelled by a stranger: %s", got)
	case <-time.After(50 * time.Millisecond):
	}
	post(s, cancelled(1), sessionHeader, mine)
	if got := <-replies; strings.Contains(got, "data:") || strings.Contains(got, "result") {
		t.Errorf("a cancelled request was answered: %s", got)
	}
}

// openStream returns the lines of a legacy client's stream.
func openStream(t *testing.T, server *httptest.Server, header, value string) (*bufio.Scanner, io.Closer) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	request.Header = http.Header{"Accept": {eventStream}, header: {value}}
	response, err := server.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	return bufio.NewScanner(response.Body), response.Body
}

// eventIDs reads a stream to its end, or until it has had limit events.
func eventIDs(lines *bufio.Scanner, limit int) (ids []string) {
	for len(ids) < limit && lines.Scan() {
		if id, ok := strings.CutPrefix(lines.Text(), "id: "); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

func TestALegacyStreamTellsOfEachChangeOnceEvenIfItCameBefore(t *testing.T) {
	s, _ := newServer()
	server := httptest.NewServer(s)
	defer server.Close()
	session := post(s, initialize).Header().Get(sessionHeader)
	s.SetTools(tools(2))

	lines, stream := openStream(t, server, sessionHeader, session)
	seen := eventIDs(lines, 1)
	stream.Close()

	lines, stream = openStream(t, server, "Last-Event-Id", seen[0])
	defer stream.Close()
	s.SetTools(tools(2))
	s.EndStreams()
	if again := eventIDs(lines, 1); again != nil {
		t.Errorf("told of a change, though the list is the same: %v", again)
	}
}

func TestSessionsLeaveNothingBehind(t *testing.T) {
	s, _ := newServer()
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	heapAfter := func(sessions int) int64 {
		for range sessions {
			session := post(s, initialize).Header().Get(sessionHeader)
			post(s, rpc(1, "tools/call", `"name":"echo","_meta":{"progressToken":1}`), sessionHeader, session)
			stream := httptest.NewRequestWithContext(gone, http.MethodGet, "/mcp", nil)
			stream.Header = http.Header{"Accept": {eventStream}, sessionHeader: {session}}
			s.ServeHTTP(httptest.NewRecorder(), stream)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(100)
	if grown := heapAfter(20_000) - before; grown > 256<<10 {
		t.Errorf("20,000 sessions left %d bytes", grown)
	}
	runtime.KeepAlive(s)
}

// stalledWriter is a connection whose client has stopped reading.
type stalledWriter struct {
	http.ResponseWriter
	net.Conn
}

func (w stalledWriter) Write(data []byte) (int, error) { return w.Conn.Write(data) }

func TestStoppingEndsARequestWhoseClientDoesNotRead(t *testing.T) {
	for method, body := range map[string]string{http.MethodGet: "", http.MethodPost: rpc(1, "tools/list", "")} {
		synctest.Test(t, func(t *testing.T) {
			s, _ := newServer()
			conn, unread := net.Pipe()
			defer unread.Close()
			request := httptest.NewRequest(method, "/mcp", strings.NewReader(body))
			request.Header.Set("Accept", eventStream)
			time.AfterFunc(time.Second, s.EndStreams)
			start := time.Now()
			if s.ServeHTTP(stalledWriter{httptest.NewRecorder(), conn}, request); time.Since(start) != time.Second+writeGrace {
				t.Errorf("%s ended after %s", method, time.Since(start))
			}
		})
	}
}

func TestALongCallKeepsItsConnectionAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := newServer()
		time.AfterFunc(2*keepAliveEvery+time.Second, func() { post(s, cancelled(1), sessionHeader, "a") })
		// The last comment ends the stream of a cancelled call.
		if got := post(s, rpc(1, "tools/call", `"name":"wait"`), sessionHeader, "a").Body.String(); got != strings.Repeat(":\n\n", 3) {
			t.Errorf("got %q", got)
		}
	})
}

func TestACallHasAServerSpanInTheTraceOfItsMeta(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)))
	defer otel.SetTracerProvider(noop.NewTracerProvider())
	var inner trace.SpanContext
	s := NewServer("test", "1", func(ctx context.Context, _ Call, _ call.Events) (Result, error) {
		inner = trace.SpanContextFromContext(ctx)
		return Result{IsError: true}, nil
	}, nil)
	post(s, rpc(1, "tools/list", ""))
	post(s, rpc("r", "tools/call", `"name":"grep","_meta":{"traceparent":"00-11111111111111111111111111111111-2222222222222222-01"}`))
	spans := recorder.Ended()
	if len(spans) != 1 {
		t.Fatalf("got %d spans", len(spans))
	}
	span, attributes := spans[0], attribute.NewSet(spans[0].Attributes()...)
	if span.Name() != "tools/call grep" || span.SpanKind() != trace.SpanKindServer || span.Parent().SpanID().String() != "2222222222222222" || !inner.Equal(span.SpanContext()) {
		t.Errorf("got %q of kind %s under %s", span.Name(), span.SpanKind(), span.Parent().SpanID())
	}
	want := "error.type=tool_error,gen_ai.operation.name=execute_tool,gen_ai.tool.name=grep,jsonrpc.request.id=r," +
		"mcp.method.name=tools/call,mcp.protocol.version=2025-03-26,network.transport=tcp"
	if got := attributes.Encoded(attribute.DefaultEncoder()); got != want {
		t.Errorf("got %s", got)
	}
}

func FuzzMessages(f *testing.F) {
	for _, seed := range []string{
		initialize, cancelled(1), "[" + initialize + ",1]", rpc("é", "tools/call", `"name":"echo","arguments":{ "a":"\n"}`),
		rpc(1e3, "tools/list", modernMeta), rpc(-1, "subscriptions/listen", modernMeta+`,"notifications":{"toolsListChanged":true}`),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if strings.Contains(input, "wait") {
			t.Skip()
		}
		s, _ := newServer()
		s.EndStreams()
		var out bytes.Buffer
		if err := s.ServeStdio(t.Context(), strings.NewReader(input), &out); err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(out.Bytes()) {
			if !json.Valid(line) || !bytes.Contains(line, []byte(`{"jsonrpc":"2.0",`)) {
				t.Fatalf("wrote %q", line)
			}
		}
		if body := post(s, input, "Accept", "application/json").Body.Bytes(); len(body) > 0 && !json.Valid(body) {
			t.Fatalf("answered %q", body)
		}
	})
}
