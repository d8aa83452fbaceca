package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"
)

// client makes HTTP requests on one connection. Every contender is timed through it.
type client struct {
	transport *http.Transport
	header    http.Header
	// The last reply.
	body        bytes.Buffer
	replyHeader http.Header
}

// newClient returns a client that lasts until ctx ends.
func newClient(ctx context.Context, header http.Header) *client {
	c := &client{transport: &http.Transport{DisableCompression: true}, header: http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}}
	maps.Copy(c.header, header)
	context.AfterFunc(ctx, c.transport.CloseIdleConnections)
	return c
}

// do times a request until its reply has been read to the end.
func (c *client) do(ctx context.Context, method, url string, body []byte) (sample, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return sample{}, err
	}
	request.Header = c.header
	c.body.Reset()
	started := time.Now()
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return sample{}, err
	}
	defer response.Body.Close()
	_, err = c.body.ReadFrom(response.Body)
	s := sample{took: time.Since(started), bytes: c.body.Len()}
	if c.replyHeader = response.Header; err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(c.body.Bytes()))
	}
	return s, err
}

const eventStream = "text/event-stream"

// onlyJSON is for /v1, where a client that accepted events would be sent a command's output as it comes.
var onlyJSON = http.Header{"Accept": {"application/json"}}

func (c *client) isStream() bool {
	return strings.HasPrefix(c.replyHeader.Get("Content-Type"), eventStream)
}

// lastMessage returns the last reply, or of a stream its last event's data.
func (c *client) lastMessage() []byte {
	message := c.body.Bytes()
	if c.isStream() {
		for line := range bytes.Lines(message) {
			if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				message = data
			}
		}
	}
	return message
}

// countTools counts schemas, whether as keys or inside JSON text. Parsing a
// long list would take the processors from the server that is being timed.
func countTools(reply []byte) int { return bytes.Count(reply, []byte(`inputSchema`)) }

// request is the body of a plain HTTP request, and the texts that its reply must have.
type request struct {
	body string
	want []string
}

func httpContender(name string, pid int, method, url string, next func() request) contender {
	return contender{name: name, pid: pid, connect: func(ctx context.Context) (attempt, error) {
		c := newClient(ctx, onlyJSON)
		return func(ctx context.Context) (sample, error) {
			r := next()
			s, err := c.do(ctx, method, url, []byte(r.body))
			if err != nil {
				return s, err
			}
			s.tools = countTools(c.body.Bytes())
			return s, mustContain(c.body.Bytes(), r.want...)
		}, nil
	}}
}

func mustContain(reply []byte, texts ...string) error {
	for _, text := range texts {
		if !bytes.Contains(reply, []byte(text)) {
			return fmt.Errorf("no %q in the reply %.300q", text, reply)
		}
	}
	return nil
}
