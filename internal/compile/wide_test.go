package compile_test

import (
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog/catalogtest"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/compile"
)

// useSchema takes a schema all the way: it is fixed, checked, shown in every format and called.
func useSchema(t testing.TB, inputSchema string) {
	if _, _, err := schema.Repair([]byte(inputSchema)); err != nil {
		t.Fatal(err)
	}
	wide := tool(t, "wide", "arguments: {fixed: {owner: acme}}, run: {runner: r, script: ls}")
	wide.Spec.InputSchemaJSON = inputSchema
	c, p := compile.New(), policy(t, "")
	revision := revise(t, c, p, wide)
	for _, view := range publishRevision(t, c, p, revision, everyFormat(100_000_000)...).Views {
		if view.Plan.Tools[0].Unsupported {
			t.Error(view.Plan.Tools[0].Reason)
		}
	}
	binder, err := revision.Tools[0].Definition.Binder()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := binder.Bind([]byte(`{"p0":1}`)); err != nil {
		t.Error(err)
	}
}

func TestWideSchemasWork(t *testing.T) {
	for name, inputSchema := range catalogtest.WideSchemas(100) {
		t.Run(name, func(t *testing.T) { useSchema(t, inputSchema) })
	}
}

// BenchmarkWidth reports how many times longer a schema ten times as wide takes.
func BenchmarkWidth(b *testing.B) {
	narrow := catalogtest.WideSchemas(300)
	for name, wide := range catalogtest.WideSchemas(3000) {
		b.Run(name, func(b *testing.B) {
			useSchema(b, wide) // The vocabularies load, and learn its words.
			var small, large time.Duration
			for b.Loop() {
				start := time.Now()
				for range 10 {
					useSchema(b, narrow[name])
				}
				small += time.Since(start) / 10
				start = time.Now()
				useSchema(b, wide)
				large += time.Since(start)
			}
			b.ReportMetric(large.Seconds()*1000/float64(b.N), "ms/3000")
			b.ReportMetric(float64(large)/float64(small), "3000/300")
		})
	}
}
