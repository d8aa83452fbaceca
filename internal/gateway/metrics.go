package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// metrics have only labels from fixed sets: never a tool's or a session's name.
type metrics struct {
	revision, viewTokens, budgetTokens prometheus.Gauge
	tools                              *prometheus.GaugeVec

	loadFailures, refused, cached, truncated                    prometheus.Counter
	calls, rankings, degraded, providerRequests, providerTokens *prometheus.CounterVec
	callSeconds, rankingSeconds, providerSeconds                *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer, callsInFlight *atomic.Int64) *metrics {
	const prefix = "toolcrib_gateway_"
	add := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return add.NewGauge(prometheus.GaugeOpts{Name: prefix + name, Help: help})
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help string, first time.Duration, labels ...string) *prometheus.HistogramVec {
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: telemetry.Buckets(first)}, labels)
	}
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + "calls_in_flight", Help: "Tool calls that have not ended."},
		func() float64 { return float64(callsInFlight.Load()) })
	return &metrics{
		revision:     gauge("revision", "The revision being served, or 0 before the first."),
		viewTokens:   gauge("view_tokens", "What the advertised tools cost."),
		budgetTokens: gauge("budget_tokens", "What the advertised tools may cost."),
		tools:        add.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + "tools", Help: "The policy's tools, by their level in this view."}, []string{"level"}),
		loadFailures: counter("load_failures_total", "Snapshots that could not be loaded in place of the one being served.").WithLabelValues(),
		refused:      counter("refused_requests_total", "Requests refused as coming from a web page or lacking the token.").WithLabelValues(),

		calls:       counter("calls_total", "Tool calls, by status or error code.", "status"),
		callSeconds: histogram("call_duration_seconds", "How long tool calls took.", time.Millisecond),
		cached:      counter("cached_results_total", "Results that came from a runner's cache.").WithLabelValues(),
		truncated:   counter("truncated_results_total", "Results of which something was left out.").WithLabelValues(),

		rankings:       counter("rankings_total", "Discoveries and selections, by outcome.", "operation", "outcome"),
		degraded:       counter("degraded_rankings_total", "Answers made without a service that the policy names.", "operation"),
		rankingSeconds: histogram("ranking_duration_seconds", "How long discoveries and selections took.", 25*time.Microsecond, "operation"),

		providerRequests: counter("provider_requests_total", "Uses of the embedding service and the decision model.", "service", "outcome"),
		providerTokens:   counter("provider_tokens_total", "Tokens that those services reported.", "service", "direction"),
		providerSeconds:  histogram("provider_duration_seconds", "How long those services took.", time.Millisecond, "service"),
	}
}

func (m *metrics) observeView(s *snapshot.Snapshot) {
	m.revision.Set(float64(s.Manifest.Revision))
	m.viewTokens.Set(float64(s.Manifest.Tokens))
	m.budgetTokens.Set(float64(s.Manifest.Budget))
	counts := map[catalog.Level]int{catalog.Full: 0, catalog.Compact: 0, catalog.Stub: 0, catalog.Listed: 0, catalog.Hidden: 0, catalog.Folded: 0}
	for _, placement := range s.Plan.Tools {
		counts[placement.Level]++
	}
	for level, count := range counts {
		m.tools.WithLabelValues(string(level)).Set(float64(count))
	}
}

func (m *metrics) observeCall(status string, reply fitted, took time.Duration) {
	m.calls.WithLabelValues(status).Inc()
	m.callSeconds.WithLabelValues().Observe(took.Seconds())
	if reply.Cached {
		m.cached.Inc()
	}
	if reply.truncated {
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
		ended := call.Outcome(call.OK, err)
		if err != nil && ctx.Err() != nil {
			ended = string(call.Cancelled)
		}
		span.End(ended)
		m.rankings.WithLabelValues(operation, ended).Inc()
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
