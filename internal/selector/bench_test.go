package selector_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// realCatalogue returns count tools of real MCP servers, evenly spaced, and numbered where they repeat.
func realCatalogue(b *testing.B, count int) *snapshot.Snapshot {
	all, _ := selectortest.Import(b, "mcp-large")
	tools := make([]v1alpha1.ToolSpec, count)
	for i := range tools {
		tools[i] = all[i*len(all)/count]
		if count > len(all) {
			tools[i].Name = v1alpha1.ToolName(fmt.Sprintf("%.58s_%d", tools[i].Name, i))
		}
	}
	return compileFor(b, 32768, tools...)
}

// realQueries are whole sentences, of ten words or so.
func realQueries(b *testing.B) (texts []string) {
	data := testkit.Data(b, "mcpproxy-golden", "queries.jsonl")
	for line := range bytes.Lines(data) {
		var labelled struct{ Query string }
		if err := json.Unmarshal(line, &labelled); err != nil {
			b.Fatal(err)
		}
		texts = append(texts, labelled.Query)
	}
	return texts
}

func BenchmarkSelector(b *testing.B) {
	queries := realQueries(b)
	for _, count := range []int{60, 1000, 10_000} {
		b.Run(fmt.Sprint("tools=", count), func(b *testing.B) {
			snap := realCatalogue(b, count)
			b.Run("new", func(b *testing.B) { benchmarkNew(b, snap) })
			s := newSelector(b, snap, selector.Options{})
			var reply []byte
			perQuery(b, "rank", queries, func(query string) error {
				_, _, err := s.Rank(b.Context(), query, 5)
				return err
			})
			perQuery(b, "discover", queries, func(query string) error {
				found, err := s.Discover(b.Context(), selector.DiscoverRequest{Query: query, Limit: 5})
				reply = found.AppendJSON(reply[:0])
				return err
			})
			var last selector.Selection
			perQuery(b, "select", queries, func(query string) (err error) {
				last, err = s.Select(b.Context(), turn{Query: query, Active: last.Names})
				reply = last.AppendJSON(reply[:0])
				return err
			})
		})
	}
}

func perQuery(b *testing.B, name string, queries []string, answer func(query string) error) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if err := answer(queries[i%len(queries)]); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func benchmarkNew(b *testing.B, snap *snapshot.Snapshot) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // Pools are emptied in two steps.
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	b.ReportAllocs()
	before := heap()
	var s *selector.Selector
	for b.Loop() {
		s = newSelector(b, snap, selector.Options{})
	}
	b.ReportMetric((heap()-before)/(1<<20), "MiB-kept")
	runtime.KeepAlive(s)
}

// BenchmarkEmptyRequest gives a time to compare ranking with: one HTTP request on loopback that does nothing.
func BenchmarkEmptyRequest(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for b.Loop() {
		response, err := server.Client().Get(server.URL)
		if err != nil {
			b.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
