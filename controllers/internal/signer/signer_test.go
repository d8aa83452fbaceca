package signer

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
)

// As on EKS, the API server names an address that pods cannot reach, and lacks a key that the issuer has.
func TestKeysThatOnlyTheIssuerPublishesAreTrusted(t *testing.T) {
	atAPI, atIssuer := identitytest.NewRSA(t), identitytest.NewECDSA(t)
	var claimed atomic.Pointer[string]
	publish := func(keys json.RawMessage, document func(host string) discoveryDocument) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == discoveryPath {
				_ = json.NewEncoder(w).Encode(document(r.Host))
			} else {
				_, _ = w.Write(keys)
			}
		}
	}
	issuer := httptest.NewTLSServer(publish(atIssuer.Callers().Keys, func(host string) discoveryDocument {
		return discoveryDocument{*claimed.Load(), "https://" + host + "/keys"}
	}))
	defer issuer.Close()
	api := httptest.NewServer(publish(atAPI.Callers().Keys, func(string) discoveryDocument { return discoveryDocument{issuer.URL, "https://unreachable.invalid"} }))
	defer api.Close()
	source := &Source{api: discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: api.URL}).RESTClient(), issuer: issuer.Client()}

	check := func(when, want string) {
		t.Helper()
		signer, err := source.fetch(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		claims := identitytest.ClaimsFor("coding", "uid")
		claims.Issuer = issuer.URL
		_, apiErr := signer.Verify(atAPI.Sign(claims), time.Now())
		_, issuerErr := signer.Verify(atIssuer.Sign(claims), time.Now())
		if got := fmt.Sprint(apiErr == nil, issuerErr == nil); got != want {
			t.Errorf("%s, the API server's and the issuer's keys verify: %s, want %s", when, got, want)
		}
	}
	claimed.Store(new("https://another.invalid"))
	check("while the issuer answers for another", "true false")
	claimed.Store(&issuer.URL)
	check("once it answers for itself", "true true")
	issuer.Close()
	check("after it has gone", "true true")
}
