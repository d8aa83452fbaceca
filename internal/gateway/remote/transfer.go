package remote

import (
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
)

// sendTransfer is send for a call that moves a file. An upload cannot be read
// twice, so none of it is read until the runner asks for it.
func (p *pod) sendTransfer(request *http.Request, invocation []byte, t *call.Transfer, connectWithin time.Duration, giveUp context.CancelCauseFunc) (_ *http.Response, sent bool, _ error) {
	request.Method, request.URL.Path = http.MethodGet, call.TransferPath
	request.Body, request.GetBody, request.ContentLength = nil, nil, 0
	request.Header.Set(call.InvocationHeader, base64.StdEncoding.EncodeToString(invocation))
	body := &upload{transfer: t}
	if t.Upload {
		request.Method, request.Body, request.ContentLength = http.MethodPut, io.NopCloser(body), -1
		request.Header.Set("Expect", "100-continue")
	}
	trace := &httptrace.ClientTrace{}
	silence := p.giveUpOnSilence(trace, &body.asked, connectWithin, giveUp)
	defer silence.Stop()
	trace.Got1xxResponse = func(int, textproto.MIMEHeader) error { silence.Stop(); return nil }
	response, err := p.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	return response, body.asked.Load(), err
}

// upload keeps the transport from reading a transfer that the runner has refused.
type upload struct {
	transfer *call.Transfer
	asked    atomic.Bool
}

var errNotAsked = errors.New("the runner did not ask for the file")

func (u *upload) Read(p []byte) (int, error) {
	if !u.asked.Load() {
		return 0, errNotAsked
	}
	return u.transfer.Read(p)
}

// WriteTo lets the transport use the transfer's larger buffer.
func (u *upload) WriteTo(w io.Writer) (int64, error) {
	if !u.asked.Load() {
		return 0, errNotAsked
	}
	return u.transfer.WriteTo(w)
}
