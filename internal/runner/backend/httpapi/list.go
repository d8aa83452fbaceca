package httpapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/toolcrib/toolcrib/internal/runner/upstream"
)

// Lister follows an API for the operator. It is not safe for concurrent use.
type Lister struct {
	*Backend
	// document is the last one that had a tag, which spares fetching megabytes again every minute.
	document []byte
	tag      string
}

// Describe returns the API's description, or nil if the runner names none.
func (l *Lister) Describe(ctx context.Context) (_ []byte, err error) {
	if l.config.OpenAPIURL == "" && l.config.OpenAPIFile == "" {
		return nil, nil
	}
	tag := ""
	if l.config.OpenAPIURL != "" {
		if status, header, err := l.head(ctx, l.config.OpenAPIURL); err == nil && status == http.StatusOK {
			tag = header.Get("ETag")
		}
	}
	if tag != "" && tag == l.tag {
		return l.document, nil
	}
	document, err := l.Document(ctx)
	if err == nil && tag != "" {
		l.document, l.tag = document, tag
	}
	return document, err
}

// Reach returns nil if the API answers at all. Many refuse a request for their base URL, so only a proxy's failure counts.
func (l *Lister) Reach(ctx context.Context) error {
	status, _, err := l.head(ctx, "")
	switch {
	case errors.Is(err, upstream.ErrNotSent), err != nil && ctx.Err() != nil:
		return err
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		return errors.New(upstream.Status(&http.Response{StatusCode: status}))
	}
	return nil
}

func (l *Lister) head(ctx context.Context, reference string) (status int, _ http.Header, _ error) {
	base, _ := url.Parse(l.config.URL) // New has parsed it.
	address, err := base.Parse(reference)
	if err != nil {
		return 0, nil, err
	}
	response, err := l.client.Do((&http.Request{Method: http.MethodHead, URL: address, Header: http.Header{}}).WithContext(ctx))
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header, nil
}
