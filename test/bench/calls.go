package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"strings"
	"sync"
)

// result is what a call gave, in one form for both interfaces.
type result struct {
	// text has the text blocks, a line apart. structured is JSON with its keys sorted, and image is base64.
	text, structured, image string
	// job and kept are the IDs of a job, and of a result that was cut.
	job, kept string
	failed    bool
}

// caller times one call of a tool. A result that failed is also an error.
type caller func(ctx context.Context, tool, arguments string) (sample, result, error)

// task makes a call or two through either interface, and checks them.
type task func(context.Context, caller) (sample, error)

// toolCall is a call to time, and a text that its result must have.
type toolCall struct{ tool, arguments, want string }

func (c toolCall) run(ctx context.Context, call caller) (sample, error) {
	timed, got, err := call(ctx, c.tool, c.arguments)
	if err == nil && !strings.Contains(got.text, c.want) {
		err = fmt.Errorf("no %.100q in the result %.300q", c.want, got.text)
	}
	return timed, err
}

// eachOf returns a task that makes a new call each time.
func eachOf(next func() toolCall) task {
	return func(ctx context.Context, call caller) (sample, error) { return next().run(ctx, call) }
}

// checked returns a task whose result must satisfy isRight.
func checked(tool, arguments string, isRight func(result) bool) task {
	return func(ctx context.Context, call caller) (sample, error) {
		timed, got, err := call(ctx, tool, arguments)
		if err == nil && !isRight(got) {
			err = fmt.Errorf("a wrong result: %+.100v", got)
		}
		return timed, err
	}
}

// overHTTP has each client do a task through /v1/call, with the given query and headers.
func (d *deployment) overHTTP(query string, header http.Header, work task) contender {
	return contender{name: d.name, pid: d.gateway.Pid, connect: func(ctx context.Context) (attempt, error) {
		c := newClient(ctx, header)
		call := func(ctx context.Context, tool, arguments string) (sample, result, error) {
			timed, err := c.do(ctx, http.MethodPost, d.gateway.url+"/v1/call"+query, []byte(directCall.call(tool, arguments)))
			if err != nil {
				return timed, result{}, err
			}
			if c.isStream() && !bytes.HasPrefix(c.body.Bytes(), []byte("event: output")) {
				return timed, result{}, fmt.Errorf("no output was streamed: %.300s", c.body.Bytes())
			}
			got, err := decodeResult(c.lastMessage(), nil, decodeReply)
			return timed, got, err
		}
		return func(ctx context.Context) (sample, error) { return work(ctx, call) }, nil
	}}
}

func (d *deployment) httpCall(next func() toolCall) contender {
	return d.overHTTP("", onlyJSON, eachOf(next))
}

// block is one of a result's contents, as MCP has them.
type block struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	MimeType string `json:"mimeType,omitempty"`
	Data     string `json:"data,omitempty"`
}

func newResult(blocks []block, structured any) result {
	var r result
	var texts []string
	for _, b := range blocks {
		if b.Type == "image" {
			r.image += b.Data
		} else {
			texts = append(texts, b.Text)
		}
	}
	if r.text = strings.Join(texts, "\n"); structured != nil {
		r.structured = string(encode(structured))
	}
	return r
}

func decodeReply(message []byte) (result, error) {
	var reply struct {
		Text, Job, Result string
		IsError           *bool
		Structured        any
		Media             []block
	}
	if json.Unmarshal(message, &reply) != nil || reply.IsError == nil {
		return result{}, fmt.Errorf("no result in the reply %.300s", message)
	}
	r := newResult(append(reply.Media, block{Text: reply.Text}), reply.Structured)
	r.job, r.kept, r.failed = reply.Job, reply.Result, *reply.IsError
	return r, nil
}

func decodeMCP(message []byte) (result, error) {
	reply, err := resultOf[struct {
		IsError           bool
		Content           []block
		StructuredContent any
		Meta              struct {
			Job  string `json:"toolcrib.dev/job"`
			Kept string `json:"toolcrib.dev/result"`
		} `json:"_meta"`
	}](message)
	r := newResult(reply.Content, reply.StructuredContent)
	r.job, r.kept, r.failed = reply.Meta.Job, reply.Meta.Kept, reply.IsError
	return r, err
}

// largeMessage is more than any result that was cut, each of which has its own ID and so never repeats.
const largeMessage = 256 << 10

var (
	// largeResults has each large message that was decoded, by its hash.
	largeResults sync.Map
	messageSeed  = maphash.MakeSeed()
)

// decodeResult decodes a large message only once for all that differ in just their
// id, since doing it each time would take the processors from the program being timed.
func decodeResult(message, id []byte, decode func([]byte) (result, error)) (r result, err error) {
	if len(message) < largeMessage {
		r, err = decode(message)
	} else {
		before, after, _ := bytes.Cut(message, id)
		key := [2]uint64{maphash.Bytes(messageSeed, before), maphash.Bytes(messageSeed, after)}
		known, _ := largeResults.LoadOrStore(key, sync.OnceValues(func() (result, error) { return decode(message) }))
		r, err = known.(func() (result, error))()
	}
	if r.failed {
		err = cmp.Or(err, errors.New("the tool failed: "+r.text))
	}
	return r, err
}
