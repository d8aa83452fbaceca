package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/toolcrib/toolcrib/internal/runner/redact"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// oauthClient holds one token: the one that the client credentials grant gives for all callers, or one user's.
type oauthClient struct {
	auth snapshot.Auth
	http *http.Client
	// subject is the user's own token, if that is exchanged.
	subject string
	current atomic.Pointer[oauth2.Token]
	// turn lets one request fetch a token while the others wait, each no longer than its own context lasts.
	turn chan struct{}
}

func (c *Client) newOAuthClient(subject string) *oauthClient {
	return &oauthClient{auth: c.config.Auth, http: c.http, subject: subject, turn: make(chan struct{}, 1)}
}

// token returns the token for the request whose context is ctx.
func (o *oauthClient) token(ctx context.Context) (token *oauth2.Token, reused bool, err error) {
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return nil, false, fmt.Errorf("waiting for an OAuth token: %w", ctx.Err())
	}
	if token = o.current.Load(); token.Valid() {
		return token, true, nil
	}
	if token, err = o.fetch(ctx); err != nil {
		return nil, false, fmt.Errorf("no OAuth token: %w", err)
	}
	o.current.Store(token)
	return token, false, nil
}

// forget drops a token that the server has refused, unless another request already has.
func (o *oauthClient) forget(token *oauth2.Token) { o.current.CompareAndSwap(token, nil) }

func (o *oauthClient) fetch(ctx context.Context) (*oauth2.Token, error) {
	client := o.auth.OAuth
	secret, err := readSecret(o.auth, client.ClientSecretFile)
	if err != nil {
		return nil, err
	}
	config := clientcredentials.Config{ClientID: client.ClientID, ClientSecret: secret, TokenURL: client.TokenURL, Scopes: client.Scopes}
	config.EndpointParams = exchangeParameters(o.subject)
	if client.Audience != "" {
		config.EndpointParams.Set("audience", client.Audience)
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, o.http))
	redactor := redact.ForFailures([]redact.Value{{Text: secret}, {Text: o.subject}})
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("the token endpoint answered %s: %.300q", Status(refusal.Response), redactor.Text(string(refusal.Body)))
	} else if err != nil {
		return nil, redactor.Error(withoutURL(err))
	} else if token.AccessToken == o.subject {
		return nil, errors.New("the token endpoint gave back the user's own token, which is never passed on")
	}
	return token, nil
}
