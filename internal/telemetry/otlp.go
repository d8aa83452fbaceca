package telemetry

import (
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"google.golang.org/protobuf/encoding/protowire"
)

// message is a protobuf message, to which each method appends the field of that number.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// text mends its value, since a collector refuses a whole batch for one string that is not UTF-8.
func (m message) text(field protowire.Number, value string) message {
	return m.bytes(field, []byte(strings.ToValidUTF8(value, "\uFFFD")))
}

func (m message) enum(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) time(field protowire.Number, value time.Time) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), uint64(value.UnixNano()))
}

// attributes appends KeyValues of strings, which are all that this package and OTEL_RESOURCE_ATTRIBUTES give.
func (m message) attributes(field protowire.Number, all []attribute.KeyValue) message {
	for _, a := range all {
		m = m.bytes(field, message{}.text(1, string(a.Key)).bytes(2, message{}.text(1, a.Value.AsString())))
	}
	return m
}

// encodeSpans returns OTLP's ExportTraceServiceRequest for some of this
// package's spans, which share their resource and scope, and have no events or links.
func encodeSpans(spans []sdktrace.ReadOnlySpan) []byte {
	scopeSpans := message{}.bytes(1, message{}.text(1, spans[0].InstrumentationScope().Name))
	for _, span := range spans {
		scopeSpans = scopeSpans.bytes(2, encodeSpan(span))
	}
	resource := message{}.attributes(1, spans[0].Resource().Attributes())
	return message{}.bytes(1, message{}.bytes(1, resource).bytes(2, scopeSpans))
}

func encodeSpan(span sdktrace.ReadOnlySpan) message {
	traceID, spanID := span.SpanContext().TraceID(), span.SpanContext().SpanID()
	m := message{}.bytes(1, traceID[:]).bytes(2, spanID[:]).text(3, span.SpanContext().TraceState().String())
	if parent := span.Parent().SpanID(); parent.IsValid() {
		m = m.bytes(4, parent[:])
	}
	m = m.text(5, span.Name()).enum(6, uint64(span.SpanKind())).time(7, span.StartTime()).time(8, span.EndTime()).attributes(9, span.Attributes())
	if status := span.Status(); status.Code == codes.Error {
		const statusCodeError = 2 // The SDK numbers it otherwise.
		m = m.bytes(15, message{}.text(2, status.Description).enum(3, statusCodeError))
	}
	return m
}
