// Package local runs a gateway's runners inside its own process, for the command line.
package local

import (
	"context"
	"log/slog"
	"reflect"
	"sync"

	"github.com/toolcrib/toolcrib/internal/call"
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
}

// Runners are started by their first call, and replaced when their Spec changes.
type Runners struct {
	workspace *workspace.Local
	log       *slog.Logger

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
	local, err := workspace.NewLocal(dir)
	r := &Runners{workspace: local, log: log}
	r.closing, r.close = context.WithCancel(context.Background())
	return r, err
}

// Update sets the runners, and the policy under which calls are made. A runner
// that is replaced or removed first finishes its calls.
func (r *Runners) Update(policy string, specs map[string]Spec) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := make(map[string]*instance, len(specs))
	for name, spec := range specs {
		i := r.current[name]
		if i == nil || !reflect.DeepEqual(i.spec.Config, spec.Config) || !reflect.DeepEqual(i.spec.Env, spec.Env) {
			i = &instance{}
		}
		i.spec, next[name] = spec, i
		if i.runner != nil {
			i.runner.SetGrants(spec.Grants)
		}
	}
	for name, old := range r.current {
		if next[name] != old && old.runner != nil {
			r.running.Go(func() {
				old.calls.Wait()
				old.runner.Close()
			})
		}
	}
	r.policy, r.current = policy, next
}

// Dial is a gateway's way to these runners.
func (r *Runners) Dial(name string, _ snapshot.Endpoint) call.Handler {
	return call.HandlerFunc(func(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
		i, policy, err := r.enter(name)
		if err != nil {
			return call.Result{}, err
		}
		defer i.calls.Done()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(r.closing, cancel)()
		c.Caller = call.Caller{Policy: policy}
		return i.runner.Call(ctx, c, events)
	})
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
		started, err := runner.New(i.spec.Config, runner.Options{
			Workspaces: func(workspace.SetupFunc) (workspace.Provider, error) { return r.workspace, nil },
			Env:        append(runner.UserEnvironment(), i.spec.Env...), Logger: r.log.With("runner", name),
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
}
