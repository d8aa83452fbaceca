// Package remote calls a runner over HTTP.
//
// A call may change something, so it is sent again only when it provably did
// not run: its body never left, or the runner said that it refused it.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// timeouts say how long a client waits for each thing that may be late.
type timeouts struct {
	// away is for a runner that takes no calls, as while its pod is replaced.
	away time.Duration
	// alive is how long after a reply a connection is assumed to work.
	alive time.Duration
	// askForBody is how long a runner may take to show that a connection works.
	askForBody time.Duration
}

// Client calls one runner.
type Client struct {
	name, url string
	token     tokenFile
	transport *http.Transport
	timeouts  timeouts
	lastReply atomic.Pointer[time.Time]
}

// New returns a client that identifies itself with the token in the file tokenPath, if that is set.
func New(name string, endpoint snapshot.Endpoint, tokenPath string) *Client {
	// Probes notice a runner that vanishes during a call, which has no timeout here.
	dialer := net.Dialer{Timeout: 10 * time.Second, KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4,
	}}
	transport := &http.Transport{
		DialContext: dialer.DialContext, TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout: 4 * time.Minute, MaxIdleConnsPerHost: 64, DisableCompression: true,
		// After this time the transport would send the body unasked, so send gives up well before.
		ExpectContinueTimeout: time.Hour,
	}
	if endpoint.CABundle != "" {
		// A bundle with no certificate leaves the pool empty, which trusts nothing.
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(endpoint.CABundle))
	}
	return &Client{
		name: name, url: strings.TrimSuffix(endpoint.URL, "/") + call.Path, token: tokenFile{path: tokenPath}, transport: transport,
		timeouts: timeouts{away: 20 * time.Second, alive: 100 * time.Millisecond, askForBody: 2 * time.Second},
	}
}

// Call is a call.Handler.
func (c *Client) Call(ctx context.Context, invocation *call.Invocation, events call.Events) (call.Result, error) {
	body, started := call.EncodeInvocation(invocation), time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		result, retry, err := c.try(ctx, body, events)
		if !retry || time.Since(started) >= c.timeouts.away {
			return result, err
		}
		select {
		case <-ctx.Done():
			return call.Result{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// try sends the call once. retry says that it provably did not run, and that waiting may help.
func (c *Client) try(ctx context.Context, body []byte, events call.Events) (result call.Result, retry bool, err error) {
	attempt, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	request, err := http.NewRequestWithContext(attempt, http.MethodPost, c.url, bytes.NewReader(body))
	if err == nil {
		err = c.token.authorize(request.Header)
	}
	if err != nil {
		return result, false, call.Errorf(call.Internal, "cannot call runner %q: %v", c.name, err)
	}
	telemetry.Inject(ctx, request.Header)

	response, sent, err := c.send(request, giveUp)
	if err == nil {
		defer response.Body.Close()
		result, err = call.ReadReply(response.Body, events)
	}
	refusal, refused := errors.AsType[*call.Error](err)
	if err == nil || refused {
		c.lastReply.Store(new(time.Now()))
		if !refused {
			return result, false, nil
		}
		refusal.Message = fmt.Sprintf("runner %q: %s", c.name, refusal.Message)
		return result, refusal.Code == call.Unavailable && !refusal.Stale && !refusal.MayHaveRun, refusal
	}

	c.lastReply.Store(nil)
	if response != nil && response.StatusCode != http.StatusOK {
		// A proxy's error proves nothing about the runner behind it, unless the body never left.
		err = fmt.Errorf("something else answered HTTP %d", response.StatusCode)
	} else if ctx.Err() == nil {
		// The other connections lead to the same pod, and each would cost a wait of its own.
		c.transport.CloseIdleConnections()
	}
	if sent {
		return result, false, &call.Error{Code: call.Unavailable, MayHaveRun: true,
			Message: fmt.Sprintf("lost runner %q during the call, which may or may not have run: %v", c.name, err)}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return result, !untrusted, call.Errorf(call.Unavailable, "cannot reach runner %q, so the call did not run: %v", c.name, err)
}

// send also reports whether the body may have left.
func (c *Client) send(request *http.Request, giveUp context.CancelCauseFunc) (_ *http.Response, sent bool, _ error) {
	var left atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { left.Store(true) }}
	if last := c.lastReply.Load(); last == nil || time.Since(*last) > c.timeouts.alive {
		// The pod behind an idle connection may be gone without having closed it.
		// Holding the body back until the runner asks for it keeps a retry safe.
		request.Header.Set("Expect", "100-continue")
		silence := time.AfterFunc(time.Hour, func() { giveUp(errors.New("it does not answer")) })
		defer silence.Stop()
		trace.GotConn = func(httptrace.GotConnInfo) { silence.Reset(c.timeouts.askForBody) }
		trace.Got100Continue = func() { left.Store(true); silence.Stop() }
	}
	response, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	return response, left.Load() || err == nil && response.StatusCode == http.StatusOK, err
}
