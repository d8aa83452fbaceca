package gateway

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
	"github.com/toolcrib/toolcrib/internal/identity"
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
	mcp      *mcp.Server
	// users is set only in the pod's own view.
	users *identity.UserVerifier
	// model is empty in the pod's own view, which alone has others, by their models' names.
	model  string
	others map[string]*view
	// outputValidators maps a tool's index to the *catalog.Validator of its listed output schema, from its first call on.
	outputValidators sync.Map
}

func newView(s *snapshot.Snapshot, ranker *selector.Selector, runners map[string]Runner) *view {
	return &view{
		Snapshot: s, selector: ranker, runners: runners,
		etag: strconv.Quote(catalog.Digest(s.Tools)), revision: strconv.FormatInt(s.Manifest.Revision, 10),
	}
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
