package users

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/outbound"
	"github.com/toolcrib/toolcrib/internal/identity"
)

const (
	requestTimeout   = 4 * time.Second
	maxDocumentBytes = 1 << 20
	// maxKeysBytes is what a policy's status holds.
	maxKeysBytes = 64 << 10
)

// guarded sends a request, or a redirected one, only to a host that the installer allowed, and bounds the reply.
type guarded struct {
	hosts outbound.Hosts
	// httpsOnly keeps a discovery document or a redirect from moving the keys to where the network could replace them.
	httpsOnly bool
	next      http.RoundTripper
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.hosts.Check(request.URL.String(), "the chart's users.allowedHosts"); err != nil {
		return nil, err
	}
	if g.httpsOnly && request.URL.Scheme != "https" {
		return nil, errors.New("the provider names an address that is not https: to trust that, write it in users.keysURL")
	}
	response, err := g.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxDocumentBytes)
	}
	return response, err
}

func newClient(hosts outbound.Hosts, spec *v1alpha1.Users) (*http.Client, error) {
	roots, _ := x509.SystemCertPool() // An image with no authorities trusts the bundle alone.
	if roots = cmp.Or(roots, x509.NewCertPool()); spec.CABundle != "" && !roots.AppendCertsFromPEM([]byte(spec.CABundle)) {
		return nil, errors.New("users.caBundle holds no certificate that can be read")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	httpsOnly := strings.HasPrefix(cmp.Or(spec.KeysURL, spec.Issuer), "https:")
	return &http.Client{Timeout: requestTimeout, Transport: guarded{hosts, httpsOnly, transport}}, nil
}

// fetchKeys returns a provider's JWK set.
func fetchKeys(ctx context.Context, hosts outbound.Hosts, spec *v1alpha1.Users) (string, error) {
	client, err := newClient(hosts, spec)
	if err != nil {
		return "", err
	}
	address := spec.KeysURL
	if address == "" {
		if address, err = discover(oidc.ClientContext(ctx, client), spec.Issuer); err != nil {
			return "", err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered HTTP %d", address, response.StatusCode)
	}
	set, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	return normalize(set)
}

// discover returns the address of an issuer's keys.
func discover(ctx context.Context, issuer string) (string, error) {
	provider, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return "", fmt.Errorf("its discovery document: %w", err)
	}
	var document struct {
		KeysURL string `json:"jwks_uri"`
	}
	if provider.Claims(&document) != nil || document.KeysURL == "" {
		return "", errors.New("its discovery document has no jwks_uri")
	}
	return document.KeysURL, nil
}

// normalize keeps the bare keys, in order, so that the same keys always give the same text.
func normalize(set []byte) (string, error) {
	keys, _ := identity.SigningKeys(set) // Anything else holds no keys.
	for i, key := range keys {
		keys[i] = jose.JSONWebKey{Key: key.Key, KeyID: key.KeyID}
	}
	slices.SortStableFunc(keys, func(a, b jose.JSONWebKey) int { return cmp.Compare(a.KeyID, b.KeyID) })
	text, err := json.Marshal(jose.JSONWebKeySet{Keys: keys})
	if err != nil || len(keys) == 0 || len(text) > maxKeysBytes {
		return "", fmt.Errorf("its JWK set must hold at least one public signing key, and at most %d KiB of them", maxKeysBytes>>10)
	}
	return string(text), nil
}
