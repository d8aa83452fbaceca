package mcpclient

import (
	"context"
	"errors"
	"strconv"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"
)

// startSpan starts a request's span, as OpenTelemetry's conventions for MCP
// describe it, and names that span in the request. The session's ID is left
// out, because some servers take it for a credential.
func (c *Client) startSpan(ctx context.Context, r *request) trace.Span {
	name := r.Method
	if r.call.Name != "" {
		name += " " + r.call.Name
	}
	ctx, span := otel.Tracer("toolcrib").Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		span.SetAttributes(c.transport.attributes()...)
		span.SetAttributes(attribute.String("mcp.method.name", r.Method), semconv.JSONRPCRequestID(strconv.FormatInt(r.ID, 10)))
		if r.revision != "" {
			span.SetAttributes(attribute.String("mcp.protocol.version", r.revision))
		}
		if r.call.Name != "" {
			span.SetAttributes(attribute.String("gen_ai.operation.name", "execute_tool"), attribute.String("gen_ai.tool.name", r.call.Name))
		}
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	r.Params.Meta.Traceparent, r.Params.Meta.Tracestate = carrier["traceparent"], carrier["tracestate"]
	return span
}

// endSpan leaves out an error's message, which can quote arguments.
func endSpan(span trace.Span, err error, toolFailed bool) {
	defer span.End()
	errorType := "_OTHER"
	switch refusal, refused := errors.AsType[*ServerError](err); {
	case refused && refusal.Code != 0:
		errorType = strconv.FormatInt(refusal.Code, 10)
		span.SetAttributes(semconv.RPCStatusCodeKey.String(errorType))
	case errors.Is(err, context.DeadlineExceeded):
		errorType = "timeout"
	case errors.Is(err, context.Canceled):
		errorType = "cancelled"
	case toolFailed:
		errorType = "tool_error"
	case err == nil:
		return
	}
	span.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	span.SetStatus(codes.Error, "")
}
