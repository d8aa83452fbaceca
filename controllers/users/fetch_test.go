package users

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
)

func TestKeysComeOverPlainHTTPOnlyIfThePolicySaysSo(t *testing.T) {
	keys := identitytest.NewECDSA(t).Callers().Keys
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keys) }))
	defer plain.Close()
	issuer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, plain.URL, http.StatusFound)
			return
		}
		fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, "https://"+r.Host, plain.URL)
	}))
	defer issuer.Close()
	bundle := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))

	for keysURL, want := range map[string]string{"": "is not https", issuer.URL + "/moved": "is not https", plain.URL: `"kty":"EC"`} {
		got, err := fetchKeys(t.Context(), []string{"127.0.0.1"}, &v1alpha1.Users{Issuer: issuer.URL, KeysURL: keysURL, CABundle: bundle})
		if !strings.Contains(fmt.Sprint(got, err), want) {
			t.Errorf("with the keysURL %q: got %q and %v, want %s", keysURL, got, err, want)
		}
	}
}
