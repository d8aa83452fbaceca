package upstream

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// credentials are what the runner added to one request.
type credentials struct {
	// secrets are removed from every reply. Other values are removed only from a refusal, where servers quote what they did not like.
	secrets, others []string
	token           *oauth2.Token
	// reusedToken says that token was not fetched for this request.
	reusedToken bool
}

var (
	// secretName matches a header or a parameter whose value is a secret, even if it was written in the clear.
	secretName = regexp.MustCompile(`(?i)auth|cookie|key|token|secret|passw`)
	publicName = regexp.MustCompile(`(?i)^(host|accept.*|content-type|user-agent|.*version)$`)
)

func (c *credentials) note(name, value string) {
	switch {
	case secretName.MatchString(name):
		c.secrets = append(c.secrets, value)
	case !publicName.MatchString(name):
		c.others = append(c.others, value)
	}
}

// complete returns a header's whole value.
func (c *credentials) complete(h snapshot.Header, auth snapshot.Auth) (string, error) {
	if h.File == "" {
		c.note(h.Name, h.Value)
		return h.Value, nil
	}
	secret, err := readSecret(auth, h.File)
	if err != nil {
		return "", fmt.Errorf("the Secret for %s: %w", h.Name, err)
	}
	c.secrets = append(c.secrets, h.Value+secret, secret)
	return h.Value + secret, nil
}

// readSecret reads the file each time, which is how it follows a rotation.
func readSecret(auth snapshot.Auth, file string) (string, error) {
	secret, given := auth.Secrets[file]
	if !given {
		data, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		secret = string(data)
	}
	// A Secret made from a file usually ends in a newline.
	return strings.TrimSpace(strings.TrimPrefix(secret, "\uFEFF")), nil
}

func (c *Client) addCredentials(request *http.Request) (sent credentials, err error) {
	auth, headers := c.config.Auth, c.config.Headers
	if auth.TokenFile != "" {
		headers = append(slices.Clip(headers), snapshot.Header{Name: "Authorization", Value: "Bearer ", File: auth.TokenFile})
	}
	if c.oauth != nil {
		if sent.token, sent.reusedToken, err = c.oauth.token(request.Context()); err != nil {
			return sent, err
		}
		headers = append(slices.Clip(headers), snapshot.Header{Name: "Authorization", Value: "Bearer " + sent.token.AccessToken})
	}
	if user := c.base.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		sent.note("Authorization", request.Header.Get("Authorization"))
	}
	for _, h := range headers {
		value, err := sent.complete(h, auth)
		if err != nil {
			return sent, err
		}
		setHeader(request, http.CanonicalHeaderKey(h.Name), value)
	}
	for name, values := range c.base.Query() {
		for _, value := range values {
			sent.note(name, value)
		}
	}
	for _, parameter := range c.config.Query {
		value, err := sent.complete(parameter, auth)
		if err != nil {
			return sent, err
		}
		setParameter(request.URL, parameter.Name, value)
	}
	return sent, nil
}

func setHeader(request *http.Request, name, value string) {
	switch own := request.Header.Get(name); {
	case name == "Host":
		request.Host = value // net/http ignores one among the headers.
	case name == "Cookie" && own != "":
		request.Header.Set(name, value+"; "+own)
	case own != "" && (name == "Content-Type" || name == "Accept"):
		// These belong to the request.
	default:
		request.Header.Set(name, value)
	}
}

// setParameter keeps the order of the others, which url.Values would sort.
func setParameter(address *url.URL, name, value string) {
	start := url.QueryEscape(name) + "="
	pairs := slices.DeleteFunc(strings.Split(address.RawQuery, "&"), func(pair string) bool { return pair == "" || strings.HasPrefix(pair, start) })
	address.RawQuery = strings.Join(append(pairs, start+url.QueryEscape(value)), "&")
}
