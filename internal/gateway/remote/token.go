package remote

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"
)

// tokenTTL is how long a token is used before its file is read again. The
// kubelet replaces a token minutes before it expires, and both are good meanwhile.
const tokenTTL = time.Second

// tokenFile is the pod's identity.
type tokenFile struct {
	path string

	mu     sync.Mutex
	header string
	read   time.Time
}

// authorize adds the token to a request, if there is a file.
func (f *tokenFile) authorize(header http.Header) error {
	if f.path == "" {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) >= tokenTTL {
		token, err := os.ReadFile(f.path)
		if err != nil {
			return fmt.Errorf("cannot read the pod's identity token: %w", err)
		}
		f.header, f.read = "Bearer "+string(bytes.TrimSpace(token)), time.Now()
	}
	header.Set("Authorization", f.header)
	return nil
}
