// Package upstream sends requests to a server behind a runner. It adds the
// runner's credentials, sends them to no other origin, and removes them from replies.
package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/redact"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/version"
)

var userAgent = "toolcrib/" + version.String()

// Client is the way to one server. It is safe for concurrent use, and holds no connection for long when idle.
type Client struct {
	config snapshot.Upstream
	base   url.URL
	http   *http.Client
	// oauth is nil unless the configuration has a client.
	oauth *oauthClient
	// exchanged is nil unless that client exchanges tokens. It is by the user's own.
	exchanged *lru.Cache[string, *oauthClient]
	user      func() call.User
}

// New returns a Client that has not connected yet.
func New(config snapshot.Upstream) (*Client, error) {
	base, err := url.Parse(config.URL)
	if err != nil {
		return nil, withoutURL(err)
	}
	c := &Client{config: config, base: *base}
	if c.http, err = newHTTPClient(config.Auth); err != nil {
		return nil, err
	}
	if config.Auth.OAuth != nil {
		c.oauth = c.newOAuthClient("")
	}
	if config.Auth.ActsForUsers() {
		c.exchanged, _ = lru.New[string, *oauthClient](maxExchanged) // Only a size below 1 fails.
	}
	return c, nil
}

// URL returns the server's.
func (c *Client) URL() string { return c.config.URL }

// ErrNotSent is in an error's chain when the server certainly got nothing.
var ErrNotSent = errors.New("the request was not sent")

// notSent is ErrNotSent, with the message of its cause.
type notSent struct{ error }

func (e notSent) Unwrap() []error { return []error{e.error, ErrNotSent} }

// Do sends a request, and follows redirects within its origin. It sends one
// again only after a 401 for an OAuth token that has since been replaced.
// The reply's headers and body, and an error, hold none of the credentials.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	response, refusedToken, err := c.try(request)
	if refusedToken && (request.Body == nil || request.GetBody != nil) {
		_ = response.Body.Close()
		if request = request.Clone(request.Context()); request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, notSent{err}
			}
		}
		response, _, err = c.try(request)
	}
	return response, err
}

func (c *Client) try(original *http.Request) (_ *http.Response, refusedToken bool, err error) {
	request := original.Clone(original.Context())
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), userAgent))
	var sent credentials
	if sameOrigin(request.URL, &c.base) {
		if sent, err = c.addCredentials(request); err != nil {
			return nil, false, notSent{err}
		}
	}
	var state attempt
	response, err := c.http.Do(request.WithContext(state.watch(request.Context())))
	if err != nil {
		err = redact.ForFailures(sent.values).Error(withoutURL(err))
		if !state.connected.Load() {
			err = notSent{err}
		}
		return nil, false, err
	}
	sent.removeFrom(response)
	if response.StatusCode == http.StatusUnauthorized && sent.token != nil {
		sent.source.forget(sent.token)
		// After a redirect, the first request may have been carried out.
		refusedToken = sent.reusedToken && response.Request.Response == nil
	}
	return response, refusedToken, nil
}

// Get returns the document at a URL, which may be relative to the server's.
func (c *Client) Get(ctx context.Context, reference string, maxBytes int64) ([]byte, error) {
	address, err := c.base.Parse(reference)
	if err != nil {
		return nil, withoutURL(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	request.Header.Set("Accept", "application/json, application/yaml, */*;q=0.8")
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		start, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		return nil, fmt.Errorf("%s: %.300q", Status(response), strings.TrimSpace(string(start)))
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return nil, errors.New("it is a stream of events, not a document")
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	if int64(len(data)) > maxBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxBytes>>20)
	}
	return data, err
}

// Status names a response's status, as in "HTTP 404 Not Found", without the server's own words for it.
func Status(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
}

// withoutURL drops the URL from an error, since its query may hold a key.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
