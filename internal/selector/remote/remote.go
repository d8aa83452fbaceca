// Package remote calls the model services that improve a ranking: embedding
// models and decision models. It checks every reply, and never invents a score.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

const (
	// maxReply holds the largest batch of the longest vectors, written as JSON.
	maxReply = 256 << 20
	// replyPerItem is the room that a reply has for each text that was sent.
	replyPerItem = 256 << 10
	// maxExcerpt is how much of a refusal is quoted.
	maxExcerpt = 300
)

// Kind is the way in which a service failed.
type Kind string

// The kinds of Failure.
const (
	Unreachable Kind = "unreachable"
	TimedOut    Kind = "timeout"
	RateLimited Kind = "rateLimited"
	Refused     Kind = "refused"
	BadReply    Kind = "badReply"
)

// Failure is a request that gave no usable answer.
type Failure struct {
	Kind Kind
	// Status is the HTTP status of a refusal.
	Status int
	// Summary is in our own words, and fit for an agent to read.
	Summary string
	// Detail may quote the service or name its address, so it is for operators.
	Detail string
}

func (f *Failure) Error() string {
	if f.Detail == "" {
		return f.Summary
	}
	return f.Summary + ": " + f.Detail
}

func badReply(format string, args ...any) *Failure {
	return &Failure{Kind: BadReply, Summary: "sent " + fmt.Sprintf(format, args...)}
}

// Usage is what a service says that a request cost.
type Usage struct {
	InputTokens  int `json:"inputTokens"`
	OutputTokens int `json:"outputTokens,omitempty"`
}

// wireUsage has the names under which the services report their usage. Cohere's numbers need not be integers.
type wireUsage struct {
	Input  float64 `json:"input_tokens"`
	Prompt float64 `json:"prompt_tokens"`
	Total  float64 `json:"total_tokens"`
	Output float64 `json:"output_tokens"`
}

func (u wireUsage) usage() Usage {
	return Usage{InputTokens: int(max(u.Input, u.Prompt, u.Total-u.Output, 0)), OutputTokens: int(max(u.Output, 0))}
}

// client is shared, so that a new snapshot keeps the connections of the last.
var client = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	// A redirect would take the request to a host that nobody allowed.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}()

// Endpoint is where a service listens, and how to reach it.
type Endpoint struct {
	URL     string
	Key     string
	Timeout time.Duration
}

// Post sends request as JSON and decodes the answer into reply. items scales
// the size that the answer may have. The error is a *Failure, or that of ctx.
func (e Endpoint) Post(ctx context.Context, request, reply any, items int) error {
	bounded, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	limit := min(int64(items+1)*replyPerItem, maxReply)
	status, body, err := e.exchange(bounded, request, limit+1)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil && bounded.Err() != nil:
		return &Failure{Kind: TimedOut, Summary: fmt.Sprintf("did not answer within %s", e.Timeout)}
	case err != nil:
		// A url.Error repeats the whole URL, whose query may hold a key.
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return &Failure{Kind: Unreachable, Summary: "could not be reached", Detail: err.Error()}
	case status != http.StatusOK:
		return e.refusal(status, body)
	case int64(len(body)) > limit:
		return badReply("a reply of over %d bytes", limit)
	}
	if err := json.Unmarshal(body, reply); err != nil {
		return &Failure{Kind: BadReply, Summary: "sent a reply that is not the expected JSON", Detail: e.excerpt(body)}
	}
	return nil
}

func (e Endpoint) exchange(ctx context.Context, request any, limit int64) (status int, body []byte, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return 0, nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, bytes.NewReader(encoded))
	if err != nil {
		return 0, nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	if key := strings.TrimSpace(e.Key); key != "" {
		post.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := client.Do(post)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, limit))
	return response.StatusCode, body, err
}

func (e Endpoint) refusal(status int, body []byte) *Failure {
	failure := &Failure{Kind: Refused, Status: status, Summary: fmt.Sprintf("answered HTTP %d", status), Detail: e.excerpt(body)}
	switch {
	case status == http.StatusTooManyRequests:
		failure.Kind = RateLimited
	case status/100 == 3:
		failure.Detail = "redirects are not followed, so give the final URL"
	}
	return failure
}

// excerpt is the start of a body on one line, without the key, which some services repeat.
func (e Endpoint) excerpt(body []byte) string {
	text := string(body)
	if key := strings.TrimSpace(e.Key); key != "" {
		text = strings.ReplaceAll(text, key, "[key]")
	}
	return strings.Join(strings.Fields(Cut(text, maxExcerpt)), " ")
}

// Cut returns at most size bytes of text, as valid UTF-8.
func Cut(text string, size int) string {
	return strings.ToValidUTF8(text[:min(len(text), size)], "")
}

// CutTokens returns a start of text that is estimated at no more than tokens.
// It is for requests that get no second try, since some servers refuse a long text.
func CutTokens(text string, tokens int) string {
	const mostBytesInToken = 8
	text = Cut(text, tokens*mostBytesInToken)
	for cost := call.EstimateTokens(text); cost > tokens; cost = call.EstimateTokens(text) {
		text = Cut(text, len(text)*tokens/cost)
	}
	return text
}

// arrange puts each item's value at the item's index. It refuses a reply that
// does not hold each of want indexes exactly once.
func arrange[Item, Value any](items []Item, want int, unpack func(Item) (index int, value Value)) ([]Value, error) {
	if len(items) != want {
		return nil, badReply("%d results for %d texts", len(items), want)
	}
	values, seen := make([]Value, want), make([]bool, want)
	for _, item := range items {
		index, value := unpack(item)
		if index < 0 || index >= want || seen[index] {
			return nil, badReply("index %d twice or out of range, for %d texts", index, want)
		}
		values[index], seen[index] = value, true
	}
	return values, nil
}
