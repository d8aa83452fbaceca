package snapshot

import (
	"cmp"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// The limits of a runner that states none.
const (
	DefaultTimeout         = time.Minute
	DefaultKillAfterOutput = 16 << 20
	DefaultKeepOutput      = 64 << 10
	DefaultConcurrency     = 16
	DefaultJobs            = 8
	DefaultJobTimeout      = time.Hour
)

// RunnerConfig is a ToolRunner as the runner's program needs it. Its JSON is part of
// the pod's spec, so a new field must be omitted when unset, or upgrading the
// operator would restart every runner.
type RunnerConfig struct {
	Limits    Limits      `json:"limits,omitzero"`
	Workspace Workspace   `json:"workspace,omitzero"`
	MCPServer *MCPServer  `json:"mcpServer,omitempty"`
	HTTP      *HTTPServer `json:"http,omitempty"`
	Secrets   Secrets     `json:"secrets,omitzero"`
}

// Secrets says which of a runner's variables and files come from Secrets.
type Secrets struct {
	Variables []string `json:"variables,omitempty"`
	// Prefixes are those of envFrom, whose keys only the kubelet knows. An empty one covers every variable.
	Prefixes []string `json:"prefixes,omitempty"`
	// Plain are the variables that env sets to something else, which overrides envFrom.
	Plain []string `json:"plain,omitempty"`
	Dirs  []string `json:"dirs,omitempty"`
}

// Limits bound each call, and how many run at once. Zero means the default.
type Limits struct {
	// Timeout, KillAfterOutput and KeepOutput are both the defaults and the ceilings of a tool's own.
	Timeout         time.Duration `json:"timeout,omitempty"`
	KillAfterOutput int64         `json:"killAfterOutput,omitempty"`
	KeepOutput      int64         `json:"keepOutput,omitempty"`
	Concurrency     int           `json:"concurrency,omitempty"`
	// Memory and Processes bound one command's tree. Their defaults depend on
	// the container, so only the running program knows them.
	Memory    int64 `json:"memory,omitempty"`
	Processes int   `json:"processes,omitempty"`
	// Jobs bounds one session's running jobs, and JobTimeout is Timeout for them.
	Jobs       int           `json:"jobs,omitempty"`
	JobTimeout time.Duration `json:"jobTimeout,omitempty"`
}

// WithDefaults fills in the limits that have a fixed default.
func (l Limits) WithDefaults() Limits {
	l.Timeout = cmp.Or(l.Timeout, DefaultTimeout)
	l.KillAfterOutput = cmp.Or(l.KillAfterOutput, DefaultKillAfterOutput)
	l.KeepOutput = cmp.Or(l.KeepOutput, DefaultKeepOutput)
	l.Concurrency = cmp.Or(l.Concurrency, DefaultConcurrency)
	l.Jobs = cmp.Or(l.Jobs, DefaultJobs)
	l.JobTimeout = cmp.Or(l.JobTimeout, DefaultJobTimeout)
	return l
}

// TimeoutFor returns the default and ceiling of a tool's timeout, and the name of that limit.
func (l Limits) TimeoutFor(run *catalog.Run) (timeout time.Duration, name string) {
	if run.Backend() == catalog.JobBackend {
		return l.JobTimeout, "jobTimeout"
	}
	return l.Timeout, "timeout"
}

// Workspace says where tools work.
type Workspace struct {
	// Shared says that all sessions have one workspace, and one MCP server.
	Shared bool `json:"shared,omitempty"`
	// Claimed says that the directories are on a PersistentVolumeClaim, which
	// outlives this pod and which other replicas may be using.
	Claimed bool `json:"claimed,omitempty"`
	// Setup is a command that prepares each new directory.
	Setup []string `json:"setup,omitempty"`
	// SetupAhead runs it before the first call.
	SetupAhead bool `json:"setupAhead,omitempty"`
}

// MCPServer is the server behind a runner's mcp tools: a Command or a URL.
type MCPServer struct {
	Command []string `json:"command,omitempty"`
	URL     string   `json:"url,omitempty"`
	Headers []Header `json:"headers,omitempty"`
	Auth    Auth     `json:"auth,omitzero"`
}

// Header is sent with each request to a server: Value, followed by the
// content of File if that is set.
type Header struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	File  string `json:"file,omitempty"`
}

// Check says what is wrong with a configuration that was written by hand.
func (c RunnerConfig) Check() error {
	l := c.Limits
	if min(int64(l.Timeout), l.KillAfterOutput, l.KeepOutput, int64(l.Concurrency), l.Memory, int64(l.Processes), int64(l.Jobs), int64(l.JobTimeout)) < 0 {
		return errors.New("a runner's limits cannot be negative")
	}
	if s := c.MCPServer; s != nil && (len(s.Command) == 0) == (s.URL == "") {
		return errors.New("an mcpServer needs a command or a url, and not both")
	}
	return nil
}

// OnlyForwards reports whether the runner passes every call to a URL, and so has no files or processes.
func (c RunnerConfig) OnlyForwards() bool {
	return c.MCPServer != nil && c.MCPServer.URL != "" || c.HTTP != nil && c.HTTP.Alone
}
