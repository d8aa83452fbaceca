package upstream

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newClient(t *testing.T, config snapshot.Upstream) *Client {
	c, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func send(t *testing.T, c *Client, method, path string) (string, error) {
	request, _ := http.NewRequestWithContext(t.Context(), method, c.URL()+path, strings.NewReader(map[string]string{"POST": "data"}[method]))
	response, err := c.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body), response.Header.Get("Location")), err
}

func write(t *testing.T, file, text string) string {
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestATokenRotatesAndAPrivateCAIsTrusted(t *testing.T) {
	var seen atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen.Store(r.Header.Get("Authorization")) }))
	defer server.Close()
	dir, ca := t.TempDir(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if _, err := send(t, newClient(t, snapshot.Upstream{URL: server.URL}), "GET", "/"); !errors.Is(err, ErrNotSent) || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the CA: %v", err)
	}
	for _, auth := range []snapshot.Auth{{CABundle: ca}, {CAFile: write(t, filepath.Join(dir, "ca"), ca)}} {
		auth.TokenFile = filepath.Join(dir, "token")
		c := newClient(t, snapshot.Upstream{URL: server.URL, Auth: auth})
		for _, token := range []string{"first", "second"} {
			write(t, auth.TokenFile, "\uFEFF"+token+"\r\n")
			if _, err := send(t, c, "GET", "/"); err != nil || seen.Load() != "Bearer "+token {
				t.Errorf("sent %q: %v", seen.Load(), err)
			}
		}
	}
	if _, err := New(snapshot.Upstream{URL: server.URL, Auth: snapshot.Auth{CABundle: "junk"}}); err == nil {
		t.Error("a caBundle with no certificate was taken")
	}
}

func TestAnEmptySecretIsNamedAsTheCause(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") })
	empty := []snapshot.Header{{Name: "Key", Value: "Bearer ", File: write(t, filepath.Join(t.TempDir(), "token"), "\n")}}
	for _, config := range []snapshot.Upstream{{URL: url, Headers: empty}, {URL: url, Query: empty}} {
		if _, err := send(t, newClient(t, config), "GET", "/"); !errors.Is(err, ErrNotSent) || !strings.Contains(err.Error(), "Key has an empty value") {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

func TestCredentialsStayAtTheirOrigin(t *testing.T) {
	var elsewhere []string
	other := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		elsewhere = append(elsewhere, r.URL.String()+r.Header.Get("X-Key"))
	})
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other+"/stolen", http.StatusTemporaryRedirect))
	mux.Handle("/moved", http.RedirectHandler("/here", http.StatusMovedPermanently))
	mux.Handle("/kept", http.RedirectHandler("/here", http.StatusPermanentRedirect))
	mux.Handle("/done", http.RedirectHandler("/here", http.StatusSeeOther))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/here", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %t", r.Method, body, r.Header.Get("X-Key") == "hush")
	})
	key := []snapshot.Header{{Name: "X-Key", Value: "hush"}}
	c := newClient(t, snapshot.Upstream{URL: serve(t, mux.ServeHTTP), Headers: key, Query: key})
	for request, want := range map[string]string{
		"GET /away": "another origin", "GET /moved": "200 GET  true", "POST /moved": "turn POST into GET",
		"POST /kept": "200 POST data true", "POST /done": "200 GET  true", "GET /loop": "too many",
	} {
		method, path, _ := strings.Cut(request, " ")
		got, err := send(t, c, method, path)
		if got = fmt.Sprint(got, err); !strings.Contains(got, want) || errors.Is(err, ErrNotSent) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %s, want %s", request, got, want)
		}
	}
	if document, err := c.Get(t.Context(), "/here", 100); err != nil || string(document) != "GET  true" {
		t.Errorf("got %q and %v", document, err)
	}
	if _, err := c.Get(t.Context(), "/here", 3); err == nil {
		t.Error("a document over the limit was taken")
	}
	if _, err := c.Get(t.Context(), other+"/openapi.json", 100); err != nil || fmt.Sprint(elsewhere) != "[/openapi.json]" {
		t.Errorf("the other origin got %q: %v", elsewhere, err)
	}
}

func TestARequestThatMayHaveRunIsNotRepeated(t *testing.T) {
	var dropped atomic.Int32
	c := newClient(t, snapshot.Upstream{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
	})})
	for _, method := range []string{"GET", "POST", "DELETE"} {
		// net/http repeats a request only on a connection that it has used before.
		if _, err := send(t, c, "GET", "/"); err != nil {
			t.Fatal(err)
		}
		if _, err := send(t, c, method, "/drop"); err == nil || errors.Is(err, ErrNotSent) || dropped.Swap(0) != 1 {
			t.Errorf("%s was repeated, or passed for unsent: %v", method, err)
		}
	}
}

