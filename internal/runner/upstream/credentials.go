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

	"github.com/toolcrib/toolcrib/internal/runner/redact"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// credentials are what the runner added to one request.
type credentials struct {
	values []redact.Value
	token  *oauth2.Token
	source *oauthClient
	// reusedToken says that token was not fetched for this request.
	reusedToken bool
}

var (
	secretName = regexp.MustCompile(`(?i)auth|cookie|key|token|secret|passw`)
	publicName = regexp.MustCompile(`(?i)^(host|accept.*|content-type|user-agent|.*version)$`)
)

func (c *credentials) note(name, value string, fromSecret bool) {
	sent := redact.Value{Text: value}
	if fromSecret {
		sent.Signs++
	}
	if secretName.MatchString(name) {
		sent.Signs++
	}
	if fromSecret || !publicName.MatchString(name) {
		c.values = append(c.values, sent)
	}
}

// removeFrom redacts a response's headers and body.
func (c *credentials) removeFrom(response *http.Response) {
	redactor := redact.ForResults(c.values)
	if response.StatusCode >= http.StatusBadRequest {
		redactor = redact.ForFailures(c.values)
	}
	for name, values := range response.Header {
		// The session's ID has to go back as it came, and nothing shows it.
		for i := 0; i < len(values) && len(redactor) > 0 && name != "Mcp-Session-Id"; i++ {
			values[i] = redactor.Text(values[i])
		}
	}
	response.Body = redactor.Stream(response.Body)
}

// complete returns a header's whole value.
func (c *credentials) complete(h snapshot.Header, auth snapshot.Auth) (string, error) {
	if h.File == "" {
		c.note(h.Name, h.Value, false)
		return h.Value, nil
	}
	secret, err := readSecret(auth, h.File)
	if err != nil {
		return "", fmt.Errorf("the Secret for %s: %w", h.Name, err)
	}
	if secret == "" {
		// A Secret made from an unset variable is empty, and the server would only say 401.
		return "", fmt.Errorf("the Secret for %s has an empty value", h.Name)
	}
	c.note(h.Name, h.Value+secret, true)
	c.note(h.Name, secret, true)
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
	if sent.source, err = c.tokenSource(); err != nil {
		return sent, err
	} else if sent.source != nil {
		if sent.token, sent.reusedToken, err = sent.source.token(request.Context()); err != nil {
			return sent, err
		}
		headers = append(slices.Clip(headers), snapshot.Header{Name: "Authorization", Value: "Bearer " + sent.token.AccessToken})
		sent.note("token", sent.token.AccessToken, true)
	}
	if user := c.base.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		sent.note("Authorization", request.Header.Get("Authorization"), true)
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
			sent.note(name, value, false)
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
	case own != "" && (name == "Content-Type" || name == "Accept" || strings.HasPrefix(name, "Mcp-")):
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
