package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// answerTimeout is how long the operator has for one answer, beyond any wait that it was asked for.
	answerTimeout = 10 * time.Second
	// longestPoll bounds one wait for a decision, so that a replica that has vanished is noticed.
	longestPoll = 10 * time.Second
	// operatorRestart is how long a call waits for an operator that does not answer.
	operatorRestart = 5 * time.Second
)

// operator is the pod's way to the operator.
type operator struct {
	url    string
	client *http.Client
}

func newOperator(mounted *snapshot.Callers, podKey ed25519.PrivateKey) (*operator, error) {
	own, err := session.ServerTLS(podKey)
	if err != nil {
		return nil, err
	}
	config := session.ClientTLS(session.PublicKey(mounted.OperatorKey))
	config.Certificates = own.Certificates
	return &operator{mounted.OperatorURL, &http.Client{Transport: &http.Transport{TLSClientConfig: config, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16}}}, nil
}

// authority is the operator as one call's rules.Authority. The operator verifies the caller's token and ticket for itself.
type authority struct {
	*operator
	authorization, ticket string
}

func (a authority) Approve(ctx context.Context, _ *call.Invocation, request rules.Request, wait time.Duration, waiting func(string)) (rules.Approval, error) {
	deadline := time.Now().Add(wait)
	reply, err := a.ask(ctx, rules.AskPath, rules.Query{Request: request})
	name := reply.Approval.Name
	if reply.Approval.State == rules.Pending {
		waiting(name)
	}
	for err == nil && reply.Approval.State == rules.Pending && time.Now().Before(deadline) {
		reply, err = a.ask(ctx, rules.AwaitPath, rules.Query{Request: request, Approval: name, Wait: min(time.Until(deadline), longestPoll)})
	}
	return reply.Approval, err
}

func (a authority) Use(ctx context.Context, request rules.Request, approval string) (bool, error) {
	// The attempt is not the call's ID, which a caller could repeat.
	reply, err := a.ask(ctx, rules.UsePath, rules.Query{Request: request, Approval: approval, Attempt: rand.Text()})
	return reply.Approval.State == rules.Approved, err
}

func (a authority) Count(ctx context.Context, c *call.Invocation, _ []snapshot.RateLimit) (*rules.Exceeded, error) {
	reply, err := a.ask(ctx, rules.CountPath, rules.Query{Request: rules.Request{Tool: c.Tool}})
	if err == nil && !reply.Counted && reply.Exceeded == nil {
		err = call.Errorf(call.Unavailable, "the call did not run, because the operator did not count it")
	}
	return reply.Exceeded, err
}

// ask repeats a query that gets no answer. At worst, that counts a call twice.
func (a authority) ask(ctx context.Context, path string, query rules.Query) (rules.Reply, error) {
	var deadline time.Time
	for {
		reply, refusal, err := a.askOnce(ctx, path, query)
		switch {
		case refusal != nil && refusal.Code != call.Unavailable:
			return rules.Reply{}, refusal
		case refusal != nil:
			err = refusal
		case err == nil:
			return reply, nil
		}
		a.client.CloseIdleConnections()
		if deadline = cmp.Or(deadline, time.Now().Add(operatorRestart)); time.Now().After(deadline) {
			return rules.Reply{}, call.Errorf(call.Unavailable, "the call did not run, because the operator, which keeps approvals and rate limits, does not answer: %v", err)
		}
		select {
		case <-ctx.Done():
			return rules.Reply{}, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (a authority) askOnce(ctx context.Context, path string, query rules.Query) (rules.Reply, *call.Error, error) {
	ctx, cancel := context.WithTimeout(ctx, query.Wait+answerTimeout)
	defer cancel()
	body, _ := json.Marshal(query) // Strings and numbers always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+path, bytes.NewReader(body))
	if err != nil {
		return rules.Reply{}, nil, err
	}
	request.Header.Set("Authorization", a.authorization)
	request.Header.Set(session.TicketHeader, a.ticket)
	response, err := a.client.Do(request)
	if err != nil {
		return rules.Reply{}, nil, err
	}
	defer response.Body.Close()
	var answer struct {
		rules.Reply
		call.ErrorBody
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&answer)
	return answer.Reply, answer.Error, err
}
