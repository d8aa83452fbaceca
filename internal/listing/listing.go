// Package listing is what a runner's pod tells the operator of the server behind it, and how the operator asks.
package listing

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/toolcrib/toolcrib/internal/session"
)

// Listing is what a runner's server offers, as the server wrote it.
type Listing struct {
	Instructions string `json:"instructions,omitempty"`
	Tools        []Tool `json:"tools,omitempty"`
	// OpenAPI is a REST API's description. It can often be read while the API cannot be reached, and Unreachable then says why.
	OpenAPI     []byte      `json:"openapi,omitempty"`
	Unreachable ServerError `json:"unreachable,omitempty"`
}

// Tool is one of an MCP server's tools.
type Tool struct {
	JSON json.RawMessage `json:"json"`
	// Refusal says why the runner could not call it.
	Refusal string `json:"refusal,omitempty"`
}

// ServerError is why a server gave no listing, in its own words and with no secrets.
type ServerError string

func (e ServerError) Error() string { return string(e) }

var (
	// ErrPending means that the pod has no answer yet, and should be asked again.
	ErrPending = errors.New("the server is still starting")
	// ErrUnchanged means that the listing is the one that the request knows.
	ErrUnchanged = errors.New("the listing has not changed")
)

// The runner's route.
const (
	Path = "/v2/listing"
	// Wait is the longest that a pod makes a request wait for its server.
	Wait = 5 * time.Second
)

const (
	maxBytes        = 128 << 20
	transferTimeout = 30 * time.Second
)

// Request asks one pod for its listing.
type Request struct {
	Address string
	PodKey  session.PublicKey
	// Known is the tag of the last listing, if there was one.
	Known string
}

// Fetch returns a pod's listing, and a tag that changes with it.
func Fetch(ctx context.Context, r Request, operator ed25519.PrivateKey) (_ *Listing, tag string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, Wait+transferTimeout)
	defer cancel()
	ticket, err := session.Ticket{PodKey: r.PodKey, Listing: true}.Sign(operator)
	if err != nil {
		return nil, "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.Address+Path, nil)
	if err != nil {
		return nil, "", err
	}
	request.Header.Set(session.TicketHeader, ticket)
	request.Header.Set("If-None-Match", r.Known)
	config := session.ClientTLS(r.PodKey)
	config.ServerName = session.OwnKeyName
	// No connection is kept, since a pod is asked about once a minute.
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxBytes))
	if err != nil {
		return nil, "", err
	}
	switch response.StatusCode {
	case http.StatusOK:
		var listing Listing
		return &listing, response.Header.Get("ETag"), json.Unmarshal(body, &listing)
	case http.StatusAccepted:
		return nil, "", ErrPending
	case http.StatusNotModified:
		return nil, "", ErrUnchanged
	case http.StatusBadGateway:
		return nil, "", ServerError(body)
	}
	return nil, "", fmt.Errorf("it answered %s", response.Status)
}
