package remote

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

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

func (f *tokenFile) authorize(header http.Header) error {
	token, err := f.current()
	header.Set("Authorization", "Bearer "+token)
	return err
}

func (f *tokenFile) pod() (identity.Pod, error) {
	token, err := f.current()
	if err != nil {
		return identity.Pod{}, err
	}
	return identity.Describe(token)
}
