package gateway

import (
	"context"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// metrics have only labels from fixed sets: never a tool's or a session's name.
type metrics struct {
	revision, viewTokens, budgetTokens telemetry.Gauge
	tools                              telemetry.Gauge
	loadFailures, refused              telemetry.Counter

	calls             telemetry.Counter
	callSeconds       telemetry.Histogram
	callsInFlight     telemetry.Gauge
	cached, truncated telemetry.Counter

	rankings, degraded telemetry.Counter
	rankingSeconds     telemetry.Histogram

	providerRequests, providerTokens telemetry.Counter
	providerSeconds                  telemetry.Histogram
}

func newMetrics(registry *telemetry.Registry) *metrics {
	const prefix = "toolcrib_gateway_"
	return &metrics{
		revision:     registry.Gauge(prefix+"revision", "The revision being served, or 0 before the first."),
		viewTokens:   registry.Gauge(prefix+"view_tokens", "What the advertised tools cost."),
		budgetTokens: registry.Gauge(prefix+"budget_tokens", "What the advertised tools may cost."),
		tools:        registry.Gauge(prefix+"tools", "The policy's tools, by their level in this view.", "level"),
		loadFailures: registry.Counter(prefix+"load_failures_total", "Snapshots that could not be loaded in place of the one being served."),
		refused:      registry.Counter(prefix+"refused_requests_total", "Requests refused as coming from a web page or lacking the token."),

		calls:         registry.Counter(prefix+"calls_total", "Tool calls, by status or error code.", "status"),
		callSeconds:   registry.Histogram(prefix+"call_duration_seconds", "How long tool calls took.", time.Millisecond),
		callsInFlight: registry.Gauge(prefix+"calls_in_flight", "Tool calls that have not ended."),
		cached:        registry.Counter(prefix+"cached_results_total", "Results that came from a runner's cache."),
		truncated:     registry.Counter(prefix+"truncated_results_total", "Results of which something was left out."),

		rankings:       registry.Counter(prefix+"rankings_total", "Discoveries and selections, by outcome.", "operation", "outcome"),
		degraded:       registry.Counter(prefix+"degraded_rankings_total", "Answers made without a service that the policy names.", "operation"),
		rankingSeconds: registry.Histogram(prefix+"ranking_duration_seconds", "How long discoveries and selections took.", 25*time.Microsecond, "operation"),

		providerRequests: registry.Counter(prefix+"provider_requests_total", "Uses of the embedding service and the decision model.", "service", "outcome"),
		providerTokens:   registry.Counter(prefix+"provider_tokens_total", "Tokens that those services reported.", "service", "direction"),
		providerSeconds:  registry.Histogram(prefix+"provider_duration_seconds", "How long those services took.", time.Millisecond, "service"),
	}
}

func (m *metrics) observeView(s *snapshot.Snapshot) {
	m.revision.Set(int(s.Manifest.Revision))
	m.viewTokens.Set(s.Manifest.Tokens)
	m.budgetTokens.Set(s.Manifest.Budget)
	counts := map[catalog.Level]int{catalog.Full: 0, catalog.Compact: 0, catalog.Stub: 0, catalog.Hidden: 0, catalog.Folded: 0}
	for _, placement := range s.Plan.Tools {
		counts[placement.Level]++
	}
	for level, count := range counts {
		m.tools.Set(count, string(level))
	}
}

func (m *metrics) observeCall(status string, reply CallReply, took time.Duration) {
	m.calls.Inc(status)
	m.callSeconds.Observe(took)
	if reply.Cached {
		m.cached.Inc()
	}
	if reply.Truncated {
		m.truncated.Inc()
	}
}

func (m *metrics) observeProvider(o selector.Observation) {
	m.providerRequests.Inc(o.Service, o.Outcome)
	m.providerSeconds.Observe(o.Duration, o.Service)
}

// beginRanking traces and times a discovery or a selection, until done.
func (m *metrics) beginRanking(ctx context.Context, operation string) (_ context.Context, done func(selector.Report, error)) {
	started := time.Now()
	ctx, span := telemetry.Start(ctx, operation)
	return ctx, func(report selector.Report, err error) {
		ended := outcome(err)
		if err != nil && ctx.Err() != nil {
			ended = string(call.Cancelled)
		}
		span.End(ended)
		m.rankings.Inc(operation, ended)
		m.rankingSeconds.Observe(time.Since(started), operation)
		if report.Degraded {
			m.degraded.Inc(operation)
		}
		m.countTokens(selector.Embeddings, "input", report.Usage.Embeddings.InputTokens)
		m.countTokens(selector.DecisionModel, "input", report.Usage.DecisionModel.InputTokens)
		m.countTokens(selector.DecisionModel, "output", report.Usage.DecisionModel.OutputTokens)
	}
}

func (m *metrics) countTokens(service, direction string, tokens int) {
	if tokens > 0 {
		m.providerTokens.Add(tokens, service, direction)
	}
}
