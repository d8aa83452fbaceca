package runner

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// MetricPrefix starts the name of each of the runner's metrics.
const MetricPrefix = "toolcrib_runner_"

// metrics have no label that a caller or a tool's author chooses.
type metrics struct {
	calls, kills, cacheLookups, setups, mcpConnections *prometheus.CounterVec
	duration                                           *prometheus.HistogramVec
	tools                                              prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, r *Runner) *metrics {
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: MetricPrefix + name, Help: help}, labels)
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: MetricPrefix + "calls_running", Help: "Calls that are running."},
		func() float64 { return float64(r.queue.runningCount()) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: MetricPrefix + "calls_waiting", Help: "Calls that wait for a turn, a job or a workspace's setup."},
		func() float64 { return float64(max(r.admission.count()-r.queue.runningCount(), 0)) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: MetricPrefix + "jobs_running", Help: "Jobs that are running."},
		func() float64 { return float64(r.jobs.Running()) })
	return &metrics{
		calls:          counter("calls_total", "Calls that got a result.", "backend", "status"),
		kills:          counter("kills_total", "Running calls that the runner ended.", "reason"),
		cacheLookups:   counter("cache_lookups_total", "Cacheable calls, by hit or miss.", "result"),
		setups:         counter("workspace_setups_total", "Runs of the workspace's setup command.", "status"),
		mcpConnections: counter("mcp_connections_total", "Attempts to start, or connect to, the MCP server.", "status"),
		tools:          add.NewGauge(prometheus.GaugeOpts{Name: MetricPrefix + "tools", Help: "Tool definitions that are granted."}),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: MetricPrefix + "call_duration_seconds", Help: "Time from a call's arrival to its result.", Buckets: telemetry.Buckets(time.Millisecond),
		}, []string{"backend"}),
	}
}

func (m *metrics) observe(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	arrived := time.Now()
	result, err := next.Call(ctx, c, events)
	if err == nil {
		backend := string(c.Granted.Run.Backend())
		m.calls.WithLabelValues(backend, string(result.Status)).Inc()
		m.duration.WithLabelValues(backend).Observe(time.Since(arrived).Seconds())
	}
	return result, err
}

func (m *metrics) observeRun(status call.Status) {
	switch status {
	case call.Timeout, call.OutputLimit, call.MemoryLimit, call.ProcessLimit, call.Cancelled:
		m.kills.WithLabelValues(string(status)).Inc()
	}
}
