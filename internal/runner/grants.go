package runner

import (
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/mcpclient"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// tool is a granted definition, and what is worked out from it on its first call.
type tool struct {
	catalog.Definition
	digest string

	once     sync.Once
	binder   *catalog.Binder
	prefixes []cachedPrefix
	mirrored []mcpclient.MirroredArgument
	err      error
}

func (t *tool) compile() error {
	t.once.Do(func() {
		t.prefixes = parsePrefixes(t.Run.Cache.Prefixes)
		t.mirrored = mcpclient.MirroredArguments(t.InputSchema)
		if t.binder, t.err = t.Binder(); t.err != nil {
			t.err = call.Errorf(call.NotRunnable, "the definition of %q is invalid, and its Tool's status says why", t.Name)
		}
	})
	return t.err
}

func (t *tool) isReadOnly() bool { return t.ReadOnly || t.Run.Builtin.Tool().ReadOnly }

type grantKey struct{ policy, tool string }

// grants is one version of what may be called. It never changes.
type grants struct {
	policies map[string]snapshot.Access
	tools    map[grantKey]*tool
	byDigest map[string]*tool
}

// SetGrants replaces what may be called. Calls that are running finish, and
// calls that are waiting are checked again.
func (r *Runner) SetGrants(granted *snapshot.Grants) {
	var previous map[string]*tool
	if current := r.grants.Load(); current != nil {
		previous = current.byDigest
	}
	next := &grants{policies: granted.Policies, tools: map[grantKey]*tool{}, byDigest: map[string]*tool{}}
	for _, grant := range granted.Tools {
		_, digest, err := grant.Definition.Encode()
		if err != nil || grant.Definition.Run == nil {
			r.log.Warn("a granted tool cannot be run", "tool", grant.Definition.Name, "error", err)
			continue
		}
		t := previous[digest]
		if t == nil {
			t = &tool{Definition: grant.Definition, digest: digest}
		}
		next.byDigest[digest] = t
		for _, policy := range grant.Policies {
			next.tools[grantKey{policy, t.Name}] = t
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
	t := g.tools[grantKey{caller.Policy, name}]
	switch {
	case t == nil || !known:
		return nil, call.Errorf(call.UnknownTool, "the policy %.63q grants no tool %.64q on this runner", caller.Policy, name)
	case r.mcp != nil && t.Run.MCPTool == "":
		return nil, call.Errorf(call.NotRunnable, "%q needs a runner without an mcpServer: this one serves only mcp tools", name)
	case r.mcp == nil && t.Run.MCPTool != "":
		return nil, call.Errorf(call.NotRunnable, "%q needs a runner with an mcpServer", name)
	}
	return t, nil
}