func TestOAuthFetchesOneTokenAndReplacesARefusedOne(t *testing.T) {
	var issued, oldest, ran atomic.Int32
	secret := write(t, filepath.Join(t.TempDir(), "secret"), "s3cret\n")
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, password, _ := r.BasicAuth()
		if got := fmt.Sprint(id, password, r.FormValue("grant_type"), r.FormValue("scope"), r.FormValue("audience")); got != "appsecret2client_credentialsa bapi" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"not %s"}`, password+r.FormValue("client_secret"))
			return
		}
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	})
	c := newClient(t, snapshot.Upstream{
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			var number int32
			if _, _ = fmt.Sscanf(r.Header.Get("Authorization"), "Bearer token-%d", &number); number <= oldest.Load() {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			ran.Add(1)
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s with token-%d", body, number)
		}),
		Auth: snapshot.Auth{OAuth: &snapshot.OAuth{TokenURL: issuer, ClientID: "app", ClientSecretFile: secret, Scopes: []string{"a", "b"}, Audience: "api"}},
	})
	if _, err := send(t, c, "POST", "/"); !errors.Is(err, ErrNotSent) || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("with the wrong secret: %v", err)
	}
	write(t, secret, "secret2")
	for round := range int32(2) {
		oldest.Store(round)
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() {
				if got, err := send(t, c, "POST", "/"); got != "200 data with [redacted by Toolcrib]" {
					t.Errorf("got %q and %v", got, err)
				}
			})
		}
		if calls.Wait(); issued.Load() != round+1 || ran.Swap(0) != 8 {
			t.Errorf("round %d: %d tokens were issued, or a call did not run once", round, issued.Load())
		}
	}
	oldest.Store(100)
	if got, _ := send(t, c, "POST", "/"); got != "401 " || issued.Load() != 3 {
		t.Errorf("a server that refuses every token: got %q after %d tokens", got, issued.Load())
	}
}

func TestAReplyHoldsNoSecret(t *testing.T) {
	c := newClient(t, snapshot.Upstream{
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/next?"+r.URL.RawQuery)
			if r.Method == http.MethodPost {
				w.WriteHeader(http.StatusBadRequest)
			}
			_, password, _ := r.BasicAuth()
			fmt.Fprintln(w, r.Header.Get("Authorization"), password, r.URL.Query()["k"], r.Header.Get("X-Tenant"), r.Header.Get("X-Version"))
		}),
		Headers: []snapshot.Header{{Name: "Authorization", Value: "Basic ", File: "a"}, {Name: "X-Tenant", File: "c"}, {Name: "X-Version", Value: "2022"}},
		Query:   []snapshot.Header{{Name: "k", File: "b"}},
		Auth:    snapshot.Auth{Secrets: map[string]string{"a": "bWU6aHVudGVyMg==", "c": "acme", "b": "p+q/r+s/t"}},
	})
	for method, want := range map[string]string{
		"GET":  "200 [redacted by Toolcrib] [redacted by Toolcrib] [[redacted by Toolcrib]] acme 2022\n/next?z=1&k=[redacted by Toolcrib]",
		"POST": "400 [redacted by Toolcrib] [redacted by Toolcrib] [[redacted by Toolcrib]] [redacted by Toolcrib] 2022\n/next?z=1&k=[redacted by Toolcrib]",
	} {
		if got, err := send(t, c, method, "/?k=mine&z=1"); got != want {
			t.Errorf("got %q and %v", got, err)
		}
	}
}

func TestAWordWithinACredentialIsLeftInASuccess(t *testing.T) {
	const words = `{"/admin/users":true,"lang":"en-US","year":2024} `
	c := newClient(t, snapshot.Upstream{
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			session, _ := r.Cookie("sid")
			fmt.Fprint(w, words, r.Header.Get("Authorization"), " ", session.Value)
		}),
		Headers: []snapshot.Header{{Name: "Authorization", Value: "Basic ", File: "a"}, {Name: "Cookie", File: "c"}},
		// The first is admin:admin.
		Auth: snapshot.Auth{Secrets: map[string]string{"a": "YWRtaW46YWRtaW4=", "c": "sid=f00d42; logged_in=true; lang=en-US; since=2024"}},
	})
	if got, err := send(t, c, "GET", "/"); got != "200 "+words+"[redacted by Toolcrib] [redacted by Toolcrib]" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestASettingOfTrueLeavesARefusalValidJSON(t *testing.T) {
	c := newClient(t, snapshot.Upstream{
		URL:     serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"retry":true}`, http.StatusConflict) }),
		Headers: []snapshot.Header{{Name: "X-Read-Only", Value: "true"}},
	})
	if got, err := send(t, c, "GET", "/"); got != `409 {"retry":true}`+"\n" {
		t.Errorf("got %q and %v", got, err)
	}
}
