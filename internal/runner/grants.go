package runner

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// withdrawnFor is how long a runner takes itself to be ahead of a gateway that
// still offers a tool. After that, the tool has more likely been added again.
const withdrawnFor = 5 * time.Second

// grants is one version of what may be called.
type grants struct {
	policies map[string]*policyRules
	tools    map[toolKey]grant
	// withdrawn says when each tool that was lately granted stopped being so.
	withdrawn map[toolKey]time.Time
	// replaced is closed once there is a later version.
	replaced chan struct{}
}

type toolKey struct{ policy, name string }

type grant struct {
	digest string
	needs  []string
	// compile does its work at the first call, and only once.
	compile func() (*call.Granted, error)
	policy  *policyRules
}

// SetGrants replaces what may be called. Calls that are running finish, and
// jobs and waiting calls are checked again. Calls to it must not overlap.
func (r *Runner) SetGrants(granted *snapshot.Grants) {
	previous := cmp.Or(r.grants.Load(), &grants{replaced: make(chan struct{})})
	next := &grants{policies: map[string]*policyRules{}, tools: map[toolKey]grant{}, withdrawn: map[toolKey]time.Time{}, replaced: make(chan struct{})}
	for name, access := range granted.Policies {
		next.policies[name] = &policyRules{access, rules.NewSet(access.Rules)}
		if old := previous.policies[name]; old != nil && reflect.DeepEqual(old.Access, access) {
			next.policies[name] = old
		}
	}
	for _, tool := range granted.Tools {
		compile := sync.OnceValues(func() (*call.Granted, error) { return compileGrant(&tool) })
		for _, policy := range tool.Policies {
			key := toolKey{policy, tool.Name}
			if old := previous.tools[key]; old.digest == tool.Digest {
				compile = old.compile
			}
			next.tools[key] = grant{tool.Digest, tool.Needs, compile, next.policies[policy]}
		}
	}
	for key, at := range previous.withdrawn {
		if time.Since(at) < withdrawnFor {
			next.withdrawn[key] = at
		}
	}
	for key := range previous.tools {
		if _, kept := next.tools[key]; !kept {
			next.withdrawn[key] = time.Now()
		}
	}
	r.grants.Store(next)
	close(previous.replaced)
	r.jobs.CheckGrants()
	r.metrics.tools.Set(float64(len(granted.Tools)))
}

func compileGrant(grant *snapshot.Grant) (*call.Granted, error) {
	d, err := grant.Decode()
	if err != nil {
		return nil, tooOld(grant.Name, err.Error())
	}
	binder, err := d.Binder()
	if err != nil || d.Run == nil {
		return nil, call.Errorf(call.NotRunnable, "the definition of %q is invalid, and its Tool's status says why", grant.Name)
	}
	return &call.Granted{Definition: d, Binder: binder}, nil
}

func tooOld(tool, lacks string) error {
	return call.Errorf(call.NotRunnable, "%q needs a newer runner (%s): end the session, or restart the runner's pods", tool, lacks)
}

// checkGrant lets a call through if its caller may now run the very definition that the call names.
func (r *Runner) checkGrant(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	g, err := r.findGrant(c)
	if err != nil {
		return call.Result{}, err
	}
	if i := slices.IndexFunc(g.needs, isUnknown); i >= 0 {
		return call.Result{}, tooOld(c.Tool, "this one does not know "+strconv.Quote(g.needs[i]))
	}
	granted, err := g.compile()
	if err != nil {
		return call.Result{}, err
	}
	if backend := granted.Run.Backend(); r.backends[backend].Handler == nil {
		return call.Result{}, call.Errorf(call.NotRunnable,
			"%q needs the back end %q, which this runner lacks: mcp tools need an mcpServer, http tools an http.baseURL, and others an image and no mcpServer.url", c.Tool, backend)
	}
	c.Digest, c.Granted, c.Limits = g.digest, granted, r.limitsFor(granted.Run)
	return next.Call(ctx, c, events)
}

func isUnknown(need string) bool { return !slices.Contains(catalog.Understood, need) }

func (r *Runner) findGrant(c *call.Invocation) (grant, error) {
	all := r.grants.Load()
	if all == nil {
		return grant{}, call.Errorf(call.Unavailable, "the runner has not got its grants yet")
	}
	caller, key := c.Caller, toolKey{c.Caller.Policy, c.Tool}
	access, known := all.policies[caller.Policy]
	if known {
		if err := access.Admit(caller); err != nil {
			return grant{}, err
		}
	}
	g, granted := all.tools[key]
	if !granted || !known {
		refusal := call.Errorf(call.UnknownTool, "the policy %.63q grants no tool %.64q on this runner", caller.Policy, c.Tool)
		refusal.Stale = time.Since(all.withdrawn[key]) >= withdrawnFor
		return grant{}, refusal
	}
	if c.Digest != "" && c.Digest != g.digest {
		return grant{}, &call.Error{Code: call.Unavailable, Message: fmt.Sprintf("the tool %q has just been edited: call it again", c.Tool), Stale: true}
	}
	return g, nil
}

// isGranted reports whether the caller may call a tool of that name, however it has been edited.
func (r *Runner) isGranted(caller call.Caller, tool string) bool {
	_, err := r.findGrant(&call.Invocation{Caller: caller, Tool: tool})
	return err == nil
}

// limitsFor takes the runner's limits as both the defaults and the ceilings of a tool's.
func (r *Runner) limitsFor(run *catalog.Run) call.Limits {
	l := r.limits.Load()
	timeout, _ := l.TimeoutFor(run)
	return call.Limits{
		Timeout:         atMost(run.Timeout, timeout),
		KillAfterOutput: atMost(run.KillAfterOutput, l.KillAfterOutput),
		KeepOutput:      atMost(run.KeepOutput, l.KeepOutput),
		Memory:          l.Memory,
		Processes:       l.Processes,
	}
}

func atMost[T ~int64](asked, ceiling T) T { return min(cmp.Or(max(asked, 0), ceiling), ceiling) }
