package session

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// KeysPath and a policy's NAMESPACE/NAME make the operator's route for the present keys of its users' issuer.
const KeysPath = "/v1/user-keys/"

// NameFor returns the name of the session that a request asks for. A user who names none has one
// that is called default, and not the pod's own: it is the same through every pod, and it ends when idle.
func NameFor(user call.User, name string) string {
	if user.ID != "" && name == "" {
		return "default"
	}
	return name
}

// UserVerifier returns a gateway's or a runner's verifier for a policy's users, or nil if
// it has none. That is last if nothing has changed, so that it keeps what it has learnt.
func UserVerifier(users *snapshot.Users, last *identity.UserVerifier) *identity.UserVerifier {
	if users == nil {
		return nil
	} else if last.Serves(users) {
		return last
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: ClientTLS(PublicKey(users.Operator.Key)), DisableKeepAlives: true}}
	return identity.NewUserVerifier(*users, func(ctx context.Context) (string, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, users.Operator.URL+KeysPath+users.Policy, nil)
		if err != nil {
			return "", err
		}
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return "", fmt.Errorf("the operator answered %s", response.Status)
		}
		keys, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
		return string(keys), err
	})
}
