package runner

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// tool is a granted definition, made ready to run.
type tool struct {
	catalog.Definition
	digest   string
	binder   *catalog.Binder
	prefixes []cachedPrefix
	mirrored []mcpclient.MirroredArgument
}

// lazyTool makes a tool on its first call. Until then it holds only the
// definition's JSON, because most tools of a large catalogue are never called.
type lazyTool func() (*tool, error)

func newLazyTool(d catalog.Definition, digest string) lazyTool {
	// Only a model reads these.
	d.Title, d.Description, d.Summary, d.Keywords, d.Examples = "", "", "", nil, nil
	encoded, _ := json.Marshal(d) // It has just been encoded for its digest.
	return sync.OnceValues(func() (*tool, error) {
		t := &tool{digest: digest}
		err := json.Unmarshal(encoded, &t.Definition)
		if err == nil {
			t.binder, err = t.Binder()
		}
		if err != nil {
			return nil, call.Errorf(call.NotRunnable, "the definition of %q is invalid, and its Tool's status says why", t.Name)
		}
		t.prefixes, t.mirrored = parsePrefixes(t.Run.Cache.Prefixes), mcpclient.MirroredArguments(t.InputSchema)
		return t, nil
	})
}

func (t *tool) isReadOnly() bool { return t.ReadOnly || t.Run.Builtin.Tool().ReadOnly }

type grantKey struct{ policy, tool string }

// grants is one version of what may be called. It never changes.
type grants struct {
	policies map[string]snapshot.Access
	tools    map[grantKey]lazyTool
	byDigest map[string]lazyTool
}

// SetGrants replaces what may be called. Calls that are running finish, and
// calls that are waiting are checked again.
func (r *Runner) SetGrants(granted *snapshot.Grants) {
	var previous map[string]lazyTool
	if current := r.grants.Load(); current != nil {
		previous = current.byDigest
	}
	next := &grants{policies: granted.Policies, tools: map[grantKey]lazyTool{}, byDigest: map[string]lazyTool{}}
	for _, grant := range granted.Tools {
		_, digest, err := grant.Definition.Encode()
		if err != nil || grant.Definition.Run == nil {
			r.log.Warn("a granted tool cannot be run", "tool", grant.Definition.Name, "error", err)
			continue
		}
		t := previous[digest]
		if t == nil {
			t = newLazyTool(grant.Definition, digest)
		}
		next.byDigest[digest] = t
		for _, policy := range grant.Policies {
			next.tools[grantKey{policy, grant.Definition.Name}] = t
		}
	}
	r.grants.Store(next)
	r.metrics.tools.Set(len(next.byDigest))
}

// granted returns the tool if the caller may call it now.
func (r *Runner) granted(caller Caller, name string) (*tool, error) {
	g := r.grants.Load()
	if g == nil {
		return nil, call.Errorf(call.Unavailable, "the runner has not got its grants yet")
	}
	access, known := g.policies[caller.Policy]
	if accounts := access.ServiceAccountNames; len(accounts) > 0 && !r.isLocal() && !slices.Contains(accounts, caller.ServiceAccount) {
		return nil, call.Errorf(call.Forbidden, "the service account %q is not in the serviceAccountNames of the policy %q", caller.ServiceAccount, caller.Policy)
	}
	open := g.tools[grantKey{caller.Policy, name}]
	if open == nil || !known {
		return nil, call.Errorf(call.UnknownTool, "the policy %.63q grants no tool %.64q on this runner", caller.Policy, name)
	}
	t, err := open()
	switch {
	case err != nil:
		return nil, err
	case r.mcp != nil && t.Run.MCPTool == "":
		return nil, call.Errorf(call.NotRunnable, "%q needs a runner without an mcpServer: this one serves only mcp tools", name)
	case r.mcp == nil && t.Run.MCPTool != "":
		return nil, call.Errorf(call.NotRunnable, "%q needs a runner with an mcpServer", name)
	}
	return t, nil
}
