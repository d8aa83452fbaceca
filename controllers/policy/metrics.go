package policy

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// The namespace's label is not "namespace", which Prometheus gives to the operator's own pod.
var (
	policyLabels = []string{"policy_namespace", "policy"}
	viewLabels   = []string{"policy_namespace", "policy", "view"}

	policyReady    = gauge("policy_ready", "1 if the policy's latest spec is in force.", policyLabels)
	policyTools    = gauge("policy_tools", "Tools that the policy grants.", policyLabels)
	policyBehind   = gauge("policy_revisions_behind", "How far the served revision is behind the latest, as under a pin.", policyLabels)
	missingVectors = gauge("policy_missing_vectors", "Tools that wait for an embedding.", policyLabels)

	viewBudget  = gauge("view_budget_tokens", "The most tokens that a view may cost.", viewLabels)
	viewTokens  = gauge("view_tokens", "What a view costs.", viewLabels)
	viewDemoted = gauge("view_demoted_tools", "Tools that the budget took below their tier's level.", viewLabels)
	viewHidden  = gauge("view_hidden_tools", "Tools that can be reached only through discovery.", viewLabels)

	revisionsMade     = counter("revisions_total", "Revisions stored.")
	embeddedTools     = counter("embedded_tools_total", "Tool texts that a provider embedded.")
	embeddingFailures = counter("embedding_failures_total", "Attempts to embed a catalogue that failed.")

	revisionLag = promauto.With(metrics.Registry).NewHistogram(prometheus.HistogramOpts{
		Name:    metricPrefix + "revision_lag_seconds",
		Help:    "Time from seeing an edit to having published it.",
		Buckets: prometheus.ExponentialBuckets(0.125, 2, 11),
	})
)

const metricPrefix = "toolcrib_operator_"

func gauge(name, help string, labels []string) *prometheus.GaugeVec {
	return promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}, labels)
}

func counter(name, help string) prometheus.Counter {
	return promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{Name: metricPrefix + name, Help: help})
}

// setGauges sets a policy's gauges from its status, and deletes those of the views that it has lost since before.
func setGauges(before, policy *v1alpha1.ToolTierPolicy) {
	s := policy.Status
	ready := 0.0
	if meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady) {
		ready = 1
	}
	policyReady.WithLabelValues(policy.Namespace, policy.Name).Set(ready)
	policyTools.WithLabelValues(policy.Namespace, policy.Name).Set(float64(s.Tools))
	policyBehind.WithLabelValues(policy.Namespace, policy.Name).Set(float64(s.LatestRevision - s.Revision))

	labelsOf := func(view v1alpha1.ViewStatus) []string {
		return []string{policy.Namespace, policy.Name, strings.TrimPrefix(view.ConfigMap, v1alpha1.ViewConfigMapName(policy.Name, ""))}
	}
	for _, view := range before.Status.Views {
		if _, kept := findView(s.Views, view.ConfigMap); !kept {
			for _, g := range []*prometheus.GaugeVec{viewBudget, viewTokens, viewDemoted, viewHidden} {
				g.DeleteLabelValues(labelsOf(view)...)
			}
		}
	}
	for _, view := range s.Views {
		labels := labelsOf(view)
		viewBudget.WithLabelValues(labels...).Set(float64(view.Budget))
		viewTokens.WithLabelValues(labels...).Set(float64(view.Tokens))
		viewDemoted.WithLabelValues(labels...).Set(float64(view.Demoted))
		viewHidden.WithLabelValues(labels...).Set(float64(view.Hidden))
	}
}

func forgetMetrics(policy client.ObjectKey) {
	for _, g := range []*prometheus.GaugeVec{policyReady, policyTools, policyBehind, missingVectors, viewBudget, viewTokens, viewDemoted, viewHidden} {
		g.DeletePartialMatch(prometheus.Labels{policyLabels[0]: policy.Namespace, policyLabels[1]: policy.Name})
	}
}
