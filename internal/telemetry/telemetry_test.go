package telemetry

import (
	"bytes"
	"encoding/hex"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace/noop"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

const (
	traceID     = "0af7651916cd43dd8448eb211c80319c"
	traceparent = "00-" + traceID + "-b7ad6b7169203331-01"
)

// traceOneCall serves a call that comes with a traceparent, and returns the one passed on, and the log.
func traceOneCall(t *testing.T, variables map[string]string) (passedOn, logged string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	otel.SetTracerProvider(noop.NewTracerProvider())
	var log bytes.Buffer
	stop := StartTracing(t.Context(), "test-service", slog.New(slog.NewTextHandler(&log, nil)))
	ctx, span := StartCall(Extract(t.Context(), http.Header{"Traceparent": {traceparent}}), "coding", "grep", "call-1")
	outgoing := http.Header{}
	Inject(ctx, outgoing)
	span.End("timeout")
	stop()
	return outgoing.Get("Traceparent"), log.String()
}

func TestSpansReachACollector(t *testing.T) {
	received := make(chan *tracepb.ResourceSpans, 1)
	collector := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data tracepb.TracesData
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/base/v1/traces" ||
			r.Header.Get("Content-Type") != "application/x-protobuf" || r.Header.Get("Authorization") != "Basic a+b==" {
			t.Errorf("got %s with %v: %v", r.URL, r.Header, err)
			return
		}
		received <- data.GetResourceSpans()[0]
	}))
	defer collector.Close()
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: collector.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	passedOn, logged := traceOneCall(t, map[string]string{
		"OTEL_EXPORTER_OTLP_ENDPOINT":       collector.URL + "/base/",
		"OTEL_EXPORTER_OTLP_CERTIFICATE":    certificate,
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS": "x=1, Authorization=Basic%20a+b==",
	})
	if len(received) == 0 {
		t.Fatalf("no span arrived: %s", logged)
	}
	got := <-received
	span := got.GetScopeSpans()[0].GetSpans()[0]
	if want := "00-" + traceID + "-" + hex.EncodeToString(span.GetSpanId()) + "-01"; passedOn != want {
		t.Errorf("passed on %s, want %s", passedOn, want)
	}
	if span.GetName() != "execute_tool grep" || hex.EncodeToString(span.GetParentSpanId()) != "b7ad6b7169203331" ||
		span.GetStatus().GetCode() != tracepb.Status_STATUS_CODE_ERROR || !strings.Contains(got.GetResource().String(), "test-service") {
		t.Errorf("got %v", got)
	}
	attributes := map[string]string{}
	for _, a := range span.GetAttributes() {
		attributes[a.GetKey()] = a.GetValue().GetStringValue()
	}
	start, end := time.Unix(0, int64(span.GetStartTimeUnixNano())), time.Unix(0, int64(span.GetEndTimeUnixNano()))
	if hex.EncodeToString(span.GetTraceId()) != traceID || span.GetKind() != tracepb.Span_SPAN_KIND_SERVER || span.GetStatus().GetMessage() != "timeout" ||
		attributes["gen_ai.tool.name"] != "grep" || end.Before(start) || time.Since(start).Abs() > time.Hour || got.GetScopeSpans()[0].GetScope().GetName() != "toolcrib" {
		t.Errorf("got %v", got)
	}
}

func TestWhenOffTheCallersTraceIsStillPassedOn(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a span was exported") }))
	defer collector.Close()
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
	for _, c := range []struct {
		variables map[string]string
		logs      string
	}{
		{nil, ""},
		{map[string]string{endpoint: collector.URL, "OTEL_SDK_DISABLED": "TRUE"}, ""},
		{map[string]string{endpoint: collector.URL, "OTEL_TRACES_EXPORTER": "none"}, ""},
		{map[string]string{endpoint: collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "only http/protobuf"},
		{map[string]string{endpoint: collector.Listener.Addr().String()}, "must start with http"},
	} {
		passedOn, logged := traceOneCall(t, c.variables)
		if passedOn != traceparent || !strings.Contains(logged, c.logs) || (logged == "") != (c.logs == "") || strings.Contains(logged, "secret") {
			t.Errorf("%v: passed on %q, and logged %q", c.variables, passedOn, logged)
		}
	}
}

func TestTheMetricsListenerServesNothingElse(t *testing.T) {
	free, err := testkit.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	stop, err := ServeMetrics(free.String(), prometheus.NewRegistry())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	for path, want := range map[string]string{"/metrics": "go_goroutines", "/v1/tools": "404", "/debug/pprof/": "404"} {
		response, err := http.Get("http://" + free.String() + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(body), want) {
			t.Errorf("%s: got %.80s", path, body)
		}
	}
}
