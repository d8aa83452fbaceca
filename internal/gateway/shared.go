package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// metadataPath, alone or before /mcp, has the document of RFC 9728, from which a client learns where to log in.
const metadataPath = "/.well-known/oauth-protected-resource"

// checkShared keeps a shared gateway from serving a snapshot that gives it no way to authenticate.
func (g *Gateway) checkShared(s *snapshot.Snapshot) error {
	if users := s.Catalogue.Settings.Users; g.options.Shared && (users == nil || users.SharedURL == "") {
		return errors.New("a shared gateway needs a policy with users and gateway.shared")
	}
	return nil
}

// serveMetadata reports whether the request was for that document, which is public.
func (g *Gateway) serveMetadata(w http.ResponseWriter, r *http.Request) bool {
	v := g.view.Load()
	if !g.options.Shared || v == nil || strings.TrimSuffix(r.URL.Path, "/mcp") != metadataPath {
		return false
	}
	users := v.Catalogue.Settings.Users
	auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: users.Resource(), AuthorizationServers: []string{users.Issuer}, ScopesSupported: users.Scopes, BearerMethodsSupported: []string{"header"},
	}).ServeHTTP(w, r)
	return true
}

// challenge returns the header WWW-Authenticate of a request that is refused with 401.
func (g *Gateway) challenge(r *http.Request) string {
	v := g.view.Load()
	if !g.options.Shared || v == nil {
		return "Bearer"
	}
	users := v.Catalogue.Settings.Users
	challenge := fmt.Sprintf("Bearer resource_metadata=%q", users.SharedURL+metadataPath+"/mcp")
	if len(users.Scopes) > 0 {
		challenge += fmt.Sprintf(", scope=%q", strings.Join(users.Scopes, " "))
	}
	// RFC 6750 has no error for a request that did not try.
	if bearerToken(r) != "" {
		challenge += `, error="invalid_token"`
	}
	return challenge
}

const (
	forwardedHeader = "Toolcrib-Forwarded"
	forwardTimeout  = 2 * time.Second
)

// toReplicas uses no proxy, and keeps no connection to a pod that may soon be gone.
var toReplicas = &http.Transport{DisableKeepAlives: true}

// forward gives the other replicas a legacy client's answer or cancellation, since one of them may have its call.
// Each verifies the user for itself.
func (g *Gateway) forward(r *http.Request, message []byte) {
	host, port, err := net.SplitHostPort(g.options.Replicas)
	if err != nil || r.Header.Get(forwardedHeader) != "" {
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), forwardTimeout)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		g.options.Logger.Warn("cannot find the other replicas, so a client's answer or cancellation may be lost", "error", err)
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	for _, address := range addresses {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+net.JoinHostPort(address, port)+r.URL.RequestURI(), bytes.NewReader(message))
		if err != nil {
			continue
		}
		request.Header = r.Header.Clone()
		request.Header.Set(forwardedHeader, "true")
		sending.Go(func() {
			// A replica that does not answer has lost its calls too.
			if response, err := toReplicas.RoundTrip(request); err == nil {
				_ = response.Body.Close()
			}
		})
	}
}

// sharedUser returns the user of a shared gateway's request, who sends their own token as MCP's specification has it.
func (g *Gateway) sharedUser(r *http.Request) (call.User, error) {
	if r.URL.Path == ReadyPath {
		return call.User{}, nil
	}
	return g.verifyUser(r.Context(), bearerToken(r))
}
