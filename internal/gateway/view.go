package gateway

import (
	"cmp"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// view is a snapshot made ready to serve. What it serves never changes.
type view struct {
	*snapshot.Snapshot
	selector *selector.Selector
	runners  map[string]Runner
	etag     string
	revision string
	// outputValidators maps a tool's index to the *catalog.Validator of its listed output schema, from its first call on.
	outputValidators sync.Map
}

// find returns a tool's index in the catalogue, which is also its index in the plan.
func (v *view) find(name string) (int, bool) {
	return slices.BinarySearchFunc(v.Plan.Tools, name, func(p snapshot.Placement, name string) int { return cmp.Compare(p.Name, name) })
}

func (v *view) entry(name string) *snapshot.Entry {
	if i, ok := v.find(name); ok {
		return &v.Catalogue.Tools[i]
	}
	return nil
}
