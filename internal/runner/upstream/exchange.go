package upstream

import (
	"fmt"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolcrib/toolcrib/internal/call"
)

// maxExchanged bounds the users' tokens that are remembered. Forgetting one costs another exchange.
const maxExchanged = 10_000

var errNoUser = fmt.Errorf("this server is called as a user, and the call has none: the policy needs users, and the agent must send %s", call.UserTokenHeader)

// ActingFor returns a client whose requests are a user's, if the configuration exchanges tokens. It asks for
// the user at each request, since a connection outlives a token. c itself makes requests as the runner, as for a listing.
func (c *Client) ActingFor(user func() call.User) *Client {
	if c.exchanged == nil {
		return c
	}
	acting := *c
	acting.user = user
	return &acting
}

// tokenSource returns what gives a request its OAuth token, or nil.
func (c *Client) tokenSource() (*oauthClient, error) {
	if c.user == nil {
		return c.oauth, nil
	}
	// Going by the token, and not the user, keeps a narrower token from getting what a wider one was given.
	subject := c.user().Token
	if subject == "" {
		return nil, errNoUser
	}
	source, known := c.exchanged.Get(subject)
	if !known {
		source = c.newOAuthClient(subject)
		if first, lost, _ := c.exchanged.PeekOrAdd(subject, source); lost {
			source = first
		}
	}
	return source, nil
}

// exchangeParameters turn the client credentials grant into RFC 8693's, if there is a subject.
// The MCP SDK's ExchangeToken requires a resource and an audience, which a runner need not have.
func exchangeParameters(subject string) url.Values {
	if subject == "" {
		return url.Values{}
	}
	const accessToken = "urn:ietf:params:oauth:token-type:access_token"
	return url.Values{
		"grant_type": {oauthex.GrantTypeTokenExchange}, "subject_token": {subject}, "subject_token_type": {accessToken}, "requested_token_type": {accessToken},
	}
}
