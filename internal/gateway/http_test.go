package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestWebPagesAreRefusedAndPlainClientsAreNot(t *testing.T) {
	f := start(t, echo)
	port := f.url[strings.LastIndex(f.url, ":"):]
	refused := [][]string{
		{"Origin", "https://page.example"},
		{"Origin", "null"},
		{"Origin", "http://localhost:3000"},
		{"Host", "rebound.example" + port},
		{"Host", "rebound.example" + port, "Origin", "http://rebound.example" + port},
		{"Host", "localhost.rebound.example"},
		{"Sec-Fetch-Site", "cross-site"},
		{"Content-Type", "text/plain"},
		{"Content-Type", "multipart/form-data; boundary=x"},
	}
	for path := range routes {
		for _, headers := range refused {
			if got := f.post(path, `{"name":"echo"}`, headers...); got.status != http.StatusForbidden {
				t.Errorf("%s with %q: got %d %s", path, headers, got.status, got.body)
			}
		}
	}
	if events := f.events(); len(events) > 0 {
		t.Errorf("refused requests made calls: %v", events)
	}
	for _, headers := range [][]string{
		{},
		{"Content-Type", "application/x-www-form-urlencoded"},
		{"Content-Type", "text/plain;charset=UTF-8", "Sec-Fetch-Mode", "cors"},
		{"Host", "localhost" + port},
		{"Host", "[::1]" + port},
		{"Origin", f.url},
	} {
		f.reply(`{"name":"echo"}`, headers...)
	}
}

func TestListeningBeyondLoopbackNeedsAToken(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		listener, err := New(Options{}).Listen(address)
		if err == nil {
			listener.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "without a token") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestATokenGuardsEveryRouteButReadiness(t *testing.T) {
	f := start(t, echo, func(o *Options) { o.Token = "s3cret" })
	for path, route := range routes {
		for _, authorization := range []string{"", "Bearer ", "Bearer s3cre", "Basic s3cret"} {
			got := f.do(route.method, path, "", "Authorization", authorization)
			if (got.status == http.StatusUnauthorized) == (path == ReadyPath) {
				t.Errorf("%s with %q: got %d", path, authorization, got.status)
			}
		}
	}
	f.reply(`{"name":"echo"}`, "Authorization", "bearer s3cret", "Host", "gateway.example")
}

func TestToolsAreTheFilesBytesWithAnETag(t *testing.T) {
	f := start(t, echo)
	first := f.do(http.MethodGet, "/v1/tools", "")
	if want := (revision{}).files(t)[snapshot.ToolsFile]; !bytes.Equal(first.body, want) {
		t.Errorf("got %s, want %s", first.body, want)
	}
	etag := first.header.Get("ETag")
	f.load(revision{number: 2, tools: toolset(tool("hidden", "Not advertised."))})
	if got := f.do(http.MethodGet, "/v1/tools", "", "If-None-Match", etag); got.status != http.StatusNotModified || got.header.Get(revisionHeader) != "2" {
		t.Errorf("with the same tools: got %d %v", got.status, got.header)
	}
	f.load(revision{number: 3, tools: toolset()[1:]})
	if got := f.do(http.MethodGet, "/v1/tools", "", "If-None-Match", etag); got.status != http.StatusOK || got.header.Get("Toolcrib-Revision") != "3" {
		t.Errorf("with other tools: got %d %v", got.status, got.header)
	}
}

func TestWatchKeepsTheLastGoodSnapshot(t *testing.T) {
	f, dir := startEmpty(t, echo), t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	loaded := make(chan struct{}, 8)
	watching.Go(func() { f.Watch(ctx, dir, func() { loaded <- struct{}{} }) })
	for path, route := range routes {
		if got := f.do(route.method, path, ""); got.status != http.StatusServiceUnavailable {
			t.Errorf("%s with no snapshot: got %d", path, got.status)
		}
	}
	publish := func(number int64) {
		if err := (revision{number: number}).files(t).Write(dir); err != nil {
			t.Fatal(err)
		}
		receive(t, "a load", loaded)
	}
	served := func() string { return f.post(CallPath, `{"name":"echo"}`).header.Get("Toolcrib-Revision") }

	publish(1)
	// A manifest that arrives before the parts that it names.
	early := revision{number: 2, tools: toolset()[1:]}.files(t)[snapshot.ManifestFile]
	if err := os.WriteFile(filepath.Join(dir, snapshot.ManifestFile), early, 0o644); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the failure", func() bool { return !f.hasMetric("load_failures_total 0") })
	if got := served(); got != "1" {
		t.Errorf("after a bad snapshot: serving %q", got)
	}
	publish(3)
	if got := served(); got != "3" {
		t.Errorf("after a good one: serving %q", got)
	}
}

func TestReloadingUnderLoadDropsNoCallAndMixesNoRevisions(t *testing.T) {
	var dials atomic.Int64
	f := startEmpty(t, nil, func(o *Options) {
		o.Dial = func(string, snapshot.Endpoint) Runner { dials.Add(1); return fakeRunner{HandlerFunc: echo} }
	})
	var snapshots []*snapshot.Snapshot
	for number := range int64(3) {
		marker := tool(fmt.Sprintf("marker%d", number+1), "Beacon.")
		snapshots = append(snapshots, revision{number: number + 1, tools: toolset(marker)}.snapshot(t))
	}
	reload := func(i int) {
		if err := f.Load(snapshots[i%len(snapshots)]); err != nil {
			t.Error(err)
		}
	}
	reload(0)

	var clients sync.WaitGroup
	var finished atomic.Int64
	const count = 4
	for range count {
		clients.Go(func() {
			defer finished.Add(1)
			for range 100 {
				f.reply(`{"name":"echo"}`)
				got := f.post("/v1/select", `{"query":"beacon"}`)
				var selection struct {
					Names    []string
					Tools    json.RawMessage
					Revision int
				}
				err := json.Unmarshal(got.body, &selection)
				marker := "marker" + got.header.Get("Toolcrib-Revision")
				if err != nil || marker != fmt.Sprint("marker", selection.Revision) ||
					!slices.Contains(selection.Names, marker) || !bytes.Contains(selection.Tools, []byte(marker)) {
					t.Errorf("want only %s, got %s", marker, got.body)
				}
			}
		})
	}
	for i := 1; finished.Load() < count; i++ {
		reload(i)
	}
	clients.Wait()
	if dials.Load() != 1 {
		t.Errorf("the runner was dialled %d times, losing its connections", dials.Load())
	}
}

func TestStoppingFinishesCallsInFlight(t *testing.T) {
	runner := hold()
	f := start(t, runner.call)
	replies := make(chan CallReply)
	go func() { replies <- f.reply(`{"name":"echo"}`) }()
	receive(t, "the call", runner.started)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, f.url+"/mcp", nil)
	request.Header.Set("Accept", "text/event-stream")
	stream, err := f.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()

	f.stop()
	if _, err := io.ReadAll(stream.Body); err != nil {
		t.Errorf("the stream did not end cleanly: %v", err)
	}
	if len(f.stopped) > 0 {
		t.Error("the gateway stopped during a call")
	}
	close(runner.release)
	if got := receive(t, "the reply", replies); got.Text != "finished" {
		t.Errorf("got %+v", got)
	}
}

