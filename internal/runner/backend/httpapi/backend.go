// Package httpapi is the back end that sends a call to a REST API.
package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/upstream"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// MaxDocumentBytes bounds an API's description.
const MaxDocumentBytes = 64 << 20

// Backend keeps nothing for a session.
type Backend struct {
	config snapshot.HTTPServer
	client *upstream.Client
	// base is the API's URL, escaped. If any of a path is not, net/url unescapes the slashes and colons in all of it.
	base string
	// accept is sent unless a tool has its own.
	accept string
}

// New returns a back end that has not connected yet.
func New(config snapshot.HTTPServer) (*Backend, error) {
	client, err := upstream.New(config.Upstream)
	if err != nil {
		return nil, err
	}
	base, _ := url.Parse(config.URL) // The client has parsed it.
	b := &Backend{config: config, client: client, base: strings.TrimSuffix(base.String(), "/"), accept: "application/json, */*;q=0.8"}
	for _, header := range config.Headers {
		if strings.EqualFold(header.Name, "Accept") {
			b.accept = "" // The client adds the runner's.
		}
	}
	return b, nil
}

// Document returns the API's description, from its URL or its ConfigMap.
func (b *Backend) Document(ctx context.Context) ([]byte, error) {
	if b.config.OpenAPIFile == "" {
		return b.client.Get(ctx, b.config.OpenAPIURL, MaxDocumentBytes)
	}
	data, err := os.ReadFile(b.config.OpenAPIFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the ConfigMap of openapi.configMapKeyRef, or its key, is missing")
	}
	return data, err
}

// Call is a call.Handler.
func (b *Backend) Call(ctx context.Context, c *call.Invocation, _ call.Events) (call.Result, error) {
	if name := c.Bound.Request.EncodedSlash; name != "" && !b.config.AllowEncodedSlashes {
		return call.Notef(call.InvalidArguments,
			"%q is one segment of the path, so it cannot hold a slash. If this API takes one there, its runner needs http.allowEncodedSlashes.", name), nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Limits.Timeout)
	defer cancel()
	ctx, span := b.startSpan(ctx, c)
	defer span.End()
	request, err := b.newRequest(ctx, c)
	if err != nil {
		return call.Result{}, call.Errorf(call.Internal, "cannot make the request: %v", err)
	}
	response, err := b.client.ActingFor(func() call.User { return c.Caller.User }).Do(request)
	if err != nil {
		span.SetAttributes(semconv.ErrorTypeOther)
		span.SetStatus(codes.Error, "")
		return failure(ctx, c.Limits, err), nil
	}
	defer response.Body.Close()
	span.SetAttributes(semconv.HTTPResponseStatusCode(response.StatusCode))
	if response.StatusCode >= http.StatusBadRequest {
		span.SetAttributes(semconv.ErrorTypeKey.String(strconv.Itoa(response.StatusCode)))
		span.SetStatus(codes.Error, "")
	}
	return resultOf(ctx, c, response), nil
}

func (b *Backend) newRequest(ctx context.Context, c *call.Invocation) (*http.Request, error) {
	bound := c.Bound.Request
	request, err := http.NewRequestWithContext(ctx, c.Granted.Run.HTTP.Method, b.base+bound.Path, bytes.NewReader(bound.Body))
	if err != nil {
		return nil, errors.Unwrap(err) // The outer error quotes the URL, with its fixed arguments.
	}
	request.URL.RawQuery, request.Header = bound.Query, bound.Header.Clone()
	if request.Header.Get("Accept") == "" && b.accept != "" {
		request.Header.Set("Accept", b.accept)
	}
	telemetry.Inject(ctx, request.Header)
	return request, nil
}

// startSpan follows OpenTelemetry's conventions for an HTTP client, but leaves out the URL, which holds arguments.
func (b *Backend) startSpan(ctx context.Context, c *call.Invocation) (context.Context, trace.Span) {
	request := c.Granted.Run.HTTP
	ctx, span := otel.Tracer("toolcrib").Start(ctx, request.Method+" "+request.Path, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		span.SetAttributes(semconv.HTTPRequestMethodKey.String(request.Method), semconv.URLTemplate(request.Path))
		span.SetAttributes(b.client.Attributes()...)
	}
	return ctx, span
}

// failure says why there is no reply, and whether the server may have acted.
func failure(ctx context.Context, limits call.Limits, err error) call.Result {
	outcome := "The server may have acted on the request, which was not repeated."
	if errors.Is(err, upstream.ErrNotSent) {
		outcome = "The request was not sent."
	}
	status, cause := interruption(ctx, limits, err)
	return call.Notef(status, "%s %s", cause, outcome)
}

func interruption(ctx context.Context, limits call.Limits, err error) (status call.Status, cause string) {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return call.Timeout, fmt.Sprintf("The call timed out after %s.", limits.Timeout)
	case ctx.Err() != nil:
		return call.Cancelled, "The call was cancelled."
	}
	return call.Failed, fmt.Sprintf("The call to the API failed: %.1000v.", err)
}
