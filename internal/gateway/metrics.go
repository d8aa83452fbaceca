package gateway

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// metrics have only labels from fixed sets: never a tool's or a session's name.
type metrics struct {
	revision, viewTokens, budgetTokens prometheus.Gauge
	tools                              *prometheus.GaugeVec
	loadFailures, refused              prometheus.Counter

	calls             *prometheus.CounterVec
	callSeconds       prometheus.Histogram
	callsInFlight     prometheus.Gauge
	cached, truncated prometheus.Counter

	rankings, degraded *prometheus.CounterVec
	rankingSeconds     *prometheus.HistogramVec

	providerRequests, providerTokens *prometheus.CounterVec
	providerSeconds                  *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	const prefix = "toolcrib_gateway_"
	factory := promauto.With(registry)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	seconds := func(name, help string, first float64, labels ...string) *prometheus.HistogramVec {
		buckets := prometheus.ExponentialBuckets(first, 4, 11)
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
	}
	return &metrics{
		revision:     gauge("revision", "The revision being served, or 0 before the first.").WithLabelValues(),
		viewTokens:   gauge("view_tokens", "What the advertised tools cost.").WithLabelValues(),
		budgetTokens: gauge("budget_tokens", "What the advertised tools may cost.").WithLabelValues(),
		tools:        gauge("tools", "The policy's tools, by their level in this view.", "level"),
		loadFailures: counter("load_failures_total", "Snapshots that could not be loaded in place of the one being served.").WithLabelValues(),
		refused:      counter("refused_requests_total", "Requests refused as coming from a web page or lacking the token.").WithLabelValues(),

		calls:         counter("calls_total", "Tool calls, by status or error code.", "status"),
		callSeconds:   seconds("call_duration_seconds", "How long tool calls took.", 0.001).WithLabelValues().(prometheus.Histogram),
		callsInFlight: gauge("calls_in_flight", "Tool calls that have not ended.").WithLabelValues(),
		cached:        counter("cached_results_total", "Results that came from a runner's cache.").WithLabelValues(),
		truncated:     counter("truncated_results_total", "Results of which something was left out.").WithLabelValues(),

		rankings:       counter("rankings_total", "Discoveries and selections, by outcome.", "operation", "outcome"),
		degraded:       counter("degraded_rankings_total", "Answers made without a service that the policy names.", "operation"),
		rankingSeconds: seconds("ranking_duration_seconds", "How long discoveries and selections took.", 0.000025, "operation"),

		providerRequests: counter("provider_requests_total", "Uses of the embedding service and the decision model.", "service", "outcome"),
		providerTokens:   counter("provider_tokens_total", "Tokens that those services reported.", "service", "direction"),
		providerSeconds:  seconds("provider_duration_seconds", "How long those services took.", 0.001, "service"),
	}
}

func (m *metrics) observeView(s *snapshot.Snapshot) {
	m.revision.Set(float64(s.Manifest.Revision))
	m.viewTokens.Set(float64(s.Manifest.Tokens))
	m.budgetTokens.Set(float64(s.Manifest.Budget))
	counts := map[catalog.Level]int{catalog.Full: 0, catalog.Compact: 0, catalog.Stub: 0, catalog.Hidden: 0, catalog.Folded: 0}
	for _, placement := range s.Plan.Tools {
		counts[placement.Level]++
	}
	for level, count := range counts {
		m.tools.WithLabelValues(string(level)).Set(float64(count))
	}
}

func (m *metrics) observeCall(status string, reply CallReply, took time.Duration) {
	m.calls.WithLabelValues(status).Inc()
	m.callSeconds.Observe(took.Seconds())
	if reply.Cached {
		m.cached.Inc()
	}
	if reply.Truncated {
		m.truncated.Inc()
	}
}

func (m *metrics) observeProvider(o selector.Observation) {
	m.providerRequests.WithLabelValues(o.Service, o.Outcome).Inc()
	m.providerSeconds.WithLabelValues(o.Service).Observe(o.Duration.Seconds())
}

// beginRanking traces and times a discovery or a selection, until done.
func (m *metrics) beginRanking(ctx context.Context, operation string) (_ context.Context, done func(selector.Report, error)) {
	started := time.Now()
	ctx, span := telemetry.Start(ctx, operation)
	return ctx, func(report selector.Report, err error) {
		span.End(outcome(err))
		m.rankings.WithLabelValues(operation, outcome(err)).Inc()
		m.rankingSeconds.WithLabelValues(operation).Observe(time.Since(started).Seconds())
		if report.Degraded {
			m.degraded.WithLabelValues(operation).Inc()
		}
		m.countTokens(selector.Embeddings, "input", report.Usage.Embeddings.InputTokens)
		m.countTokens(selector.DecisionModel, "input", report.Usage.DecisionModel.InputTokens)
		m.countTokens(selector.DecisionModel, "output", report.Usage.DecisionModel.OutputTokens)
	}
}

func (m *metrics) countTokens(service, direction string, tokens int) {
	if tokens > 0 {
		m.providerTokens.WithLabelValues(service, direction).Add(float64(tokens))
	}
}
