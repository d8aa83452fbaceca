package charts_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/runner/server"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// exported maps each metric that the three programs register to its labels.
func exported(t *testing.T) map[string][]string {
	registry := prometheus.NewRegistry()
	gateway.New(gateway.Options{Metrics: registry})
	options := runnertest.Options(t)
	options.Metrics = registry
	r, runnerErr := runner.New(snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: "http://127.0.0.1:1"}},
		options)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(runnerErr, err); err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	ended, end := context.WithCancel(t.Context())
	end()
	if err := server.Serve(ended, listener, r, server.Options{Mount: t.TempDir(), Key: sessiontest.NewKey(), Metrics: registry, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		t.Fatal(err)
	}

	descriptions := make(chan *prometheus.Desc, 1000)
	metrics.Registry.(prometheus.Collector).Describe(descriptions)
	registry.Describe(descriptions)
	close(descriptions)
	labels := map[string][]string{}
	for description := range descriptions {
		match := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`).FindStringSubmatch(description.String())
		labels[match[1]] = strings.Split(match[2], ",")
	}
	return labels
}

// queries returns the expressions of the alerts and of the dashboard.
func queries(t *testing.T) (all []string) {
	type query struct{ Expr string }
	var alerts struct{ Groups []struct{ Rules []query } }
	var dashboard struct{ Panels []struct{ Targets []query } }
	alertsFile, alertsErr := os.ReadFile("toolcrib/files/alerts.yaml")
	dashboardFile, dashboardErr := os.ReadFile("toolcrib/files/dashboard.json")
	if err := errors.Join(alertsErr, dashboardErr, yaml.Unmarshal(alertsFile, &alerts), json.Unmarshal(dashboardFile, &dashboard)); err != nil {
		t.Fatal(err)
	}
	found := alerts.Groups[0].Rules
	for _, panel := range dashboard.Panels {
		found = append(found, panel.Targets...)
	}
	for _, q := range found {
		all = append(all, q.Expr)
	}
	return all
}

var (
	metricPattern = regexp.MustCompile(`toolcrib_([a-z]+)_\w+`)
	labelPattern  = regexp.MustCompile(`by \(([^)]*)\)|[{,](\w+)[=!]`)
	// scraped are the labels that the monitors add to each program's metrics.
	scraped = map[string][]string{"gateway": {"namespace", "policy"}, "runner": {"namespace", "runner"}}
)

func TestAlertsAndTheDashboardNameOnlyWhatIsExported(t *testing.T) {
	exported, checked := exported(t), 0
	for _, query := range queries(t) {
		for _, metric := range metricPattern.FindAllStringSubmatch(query, -1) {
			checked++
			name, isHistogram := strings.CutSuffix(metric[0], "_bucket")
			labels, exists := exported[name]
			if !exists {
				t.Errorf("no program has %s, in: %s", name, query)
			}
			labels = slices.Concat(labels, scraped[metric[1]])
			for _, used := range labelPattern.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(used[1]+used[2], ", ") {
					if !slices.Contains(labels, label) && (!isHistogram || label != "le") {
						t.Errorf("%s has no label %s, in: %s", name, label, query)
					}
				}
			}
		}
	}
	if checked < 20 {
		t.Errorf("found only %d uses of a metric", checked)
	}
}
