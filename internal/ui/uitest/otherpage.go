package uitest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/browser"
)

// CheckOtherPage opens a page on another port of loopback, which must be unable to read or frame the command's, even with its secret.
func CheckOtherPage(t testing.TB, b *browser.Page, s Command) {
	t.Helper()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><p>cookies: %d</p><iframe src="%s"></iframe>`, len(r.Cookies()), s.URL)
	}))
	defer other.Close()
	b.Open(other.URL)
	b.Shows("p", "cookies: 0")
	b.Want("sessionStorage.length", "0")
	for _, options := range []string{`{}`, `{mode: "no-cors"}`, `{headers: {Authorization: "Bearer ` + s.Secret + `"}}`} {
		b.Want(`fetch("http://`+s.Host+`/view", `+options+`).then(() => "read", () => "refused")`, "refused")
	}
	if !strings.Contains(strings.Join(b.Problems, ""), "frame-ancestors") {
		t.Errorf("the frame was not refused: %q", b.Problems)
	}
}
