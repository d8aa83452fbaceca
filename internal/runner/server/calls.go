package server

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
)

// CallsPath lists the runner's calls. With a call's ID after it, DELETE cancels that call. Both need OwnerHeader.
const (
	CallsPath   = "/v2/calls/"
	OwnerHeader = "Toolcrib-Owner"
)

// OwnerProof is the value of OwnerHeader. It comes of the pod's key, which someone
// who may exec in the pod can read, and which Landlock hides from commands.
func OwnerProof(key ed25519.PrivateKey) string {
	mac := hmac.New(sha256.New, key.Seed())
	mac.Write([]byte(OwnerHeader))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *server) forOwner(serve http.HandlerFunc) http.HandlerFunc {
	proof := []byte(OwnerProof(s.options.Key))
	return func(w http.ResponseWriter, r *http.Request) {
		if !hmac.Equal([]byte(r.Header.Get(OwnerHeader)), proof) {
			http.Error(w, "use toolcrib calls, or toolcrib cancel", http.StatusForbidden)
			return
		}
		serve(w, r)
	}
}

func (s *server) serveCalls(w http.ResponseWriter, _ *http.Request) {
	_ = json.NewEncoder(w).Encode(s.runner.Calls())
}

func (s *server) serveCancel(w http.ResponseWriter, r *http.Request) {
	_ = json.NewEncoder(w).Encode(s.runner.Cancel(r.PathValue("id")))
}
