package telemetry

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

// Registry holds a program's metrics. A nil one lets them count unseen.
//
// It stands on VictoriaMetrics' library because Prometheus's own links
// protobuf, which every pod would hold in memory even with metrics off.
type Registry struct {
	mu       sync.Mutex
	families []*family
}

// family is a metric, with a series for each set of its labels' values.
type family struct {
	name, kind, help string
	labels           []string
	series           *metrics.Set
}

func (r *Registry) add(name, kind, help string, labels []string) *family {
	f := &family{name: name, kind: kind, help: help, labels: labels, series: metrics.NewSet()}
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.families = append(r.families, f)
	}
	return f
}

func (r *Registry) all() []*family {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.families)
}

// seriesName takes a value for each label, from a fixed set of plain words.
func (f *family) seriesName(values []string) string {
	if len(f.labels) == 0 {
		return f.name
	}
	pairs := make([]string, len(f.labels))
	for i, label := range f.labels {
		pairs[i] = label + "=" + strconv.Quote(values[i])
	}
	return f.name + "{" + strings.Join(pairs, ",") + "}"
}

// Counter is a count that only rises. Its methods, like those of Gauge and
// Histogram, end with a value for each of its labels.
type Counter struct{ *family }

// Counter adds a counter. One with no labels shows 0 from the start.
func (r *Registry) Counter(name, help string, labels ...string) Counter {
	c := Counter{r.add(name, "counter", help, labels)}
	if len(labels) == 0 {
		c.Add(0)
	}
	return c
}

// Add raises the count by n.
func (c Counter) Add(n int, values ...string) {
	c.series.GetOrCreateCounter(c.seriesName(values)).Add(n)
}

// Inc raises the count by one.
func (c Counter) Inc(values ...string) { c.Add(1, values...) }

// Gauge is a number that rises and falls.
type Gauge struct{ *family }

// Gauge adds a gauge. One with no labels shows 0 from the start.
func (r *Registry) Gauge(name, help string, labels ...string) Gauge {
	g := Gauge{r.add(name, "gauge", help, labels)}
	if len(labels) == 0 {
		g.Set(0)
	}
	return g
}

// GaugeFunc adds a gauge that is read when it is asked for.
func (r *Registry) GaugeFunc(name, help string, read func() int) {
	r.add(name, "gauge", help, nil).series.NewGauge(name, func() float64 { return float64(read()) })
}

// Set replaces the number.
func (g Gauge) Set(n int, values ...string) {
	g.series.GetOrCreateGauge(g.seriesName(values), nil).Set(float64(n))
}

// Add changes the number by n.
func (g Gauge) Add(n int, values ...string) {
	g.series.GetOrCreateGauge(g.seriesName(values), nil).Add(float64(n))
}

// Histogram counts durations by their length.
type Histogram struct {
	*family
	bounds []float64
}

// Histogram adds a histogram of seconds, whose buckets grow fourfold from the first to a million times that.
func (r *Registry) Histogram(name, help string, first time.Duration, labels ...string) Histogram {
	return Histogram{r.add(name, "histogram", help, labels), metrics.ExponentialBuckets(first.Seconds(), 4, 11)}
}

// Observe counts one duration.
func (h Histogram) Observe(took time.Duration, values ...string) {
	h.series.GetOrCreatePrometheusHistogramExt(h.seriesName(values), h.bounds).Update(took.Seconds())
}

// Labels maps the name of each metric to those of its labels.
func (r *Registry) Labels() map[string][]string {
	labels := map[string][]string{}
	for _, f := range r.all() {
		labels[f.name] = f.labels
	}
	return labels
}

// Text returns the metrics in Prometheus's text format.
func (r *Registry) Text() string {
	var page strings.Builder
	for _, f := range r.all() {
		fmt.Fprintf(&page, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
		f.series.WritePrometheus(&page)
	}
	return page.String()
}

// ServeMetrics serves the registry, with the Go runtime's own metrics, at
// GET /metrics and nothing else. An empty address serves nothing.
func ServeMetrics(address string, registry *Registry) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, registry.Text())
		metrics.WriteGoMetrics(w)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}
