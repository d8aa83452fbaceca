package workspace

import (
	"context"

	"github.com/toolcrib/toolcrib/internal/runner/files"
)

// View is a workspace as one session has it.
type View struct {
	*Workspace
	// Reads are the versions of files that the session has seen.
	Reads *files.Reads
}

type contextKey struct{}

// NewContext returns a context that carries a call's workspace to its back end.
func NewContext(ctx context.Context, v *View) context.Context {
	return context.WithValue(ctx, contextKey{}, v)
}

// FromContext returns the call's workspace, or nil if its back end needs none.
func FromContext(ctx context.Context) *View {
	v, _ := ctx.Value(contextKey{}).(*View)
	return v
}
