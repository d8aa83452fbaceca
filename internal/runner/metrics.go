package runner

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolcrib/toolcrib/internal/call"
)

// MetricPrefix starts the name of each of the runner's metrics.
const MetricPrefix = "toolcrib_runner_"

// metrics have no label that a caller or a tool's author chooses.
type metrics struct {
	calls, kills, cacheLookups, setups, serverStarts *prometheus.CounterVec
	duration                                         *prometheus.HistogramVec
	tools                                            prometheus.Gauge
}

func newMetrics(registry prometheus.Registerer, q *queue) *metrics {
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: MetricPrefix + name, Help: help}, labels)
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: MetricPrefix + "calls_running", Help: "Calls and setups that are running."},
		func() float64 { running, _ := q.depth(); return float64(running) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: MetricPrefix + "calls_waiting", Help: "Calls that wait for a turn or for a workspace's setup."},
		func() float64 { _, waiting := q.depth(); return float64(waiting) })
	return &metrics{
		calls:        counter("calls_total", "Calls that got a result.", "backend", "status"),
		kills:        counter("kills_total", "Running calls that the runner ended.", "reason"),
		cacheLookups: counter("cache_lookups_total", "Cacheable calls, by hit or miss.", "result"),
		setups:       counter("workspace_setups_total", "Runs of the workspace's setup command.", "status"),
		serverStarts: counter("mcp_connections_total", "Attempts to start, or connect to, the MCP server.", "status"),
		tools:        factory.NewGauge(prometheus.GaugeOpts{Name: MetricPrefix + "tools", Help: "Tool definitions that are granted."}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: MetricPrefix + "call_duration_seconds", Help: "Time from a call's arrival to its result.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 11),
		}, []string{"backend"}),
	}
}

func (m *metrics) observeCall(t *tool, status call.Status, took time.Duration) {
	m.calls.WithLabelValues(string(t.backend()), string(status)).Inc()
	m.duration.WithLabelValues(string(t.backend())).Observe(took.Seconds())
}

func (m *metrics) observeRun(status call.Status) {
	switch status {
	case call.Timeout, call.OutputLimit, call.MemoryLimit, call.ProcessLimit, call.Cancelled:
		m.kills.WithLabelValues(string(status)).Inc()
	}
}
