package gateway

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// Listen opens an address for Serve. Whoever reaches a gateway can run its
// tools, so an address beyond loopback needs a token.
func (g *Gateway) Listen(address string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q (write it like %s): %w", address, podspec.GatewayAddress, err)
	}
	if !resolved.IP.IsLoopback() && g.options.Token == "" && !g.options.Shared {
		return nil, fmt.Errorf("refusing to listen on %s without a token, as anyone who reached it could run tools: "+
			"listen on 127.0.0.1:%d, or set --token-file or %s", address, resolved.Port, TokenVariable)
	}
	return net.ListenTCP("tcp", resolved)
}

// authorize refuses a request that comes from a web page or lacks the token.
func (g *Gateway) authorize(r *http.Request) error {
	token := g.options.Token
	switch {
	case fromWebPage(r):
		return call.Errorf(call.Forbidden, "requests from web pages are refused")
	case fromForm(r):
		return call.Errorf(call.Forbidden, "requests that look like a web page's form are refused: send Content-Type: application/json")
	case g.options.Shared:
		// Each request needs a user's token instead.
	case token == "" && !isLoopbackHost(r.Host):
		// A page whose own name has been rebound to 127.0.0.1 still sends that name.
		return call.Errorf(call.Forbidden, "the Host %.64q is refused: a gateway with no token answers only to localhost and loopback addresses", r.Host)
	case token != "" && r.URL.Path != ReadyPath && !hasToken(r, token):
		return call.Errorf(call.Unauthenticated, "send the gateway's token as Authorization: Bearer TOKEN")
	}
	return nil
}

// fromWebPage reports whether a browser made the request for a page. The
// gateway serves no pages, so its own origin can only come from a program.
func fromWebPage(r *http.Request) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	return site != "" && site != "none" || origin != "" && origin != "http://"+r.Host
}

// fromForm catches old browsers, which name no origin for a form. Of a form's
// three encodings, the default one cannot spell JSON, and is what curl and wget
// send; scripts that send text/plain add a charset, which a form does not.
func fromForm(r *http.Request) bool {
	contentType := strings.ToLower(r.Header.Get("Content-Type"))
	// No form can send a PUT, and an upload may well be plain text.
	return contentType == "text/plain" && r.Method != http.MethodPut || strings.HasPrefix(contentType, "multipart/")
}

func isLoopbackHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return host == "" || strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func hasToken(r *http.Request, token string) bool {
	return subtle.ConstantTimeCompare([]byte(bearerToken(r)), []byte(token)) == 1
}

// bearerToken returns the request's, or "".
func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// TokenVariable holds the gateway's token when no file does.
const TokenVariable = "TOOLCRIB_TOKEN"

// ReadToken returns the token in file, or, given no file, in TokenVariable.
func ReadToken(file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv(TokenVariable)), nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(string(data))
	if token == "" {
		return "", fmt.Errorf("%s holds no token", file)
	}
	return token, nil
}
