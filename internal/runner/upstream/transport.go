package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	connectTimeout = 10 * time.Second
	// Node and uvicorn close a connection that is idle for 5 s, and a call that
	// races with that cannot be sent again.
	idleTimeout  = 4 * time.Second
	maxRedirects = 5
)

func newHTTPClient(auth snapshot.Auth) (*http.Client, error) {
	roots, err := trustedRoots(auth)
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:                  chooseProxy,
			DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:        &tls.Config{RootCAs: roots},
			TLSHandshakeTimeout:    connectTimeout,
			ForceAttemptHTTP2:      true,
			MaxIdleConnsPerHost:    64,
			IdleConnTimeout:        idleTimeout,
			MaxResponseHeaderBytes: 256 << 10,
		},
	}, err
}

// trustedRoots returns nil for the public authorities alone.
func trustedRoots(auth snapshot.Auth) (*x509.CertPool, error) {
	if auth.CABundle == "" && auth.CAFile == "" {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if auth.CABundle != "" && !roots.AppendCertsFromPEM([]byte(auth.CABundle)) {
		return nil, errors.New("caBundle holds no certificate that can be read")
	}
	if auth.CAFile != "" {
		bundle, err := os.ReadFile(auth.CAFile)
		if err != nil {
			return nil, fmt.Errorf("the cluster's CA: %w", err)
		}
		roots.AppendCertsFromPEM(bundle)
	}
	return roots, nil
}

// attempt records how far a request has got.
type attempt struct {
	// connected covers its redirects too, and written only the latest of them.
	connected, written atomic.Bool
}

type attemptKey struct{}

func (a *attempt) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(context.WithValue(ctx, attemptKey{}, a), &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { a.connected.Store(true) },
		WroteHeaders: func() { a.written.Store(true) },
	})
}

// chooseProxy also keeps net/http from repeating a request that the server may have
// acted on, as it does with those that it takes to be idempotent. It asks here before each try.
func chooseProxy(request *http.Request) (*url.URL, error) {
	repeatable := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, request.Method) ||
		request.Header["Idempotency-Key"] != nil || request.Header["X-Idempotency-Key"] != nil
	if a, watched := request.Context().Value(attemptKey{}).(*attempt); watched && repeatable && a.written.Load() {
		return nil, errors.New("the server closed the connection without answering")
	}
	return http.ProxyFromEnvironment(request)
}

// checkRedirect refuses one that would take the credentials elsewhere, and a 301 or
// 302 that would turn a write into a read, whose success would pass for the write's.
func checkRedirect(next *http.Request, via []*http.Request) error {
	last := via[len(via)-1]
	var why string
	switch {
	case !sameOrigin(next.URL, last.URL):
		why = "it leads to another origin"
	case next.Method != last.Method && next.Response.StatusCode != http.StatusSeeOther:
		why = "it would turn " + last.Method + " into " + next.Method
	case len(via) > maxRedirects:
		why = "there have been too many"
	}
	if why != "" {
		return fmt.Errorf("a redirect to %s://%s%.200s is not followed, because %s: use the server's final URL", next.URL.Scheme, next.URL.Host, next.URL.EscapedPath(), why)
	}
	if a, watched := next.Context().Value(attemptKey{}).(*attempt); watched {
		a.written.Store(false)
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(address *url.URL) int {
	if number, err := strconv.Atoi(address.Port()); err == nil {
		return number
	} else if address.Scheme == "https" {
		return 443
	}
	return 80
}

// Attributes describe the server in a span.
func (c *Client) Attributes() []attribute.KeyValue {
	return []attribute.KeyValue{semconv.NetworkTransportTCP, semconv.NetworkProtocolName("http"), semconv.ServerAddress(c.base.Hostname()), semconv.ServerPort(port(&c.base))}
}