func TestMetricsCountByBoundedLabels(t *testing.T) {
	f := start(t, returning(call.Result{Status: call.OK, Cached: true, Content: printed(words(5000)).Content}))
	f.reply(`{"name":"echo"}`)
	f.post(CallPath, `{"name":"nope"}`)
	f.post("/v1/discover", `{"query":"archive"}`)
	f.post("/v1/select", `{"mode":"sideways"}`)
	f.post(CallPath, `{}`, "Origin", "null")

	for _, want := range []string{
		`revision 1`, `budget_tokens 2048`, `tools{level="Full"} 2`, `tools{level="Hidden"} 4`,
		`calls_total{status="ok"} 1`, `calls_total{status="unknownTool"} 1`, `call_duration_seconds_count 2`, `calls_in_flight 0`,
		`cached_results_total 1`, `truncated_results_total 1`, `refused_requests_total 1`,
		`rankings_total{operation="discover",outcome="ok"} 1`, `rankings_total{operation="select",outcome="badRequest"} 1`,
	} {
		if !f.hasMetric(want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if problems, err := promlint.New(strings.NewReader(testkit.MetricsPage(f.registry))).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestAFailingRankingServiceIsCountedAndReported(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer service.Close()
	discovery := &v1alpha1.Discovery{DecisionModel: &v1alpha1.DecisionModel{ModelService: v1alpha1.ModelService{URL: service.URL}}}
	f := startEmpty(t, echo)
	f.load(revision{discovery: discovery})
	if got := f.post("/v1/discover", `{"query":"archive"}`); !bytes.Contains(got.body, []byte(`"degraded":true`)) {
		t.Errorf("got %s", got.body)
	}
	if !f.hasMetric(`degraded_rankings_total{operation="discover"} 1`) ||
		!f.hasMetric(`provider_requests_total{outcome="rateLimited",service="decisionModel"} 1`) {
		t.Error("the failure was not counted")
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := f.Call(gone, CallRequest{Name: "discover_tools", Arguments: []byte(`{"query":"archive"}`)})
	if err != nil || !f.hasMetric(`rankings_total{operation="discover",outcome="cancelled"} 1`) {
		t.Errorf("a caller who left was not counted as such: %v", err)
	}
	discovery.OnError = "Fail"
	f.load(revision{discovery: discovery})
	if got := f.post(CallPath, `{"name":"discover_tools","arguments":{"query":"archive"}}`); got.failure().Code != call.ProviderFailed {
		t.Errorf("got %d %s", got.status, got.body)
	}
}

func (f *fixture) hasMetric(line string) bool {
	return strings.Contains(testkit.MetricsPage(f.registry), "\ntoolcrib_gateway_"+line+"\n")
}
