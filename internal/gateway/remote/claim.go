package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
)

const (
	// claimTimeout is longer than the operator waits for a pod to start.
	claimTimeout = 3 * time.Minute
	// operatorRestart is how long a new session waits for an operator that does not answer.
	operatorRestart = 5 * time.Second
)

// busy is the operator's reason for giving a session no pod yet.
type busy string

func (b busy) Error() string { return string(b) }

// unreachable means that the operator gave no answer.
type unreachable struct{ error }

// findPod returns the ticket of a session, which may have a new pod since last.
func (c *Client) findPod(ctx context.Context, name string, last *ticket, forLink bool) (*ticket, error) {
	for started := time.Now(); ; {
		t, err := c.claim(ctx, session.Request{Runner: c.name, Name: name, Known: last != nil, ForLink: forLink})
		if down, isDown := errors.AsType[unreachable](err); isDown {
			// A session that has its pod does not need the operator.
			if t = last; t == nil {
				t = c.askPods(ctx, name)
			}
			err = call.Errorf(call.Unavailable, "this session has no pod of runner %q yet, and the operator, which hands them out, cannot be reached: %v", c.name, down.error)
			if t == nil && time.Since(started) < min(operatorRestart, c.timeouts.away) && ctx.Err() == nil {
				time.Sleep(250 * time.Millisecond)
				continue
			}
		}
		if t == nil {
			return nil, err
		}
		c.tickets.Add(keyOf(ctx, name), t)
		return t, nil
	}
}

func (c *Client) claim(ctx context.Context, request session.Request) (*ticket, error) {
	var claim session.Claim
	if err := c.askOperator(ctx, session.ClaimPath, request, &claim); err != nil {
		return nil, err
	}
	if claim.Busy != "" {
		return nil, busy(claim.Busy)
	}
	t, err := c.verify(claim.Ticket)
	if err == nil {
		t.starting = claim.Starting
	}
	return t, err
}

func (c *Client) verify(signed string) (*ticket, error) {
	t, err := session.Verify(signed, session.PublicKey(c.endpoint.Operator.Key))
	if err != nil {
		return nil, call.Errorf(call.Internal, "%v", err)
	}
	return &ticket{Ticket: t, signed: signed}, nil
}

// EndSession leaves alone a session that has no state of its own, because it shares its pod's.
func (c *Client) EndSession(ctx context.Context, name string) error {
	if c.endpoint.PerPod && name != "" {
		return nil
	}
	err := c.askOperator(ctx, session.EndPath, session.Request{Runner: c.name, Name: name}, &struct{}{})
	if down, isDown := errors.AsType[unreachable](err); isDown {
		return call.Errorf(call.Unavailable, "the operator, which ends sessions, cannot be reached: %v", down.error)
	}
	c.tickets.Remove(keyOf(ctx, name))
	return err
}

func (c *Client) askOperator(ctx context.Context, path string, question session.Request, answer any) error {
	body, _ := json.Marshal(question) // Strings always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.endpoint.Operator.URL+path, bytes.NewReader(body))
	if err == nil {
		err = c.token.authorize(request)
	}
	if err != nil {
		return call.Errorf(call.Internal, "cannot ask the operator: %v", err)
	}
	response, err := c.operator.Do(request)
	if err != nil {
		c.operator.CloseIdleConnections()
		return unreachable{err}
	}
	defer response.Body.Close()
	var refusal call.ErrorBody
	if response.StatusCode != http.StatusOK {
		answer = &refusal
	}
	switch err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(answer); {
	case err != nil:
		return unreachable{err}
	case refusal.Error != nil:
		return refusal.Error
	}
	return nil
}

// askPods returns the session's ticket from whichever of the runner's pods has it, or nil.
func (c *Client) askPods(ctx context.Context, name string) *ticket {
	self, err := c.token.pod()
	service, urlErr := url.Parse(c.endpoint.URL)
	if err != nil || urlErr != nil {
		return nil
	}
	self.User = call.UserOf(ctx)
	name = session.NameFor(self.User, name)
	key := session.Key(c.name, session.OwnerOf(self, name), name)
	addresses, _ := net.DefaultResolver.LookupHost(ctx, service.Hostname()) // With no pods, the name does not resolve.
	var found atomic.Pointer[ticket]
	var asking errgroup.Group
	asking.SetLimit(32)
	for _, address := range addresses {
		asking.Go(func() error {
			// Any pod can answer anything, but only the operator can sign.
			state, _ := session.FetchState(ctx, net.JoinHostPort(address, service.Port()), key)
			if t, _ := c.verify(state.Ticket); t != nil && t.Key == key && !t.Ended {
				found.Store(t)
			}
			return nil
		})
	}
	_ = asking.Wait()
	return found.Load()
}
