package local

import (
	"context"
	"log/slog"

	"github.com/toolcrib/toolcrib/internal/listing"
)

// List starts a runner in dir for only as long as it takes to list its server.
func List(ctx context.Context, dir, name string, spec Spec) (*listing.Listing, error) {
	runners, err := New(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer runners.Close()
	runners.Update("", map[string]Spec{name: spec})
	i, _, err := runners.enter(name)
	if err != nil {
		return nil, err
	}
	defer i.calls.Done()
	return i.runner.List(ctx)
}
