package runner

import (
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// MetricPrefix starts the name of each of the runner's metrics.
const MetricPrefix = "toolcrib_runner_"

// metrics have no label that a caller or a tool's author chooses.
type metrics struct {
	calls, kills, cacheLookups, setups, serverStarts telemetry.Counter
	duration                                         telemetry.Histogram
	tools                                            telemetry.Gauge
}

func newMetrics(registry *telemetry.Registry, q *queue) *metrics {
	registry.GaugeFunc(MetricPrefix+"calls_running", "Calls and setups that are running.",
		func() int { running, _ := q.depth(); return running })
	registry.GaugeFunc(MetricPrefix+"calls_waiting", "Calls that wait for a turn or for a workspace's setup.",
		func() int { _, waiting := q.depth(); return waiting })
	return &metrics{
		calls:        registry.Counter(MetricPrefix+"calls_total", "Calls that got a result.", "backend", "status"),
		kills:        registry.Counter(MetricPrefix+"kills_total", "Running calls that the runner ended.", "reason"),
		cacheLookups: registry.Counter(MetricPrefix+"cache_lookups_total", "Cacheable calls, by hit or miss.", "result"),
		setups:       registry.Counter(MetricPrefix+"workspace_setups_total", "Runs of the workspace's setup command.", "status"),
		serverStarts: registry.Counter(MetricPrefix+"mcp_connections_total", "Attempts to start, or connect to, the MCP server.", "status"),
		tools:        registry.Gauge(MetricPrefix+"tools", "Tool definitions that are granted."),
		duration:     registry.Histogram(MetricPrefix+"call_duration_seconds", "Time from a call's arrival to its result.", time.Millisecond, "backend"),
	}
}

func (m *metrics) observeCall(t *tool, status call.Status, took time.Duration) {
	m.calls.Inc(string(t.backend()), string(status))
	m.duration.Observe(took, string(t.backend()))
}

func (m *metrics) observeRun(status call.Status) {
	switch status {
	case call.Timeout, call.OutputLimit, call.MemoryLimit, call.ProcessLimit, call.Cancelled:
		m.kills.Inc(string(status))
	}
}
