package ui

import (
	"crypto/subtle"
	"net/http"
)

// guard refuses any name but the server's own, as DNS rebinding would bring, and keeps other pages from embedding a reply.
func (s *Server) guard(next http.Handler) http.Handler {
	headers := map[string]string{
		"Content-Security-Policy":      assets().SecurityPolicy + "; connect-src 'self'; img-src data:; frame-ancestors 'none'",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"X-Frame-Options":              "DENY",
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "same-origin",
		"Cache-Control":                "no-store",
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		if r.Host != s.host {
			http.Error(w, "Open the address that toolcrib ui printed.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// forOwnPage serves only the page that was given the secret. That comes in a header, since
// a browser would send a cookie to every other port of this machine too.
func (s *Server) forOwnPage(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
		switch {
		case origin != "" && origin != "http://"+s.host, site != "" && site != "same-origin":
			http.Error(w, "Only Toolcrib's own page may ask this.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.secret)) != 1:
			http.Error(w, "Open the address that toolcrib ui printed. Each run has a new one.", http.StatusUnauthorized)
		default:
			serve(w, r)
		}
	}
}
