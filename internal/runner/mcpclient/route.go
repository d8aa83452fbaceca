package mcpclient

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	// Node and uvicorn close a connection that is idle for 5 s, and a call that
	// races with that cannot be sent again.
	idleTimeout = 4 * time.Second
)

// httpClient is shared, so that an idle Client holds no connection and no goroutine.
var httpClient = &http.Client{
	CheckRedirect: stayAtOrigin,
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     idleTimeout,
	},
}

// wasNotSent reports whether an error proves that the server got nothing.
func wasNotSent(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}

// stayAtOrigin follows /mcp to /mcp/, and nothing that would take the headers elsewhere.
func stayAtOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 3 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return fmt.Errorf("a redirect to %s://%s%s is not followed: use the server's final URL", next.URL.Scheme, next.URL.Host, next.URL.Path)
	}
	return nil
}

// withoutURL drops the URL from an error, since its query may hold a key.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
