package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// pod is the connections to one of a runner's pods.
type pod struct {
	*Client
	url       string
	transport *http.Transport
	lastReply atomic.Pointer[time.Time]
}

// newTransport reaches a server through no proxy.
func newTransport(config *tls.Config) *http.Transport {
	// A deleted pod's address answers nothing. Probes notice one that vanishes during a call, which has no timeout here.
	dialer := net.Dialer{Timeout: 3 * time.Second, KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4,
	}}
	return &http.Transport{
		DialContext: dialer.DialContext, TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout: 4 * time.Minute, MaxIdleConnsPerHost: 64, DisableCompression: true,
		// After this time the transport would send the body unasked, so send gives up well before.
		ExpectContinueTimeout: time.Hour,
	}
}

// try sends the call once. retry says that it provably did not run, and that waiting may help.
func (p *pod) try(ctx context.Context, ticket string, connectWithin time.Duration, body []byte, transfer *call.Transfer, events call.Events) (result call.Result, retry bool, err error) {
	attempt, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	request, err := http.NewRequestWithContext(attempt, http.MethodPost, p.url, bytes.NewReader(body))
	if err == nil {
		err = p.token.authorize(request)
	}
	if err != nil {
		return result, false, call.Errorf(call.Internal, "cannot call runner %q: %v", p.name, err)
	}
	request.Header.Set(session.TicketHeader, ticket)
	telemetry.Inject(ctx, request.Header)

	var response *http.Response
	var sent bool
	if transfer != nil {
		response, sent, err = p.sendTransfer(request, body, transfer, connectWithin, giveUp)
	} else {
		response, sent, err = p.send(request, connectWithin, giveUp)
	}
	if err == nil {
		defer response.Body.Close()
		if transfer != nil && response.Header.Get(call.FileHeader) != "" && response.ContentLength >= 0 {
			return call.Result{Status: call.OK}, false, transfer.Send(response.Body, response.ContentLength)
		}
		result, err = call.ReadReply(response.Body, events)
	}
	refusal, refused := errors.AsType[*call.Error](err)
	if err == nil || refused {
		p.lastReply.Store(new(time.Now()))
		if !refused {
			return result, false, nil
		}
		refusal.Message = fmt.Sprintf("runner %q: %s", p.name, refusal.Message)
		if transfer != nil && sent {
			return result, false, refusal // What has been read of an upload cannot be sent again.
		}
		return result, refusal.Code == call.Unavailable && !refusal.Stale && !refusal.MayHaveRun, refusal
	}

	p.lastReply.Store(nil)
	if response != nil && response.StatusCode != http.StatusOK {
		// A proxy's error proves nothing about the runner behind it, unless the body never left.
		err = fmt.Errorf("something else answered HTTP %d", response.StatusCode)
	} else if ctx.Err() == nil {
		// The other connections lead to the same pod, and each would cost a wait of its own.
		p.transport.CloseIdleConnections()
	}
	if sent {
		return result, false, &call.Error{Code: call.Unavailable, MayHaveRun: true,
			Message: fmt.Sprintf("lost runner %q during the call, which may or may not have run: %v", p.name, err)}
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return result, !untrusted, call.Errorf(call.Unavailable, "cannot reach runner %q, so the call did not run: %v", p.name, err)
}

// send also reports whether the body may have left.
func (p *pod) send(request *http.Request, connectWithin time.Duration, giveUp context.CancelCauseFunc) (_ *http.Response, sent bool, _ error) {
	var left atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { left.Store(true) }}
	if last := p.lastReply.Load(); last == nil || time.Since(*last) > p.timeouts.alive {
		// The pod behind an idle connection may be gone without having closed it.
		// Holding the body back until the runner asks for it keeps a retry safe.
		request.Header.Set("Expect", "100-continue")
		defer p.giveUpOnSilence(trace, &left, connectWithin, giveUp).Stop()
	}
	response, err := p.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	return response, left.Load() || err == nil && response.StatusCode == http.StatusOK, err
}

// giveUpOnSilence returns a timer that starts again once there is a connection. Either it gives up,
// or the runner asks for the body first and asked is set. Both cannot happen, so a slow runner never costs a safe retry.
func (p *pod) giveUpOnSilence(trace *httptrace.ClientTrace, asked *atomic.Bool, connectWithin time.Duration, giveUp context.CancelCauseFunc) *time.Timer {
	var settled atomic.Bool
	var conn net.Conn
	silence := time.AfterFunc(connectWithin, func() {
		if !settled.Swap(true) {
			giveUp(errors.New("it does not answer"))
		}
	})
	trace.GotConn = func(info httptrace.GotConnInfo) {
		conn = info.Conn
		silence.Reset(p.timeouts.askForBody)
	}
	trace.Got100Continue = func() {
		if !settled.Swap(true) {
			asked.Store(true)
		} else {
			_ = conn.Close() // The transport sends the body as soon as this function returns.
		}
	}
	return silence
}
