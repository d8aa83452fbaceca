// Package runner runs tools for callers. A call goes through the steps that
// chain lists, and then to the back end that its tool names.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/backend/command"
	"github.com/toolcrib/toolcrib/internal/runner/backend/file"
	"github.com/toolcrib/toolcrib/internal/runner/backend/mcp"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Options are what a runner in a pod and one on a user's machine differ in.
type Options struct {
	// Workspaces is given the function that runs the setup command in a new workspace.
	Workspaces func(runSetup workspace.SetupFunc) (workspace.Provider, error)
	// Env is what commands start from: PodEnvironment or UserEnvironment, and any more.
	Env []string
	// Logger and Metrics may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Runner runs the tools that it is granted. It is safe for concurrent use.
type Runner struct {
	call.Handler
	config     snapshot.RunnerConfig
	env        []string
	log        *slog.Logger
	metrics    *metrics
	grants     atomic.Pointer[grants]
	admission  *admission
	queue      *queue
	cache      *cache
	workspaces workspace.Provider
	pool       *process.Pool
	backends   map[catalog.Backend]backend
	mcp        *mcp.Backend
	// serverWrites tracks the calls that may change the state of the MCP server.
	serverWrites workspace.Writes
	closeOnce    sync.Once
}

// backend ends the chain.
type backend struct {
	call.Handler
	// inWorkspace says that its calls work in the caller's workspace.
	inWorkspace bool
}

// New returns a Runner that refuses every call until it has grants.
func New(config snapshot.RunnerConfig, o Options) (r *Runner, err error) {
	config.Limits = config.Limits.WithDefaults()
	if err := config.Check(); err != nil {
		return nil, err
	}
	r = &Runner{
		config: config, env: o.Env, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), cache: newCache(),
		admission: newAdmission(config.Limits.Concurrency), queue: newQueue(config.Limits.Concurrency),
	}
	r.metrics = newMetrics(o.Metrics, r)
	if r.workspaces, err = o.Workspaces(r.runSetup); err != nil {
		return nil, err
	}
	if r.pool, err = process.NewPool(); err != nil {
		return nil, fmt.Errorf("prepare to run commands: %w", err)
	}
	r.backends, r.Handler = r.newBackends(), r.chain()
	return r, nil
}

// chain lists the steps of a call, in order. The grant is checked again after
// each step that can wait, since it may have been withdrawn meanwhile.
func (r *Runner) chain() call.Handler {
	return call.Chain(call.HandlerFunc(r.run),
		r.metrics.observe,
		r.checkGrant,
		r.admission.admit,
		bindArguments,
		r.openWorkspace,
		r.checkGrant,
		r.useCache,
		r.queue.takeTurn,
		r.checkGrant,
		r.trackWrites,
	)
}

func (r *Runner) newBackends() map[catalog.Backend]backend {
	if server := r.config.MCPServer; server != nil {
		r.mcp = mcp.New(*server, mcp.Options{
			Pool: r.pool, Env: r.env, Workspace: r.workspaces.OpenForServer, Limits: r.limitsFor(&catalog.Run{}),
			Logger: r.log, Connections: r.metrics.mcpConnections,
		})
		return map[catalog.Backend]backend{catalog.MCPBackend: {Handler: r.mcp}}
	}
	commands := backend{command.New(r.pool, r.env), true}
	return map[catalog.Backend]backend{
		catalog.CommandBackend: commands,
		catalog.ScriptBackend:  commands,
		catalog.ShellBackend:   commands,
		catalog.FileBackend:    {call.HandlerFunc(file.Call), true},
	}
}

func (r *Runner) run(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	result, err := r.backends[c.Granted.Run.Backend()].Call(ctx, c, events)
	r.metrics.observeRun(result.Status)
	return result, err
}

// WarmUp starts the MCP server, if there is one. That can take a minute, which the first call should not pay for.
func (r *Runner) WarmUp() {
	if r.mcp != nil {
		r.mcp.Connect()
	}
}

// Busy reports whether any call is running or waiting.
func (r *Runner) Busy() bool { return r.admission.count() > 0 }

// Drain lets the calls that are running finish, and hands back as unavailable
// those that would have to wait, so that another replica can take them.
func (r *Runner) Drain() { r.queue.stop() }

// Close ends every command and MCP server, and returns when nothing is left of them.
func (r *Runner) Close() {
	r.closeOnce.Do(func() {
		r.Drain()
		if r.mcp != nil {
			r.mcp.Close()
		}
		r.pool.Close()
	})
}
