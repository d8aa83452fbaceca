// Package runner runs tools for callers. A call goes through the steps that
// chain lists, and then to the back end that its tool names.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/runner/backend/command"
	"github.com/toolcrib/toolcrib/internal/runner/backend/file"
	"github.com/toolcrib/toolcrib/internal/runner/backend/httpapi"
	"github.com/toolcrib/toolcrib/internal/runner/backend/job"
	"github.com/toolcrib/toolcrib/internal/runner/backend/mcp"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Options are what a runner in a pod and one on a user's machine differ in.
type Options struct {
	Workspace *workspace.Manager
	// Env is what commands start from: PodEnvironment or UserEnvironment, and any more.
	Env []string
	// StateDir is a directory of the runner's own, which outlasts a restart of its program.
	StateDir string
	// MaxSessions bounds the sessions that have state here. One more takes the place of the least recently used.
	MaxSessions int
	// IdleTimeout, unless it is zero, drops a named session's state. In a cluster, the operator ends sessions.
	IdleTimeout time.Duration
	// Audit, unless it is nil, gets a line for each call, which has the runner's Name.
	Audit io.Writer
	Name  string
	// Logger and Metrics may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Runner runs the tools that it is granted. It is safe for concurrent use.
type Runner struct {
	call.Handler
	config    snapshot.RunnerConfig
	env       []string
	log       *slog.Logger
	metrics   *metrics
	audit     *audit
	grants    atomic.Pointer[grants]
	limits    atomic.Pointer[snapshot.Limits]
	sessions  *sessions
	admission *admission
	queue     *queue
	cache     *cache
	results   *results.Store
	links     call.Links
	questions questions
	workspace *workspace.Manager
	pool      *process.Pool
	backends  map[catalog.Backend]backend
	mcp       *mcp.Backend
	jobs      *job.Backend
	api       *httpapi.Lister
	// listed is set once the server has been listed in a workspace that was made only for that.
	listed *listing.Listing
	// serverWrites tracks the calls that may change the state of a server at a URL.
	serverWrites workspace.Writes
	// open ends the runner's background work when it is closed.
	open   context.Context
	cancel context.CancelFunc
}

// backend ends the chain.
type backend struct {
	call.Handler
	// inWorkspace says that its calls work in the caller's workspace.
	inWorkspace bool
}

// New returns a Runner that refuses every call until it has grants.
func New(config snapshot.RunnerConfig, o Options) (r *Runner, err error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	shared := config.Workspace.Shared || config.OnlyForwards()
	r = &Runner{
		config: config, env: o.Env, log: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), workspace: o.Workspace,
		cache: newCache(), admission: newAdmission(shared), queue: newQueue(shared),
	}
	r.links, r.questions.open = call.NewLinks(), map[string]*question{}
	r.audit = &audit{runner: o.Name, out: o.Audit, running: map[*entry]struct{}{}}
	r.SetLimits(config.Limits)
	r.metrics = newMetrics(o.Metrics, r)
	if r.results, err = results.NewStore(o.StateDir, results.DefaultLimits); err != nil {
		return nil, fmt.Errorf("prepare to keep results: %w", err)
	}
	if r.pool, err = process.NewPool(); err != nil {
		return nil, fmt.Errorf("prepare to run commands: %w", err)
	}
	if r.backends, err = r.newBackends(); err != nil {
		r.pool.Close()
		r.results.Close()
		return nil, err
	}
	r.sessions = &sessions{
		markers: o.StateDir, max: o.MaxSessions, idleTimeout: o.IdleTimeout, hasServer: r.mcp != nil,
		jobs: r.jobs, release: r.releaseSession, byID: map[string]*sessionState{},
	}
	r.sessions.ended, _ = simplelru.NewLRU[string, struct{}](maxEndedSessions, nil) // Only a size below 1 fails.
	r.open, r.cancel = context.WithCancel(context.Background())
	go r.sessions.dropIdle(r.open)
	r.Handler = r.chain()
	return r, nil
}

const maxEndedSessions = 10_000

// SetLimits replaces the runner's limits, for the calls that have not started.
func (r *Runner) SetLimits(limits snapshot.Limits) {
	limits = limits.WithDefaults()
	r.limits.Store(&limits)
	r.admission.setConcurrency(limits.Concurrency)
	r.queue.setConcurrency(limits.Concurrency)
}

