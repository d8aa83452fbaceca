package remote

import (
	"bytes"
	"errors"
	"sync"
)

var errWithheld = errors.New("the request was withheld")

// guardedBody is a request's body that knows whether any of it may have left.
type guardedBody struct {
	data *bytes.Reader
	// fate is settled by whichever of Read and withhold comes first.
	fate     sync.Once
	withheld bool
}

func (b *guardedBody) Read(p []byte) (int, error) {
	if b.fate.Do(func() {}); b.withheld {
		return 0, errWithheld
	}
	return b.data.Read(p)
}

// withhold reports whether none of the body has been read, and then none ever will be.
func (b *guardedBody) withhold() bool {
	b.fate.Do(func() { b.withheld = true })
	return b.withheld
}
