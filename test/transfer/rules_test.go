package transfer

import (
	"net/http"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func (f *fixture) restrict(access snapshot.Access) {
	f.grant(snapshot.Grants{Policies: map[string]snapshot.Access{"coding": access}, Tools: f.grants.Tools})
}

func TestRulesHoldForFiles(t *testing.T) {
	inBothPlaces(t, setup{}, func(f *fixture) {
		f.put("private/a", "kept")
		f.restrict(snapshot.Access{Rules: []snapshot.Rule{
			{Name: "private", When: "args.path.startsWith('private/')", Action: snapshot.Deny},
			{Name: "scripts", Tools: []string{"write"}, When: "args.path.endsWith('.sh') && args.content.contains('curl')", Action: snapshot.Deny},
			{Name: "settings", When: "args.path == 'settings'", Action: snapshot.Ask},
		}})
		f.want(http.MethodGet, files+"x/../private/a", "", http.StatusForbidden, `"code":"denied"`)
		f.want(http.MethodPut, files+"private/a", "changed", http.StatusForbidden, "private")
		f.want(http.MethodPut, files+"run.sh", "curl", http.StatusForbidden, "content of an upload")
		f.want(http.MethodPut, files+"settings", "x", http.StatusForbidden, "nobody can be shown an upload")
		f.wantFile("private/a", "kept")
		f.put("notes", "curl")
	})
}

func TestATransferCountsAgainstARateLimit(t *testing.T) {
	f := start(t, setup{})
	f.restrict(snapshot.Access{RateLimits: []snapshot.RateLimit{{Calls: 1, Per: time.Hour}}})
	f.put("a", "x")
	f.want(http.MethodGet, files+"a?session=another", "", http.StatusTooManyRequests, `"code":"rateLimited"`)
}
