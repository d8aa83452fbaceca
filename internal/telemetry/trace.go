// Package telemetry is what the gateway and the runner share of tracing and
// metrics. Tracing is off unless OpenTelemetry's standard variables name an endpoint.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolcrib/toolcrib/internal/version"
)

// flushTimeout bounds how long an unreachable collector can delay an exit.
const flushTimeout = 3 * time.Second

// StartTracing exports spans over OTLP/HTTP if the environment asks for it.
// The returned function sends the last ones. A mistake in the variables is
// logged and leaves tracing off, because it must not keep tools from running.
func StartTracing(ctx context.Context, service string, log *slog.Logger) (stop func()) {
	provider, err := newProvider(ctx, service)
	if err != nil {
		log.Error("tracing is off", "error", err)
	}
	if provider == nil {
		return func() {}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export traces", "error", err) }))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			otel.Handle(err)
		}
	}
}

// newProvider returns nil when tracing is off.
func newProvider(ctx context.Context, service string) (*sdktrace.TracerProvider, error) {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil, nil
	}
	switch endpoint, protocol := setting("ENDPOINT"), cmp.Or(setting("PROTOCOL"), "http/protobuf"); {
	case endpoint == "":
		return nil, nil
	case !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://")
	case protocol != "http/protobuf":
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q, and only http/protobuf is spoken (usually on port 4318)", protocol)
	}
	// The exporter would log a malformed header, which is usually a key.
	otel.SetLogger(logr.Discard())
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version.String())),
		resource.WithFromEnv())
	if err != nil && !errors.Is(err, resource.ErrPartialResource) {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity)), nil
}

// setting reads an exporter variable, preferring the one that is for traces alone.
func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// Extract joins the trace that a request's headers name, if they name one.
func Extract(ctx context.Context, header http.Header) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}

// Join joins the trace named by W3C trace context that did not come in headers.
func Join(ctx context.Context, traceparent, tracestate string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": traceparent, "tracestate": tracestate})
}

// Inject names the current trace in an outgoing request. It passes the
// caller's trace on even when this program exports nothing.
func Inject(ctx context.Context, header http.Header) {
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

// Span is one request being served.
type Span struct{ span trace.Span }

// Start begins the span of an operation that is not a tool call.
func Start(ctx context.Context, operation string) (context.Context, Span) {
	kind := trace.SpanKindServer
	if trace.SpanFromContext(ctx).IsRecording() {
		// The request already has a span in this program, such as MCP's.
		kind = trace.SpanKindInternal
	}
	ctx, span := otel.Tracer("toolcrib").Start(ctx, operation, trace.WithSpanKind(kind))
	return ctx, Span{span}
}

// StartCall begins a tool call's span, named as the conventions for generative AI have it.
func StartCall(ctx context.Context, policy, tool, id string) (context.Context, Span) {
	ctx, s := Start(ctx, "execute_tool "+tool)
	if s.span.IsRecording() {
		s.span.SetAttributes(
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", tool),
			attribute.String("gen_ai.tool.call.id", id),
			attribute.String("toolcrib.policy", policy))
	}
	return ctx, s
}

// End finishes the span with a call's status or an error's code. Anything but
// "ok" and "running" marks it as failed. Messages are left out, as they can quote arguments.
func (s Span) End(status string) {
	if !s.span.IsRecording() {
		return
	}
	s.span.SetAttributes(attribute.String("toolcrib.status", status))
	if status != "ok" && status != "running" {
		s.span.SetAttributes(attribute.String("error.type", status))
		s.span.SetStatus(codes.Error, status)
	}
	s.span.End()
}
