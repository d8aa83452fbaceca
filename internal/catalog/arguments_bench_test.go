package catalog

import (
	"strings"
	"testing"
)

// BenchmarkBind takes about 100 KB of arguments to the bytes that an MCP server gets.
func BenchmarkBind(b *testing.B) {
	binder := serverBinder(b, `{"type":"object","properties":{"text":{"type":"string"},
		"rows":{"type":"array","items":{"type":"object","properties":{"id":{"type":"integer"},"name":{"type":"string"}}}}}}`, ArgumentRules{})
	for _, c := range []struct{ name, arguments string }{
		{"one long string", `{"text":"` + strings.Repeat("some words", 10_000) + `"}`},
		{"source code", `{"text":"` + strings.Repeat(`\tprint(\"a line of code, and some more\")\n`, 2300) + `"}`},
		{"many small values", `{"rows":[` + repeat(3500, `{"id":@,"name":"row @"}`) + `]}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			raw := []byte(c.arguments)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				if bound, err := binder.Bind(raw); err != nil || len(bound.JSON()) != len(raw) {
					b.Fatal(err)
				}
			}
		})
	}
}
