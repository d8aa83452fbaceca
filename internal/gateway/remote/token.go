package remote

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity"
)

// tokenTTL is how long a token is used before its file is read again. The
// kubelet replaces a token minutes before it expires, and both are good meanwhile.
const tokenTTL = time.Second

// tokenFile is the pod's identity.
type tokenFile struct {
	path string

	mu    sync.Mutex
	token string
	read  time.Time
}

func (f *tokenFile) current() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) >= tokenTTL {
		token, err := os.ReadFile(f.path)
		if err != nil {
			return "", fmt.Errorf("cannot read the pod's identity token: %w", err)
		}
		f.token, f.read = string(bytes.TrimSpace(token)), time.Now()
	}
	return f.token, nil
}

// authorize adds the pod's token to a request, and that of the user for whom it is made.
func (f *tokenFile) authorize(request *http.Request) error {
	token, err := f.current()
	request.Header.Set("Authorization", "Bearer "+token)
	if user := call.UserOf(request.Context()); user.ID != "" {
		request.Header.Set(call.UserTokenHeader, user.Token)
	}
	return err
}

func (f *tokenFile) pod() (identity.Pod, error) {
	token, err := f.current()
	if err != nil {
		return identity.Pod{}, err
	}
	return identity.Describe(token)
}
