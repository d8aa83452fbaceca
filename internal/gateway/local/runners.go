// Package local runs a gateway's runners inside its own process, for the command line.
package local

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Spec is a runner as it should be.
type Spec struct {
	Config snapshot.RunnerConfig
	// Env, as NAME=value, is added to what its commands inherit.
	Env    []string
	Grants *snapshot.Grants
	// MaxSessions and IdleTimeout bound the named sessions' state.
	MaxSessions int
	IdleTimeout time.Duration
}

// startsLike reports whether a runner that was started for s can serve other.
func (s Spec) startsLike(other Spec) bool {
	s.Grants, s.Config.Limits = other.Grants, other.Config.Limits
	return reflect.DeepEqual(s, other)
}

// Runners are started by their first call, and replaced when their Spec changes.
type Runners struct {
	workspace *workspace.Manager
	// dir holds the commands' TMPDIR, and the runners' state.
	dir       string
	log       *slog.Logger
	authority authority
	audit     io.Writer

	mu      sync.Mutex
	policy  string
	current map[string]*instance
	// closing ends with Close, and running counts the instances that have yet to close.
	closing context.Context
	close   context.CancelFunc
	running sync.WaitGroup
}

type instance struct {
	spec Spec
	// runner is nil until the first call.
	runner *runner.Runner
	calls  sync.WaitGroup
}

// New returns runners that all work in the directory dir.
func New(dir string, log *slog.Logger) (*Runners, error) {
	own, err := os.MkdirTemp("", "toolcrib-")
	if err != nil {
		return nil, err
	}
	layout, err := workspace.Local(dir, filepath.Join(own, "tmp"))
	if err != nil {
		return nil, errors.Join(err, os.Remove(own))
	}
	r := &Runners{workspace: workspace.New(layout), dir: own, log: log, authority: authority{counts: rules.Counts{}}}
	r.closing, r.close = context.WithCancel(context.Background())
	return r, nil
}

// Attend gives the runners a terminal at which to ask for approvals, and an audit log. Either may be nil. Call it before Update.
func (r *Runners) Attend(terminal call.AskFunc, audit io.Writer) {
	r.authority.terminal, r.audit = terminal, audit
}

// Update sets the runners, and the policy under which calls are made. A runner
// that is replaced or removed first finishes the calls that are running.
func (r *Runners) Update(policy string, specs map[string]Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := make(map[string]*instance, len(specs))
	for name, spec := range specs {
		i := r.current[name]
		if i == nil || !i.spec.startsLike(spec) {
			i = &instance{}
		}
		i.spec, next[name] = spec, i
		if i.runner != nil {
			i.runner.SetGrants(spec.Grants)
			i.runner.SetLimits(spec.Config.Limits)
		}
	}
	for name, old := range r.current {
		if next[name] != old && old.runner != nil {
			r.running.Go(func() {
				// This ends any wait for a job, which could otherwise keep the old runner's jobs going for an hour.
				old.runner.Drain()
				old.calls.Wait()
				old.runner.Close()
			})
		}
	}
	r.policy, r.current = policy, next
}

// SetAccess replaces the policy's rules, and leaves its tools as they are.
func (r *Runners) SetAccess(access snapshot.Access) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range r.current {
		i.spec.Grants = &snapshot.Grants{Policies: map[string]snapshot.Access{r.policy: access}, Tools: i.spec.Grants.Tools}
		if i.runner != nil {
			i.runner.SetGrants(i.spec.Grants)
		}
	}
}

// Dial is a gateway's way to these runners.
func (r *Runners) Dial(name string, e snapshot.Endpoint) gateway.Runner {
	return client{r, name, e.PerPod}
}

type client struct {
	*Runners
	name   string
	perPod bool
}

func (c client) Call(ctx context.Context, invocation *call.Invocation, events call.Events) (call.Result, error) {
	i, policy, err := c.enter(c.name)
	if err != nil {
		return call.Result{}, err
	}
	defer i.calls.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closing, cancel)()
	invocation.Caller = call.Caller{Policy: policy}
	if !c.perPod {
		invocation.Caller.Session, invocation.Caller.SessionName = invocation.Session, invocation.Session
	}
	return i.runner.Call(rules.WithAuthority(ctx, &c.authority), invocation, events)
}

func (c client) EndSession(_ context.Context, name string) error {
	c.mu.Lock()
	var started *runner.Runner
	if i := c.current[c.name]; i != nil {
		started = i.runner
	}
	c.mu.Unlock()
	if started != nil {
		started.ResetSession(name)
	}
	return nil
}

// enter returns a started runner that stays open until its calls are Done.
func (r *Runners) enter(name string) (_ *instance, policy string, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := r.current[name]
	if i == nil || r.closing.Err() != nil {
		return nil, "", call.Errorf(call.Unavailable, "runner %q has stopped", name)
	}
	if i.runner == nil {
		state := filepath.Join(r.dir, "runner-"+name)
		_ = os.MkdirAll(state, 0o700) // Without it, a session is not told that its MCP server was replaced.
		started, err := runner.New(i.spec.Config, runner.Options{
			Workspace: r.workspace, Env: append(runner.UserEnvironment(), i.spec.Env...), StateDir: state,
			MaxSessions: i.spec.MaxSessions + 1, IdleTimeout: i.spec.IdleTimeout, Logger: r.log.With("runner", name),
			Audit: r.audit, Name: name,
		})
		if err != nil {
			return nil, "", call.Errorf(call.NotRunnable, "cannot start runner %q: %v", name, err)
		}
		started.SetGrants(i.spec.Grants)
		i.runner = started
	}
	i.calls.Add(1)
	return i, r.policy, nil
}

// Close cancels every call, and returns when none of their processes is left.
func (r *Runners) Close() {
	r.close()
	r.Update("", nil)
	r.running.Wait()
	r.workspace.Close()
	_ = os.RemoveAll(r.dir)
}