// chain lists the steps of a call, in order. The grant and the rules are checked
// again after each step that can wait, since they may have changed meanwhile.
func (r *Runner) chain() call.Handler {
	return call.Chain(call.HandlerFunc(r.run),
		r.allowQuestions,
		r.audit.track,
		r.answerQuery(),
		r.readLink(),
		r.metrics.observe,
		r.checkGrant,
		r.checkTransfer,
		r.admission.admit,
		r.keepUnfit,
		r.rememberLinks,
		r.sessions.enter,
		refuseRedacted,
		bindArguments,
		r.openWorkspace,
		r.checkGrant,
		r.enforceRules,
		r.recheckRules,
		unlessTransfer(r.useCache),
		unlessTransfer(r.queue.takeTurn), // A slow client must not hold up the model's calls.
		r.checkGrant,
		r.recheckRules,
		r.keepOverflow,
		r.applyFilter,
		r.trackWrites,
	)
}

func (r *Runner) newBackends() (backends map[catalog.Backend]backend, err error) {
	backends = map[catalog.Backend]backend{}
	if server := r.config.HTTP; server != nil {
		api, err := httpapi.New(*server)
		if err != nil {
			return nil, fmt.Errorf("http: %w", err)
		}
		backends[catalog.HTTPBackend], r.api = backend{api, false}, &httpapi.Lister{Backend: api}
	}
	if server := r.config.MCPServer; server != nil {
		r.mcp, err = mcp.New(*server, mcp.Options{
			Shared: r.config.Workspace.Shared, Pool: r.pool, Env: r.env, Workspace: r.awaitWorkspace, Dir: r.workspace.ServerDir,
			Limits: func() call.Limits { return r.limitsFor(&catalog.Run{}) }, Logger: r.log, Connections: r.metrics.mcpConnections,
			Secrets: r.secrets,
		})
		if err != nil {
			return nil, fmt.Errorf("mcpServer: %w", err)
		}
		backends[catalog.MCPBackend] = backend{r.mcp, !r.config.OnlyForwards()}
	}
	processes := command.New(r.pool, r.env)
	r.jobs = job.New(job.Options{
		Commands: processes, Results: r.results, Granted: r.isGranted, Stopping: r.queue.stopping, Track: r.audit.trackJob,
		Session: func(ctx context.Context) *job.Session { return &ctx.Value(sessionKey{}).(*sessionState).jobs },
		MaxJobs: func() int { return r.limits.Load().Jobs },
	})
	if !r.config.OnlyForwards() {
		commands := backend{processes, true}
		backends[catalog.JobBackend] = backend{r.jobs, true}
		backends[catalog.CommandBackend], backends[catalog.ScriptBackend], backends[catalog.ShellBackend] = commands, commands, commands
		backends[catalog.FileBackend] = backend{call.HandlerFunc(file.Call), true}
	}
	return backends, nil
}

func (r *Runner) run(ctx context.Context, c *call.Invocation, events call.Events) (call.Result, error) {
	result, err := r.backends[c.Granted.Run.Backend()].Call(ctx, c, events)
	r.metrics.observeRun(result.Status)
	return result, err
}

func (r *Runner) releaseSession(id string) {
	r.results.EndSession(id)
	if r.mcp != nil {
		r.mcp.EndSession(id)
	}
}

// WarmUp does in the background what a first call would wait for. It leaves a
// session's setup for that call, when it will be current, unless SetupAhead says otherwise.
func (r *Runner) WarmUp() {
	w := r.config.Workspace
	switch waits := len(w.Setup) > 0 && !w.SetupAhead; {
	case r.mcp != nil && (!waits || w.Shared):
		r.mcp.WarmUp()
	case r.mcp == nil && !waits:
		go func() { _, _ = r.awaitWorkspace(r.open) }() // The first call tries again, and reports a failure.
	}
}

// Busy reports whether any call is running or waiting.
func (r *Runner) Busy() bool { return r.admission.count() > 0 }

// Drain lets the calls that are running finish, and hands back as unavailable
// those that would have to wait, so that another replica can take them.
func (r *Runner) Drain() { r.queue.stop() }

// Close ends every command, job and MCP server, and returns when nothing is left of them.
func (r *Runner) Close() {
	r.Drain()
	r.cancel()
	if r.mcp != nil {
		r.mcp.Close()
	}
	r.pool.Close()
	r.jobs.Wait()
	r.results.Close()
}
