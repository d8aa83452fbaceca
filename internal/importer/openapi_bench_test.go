package importer_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// BenchmarkImportOpenAPI imports GitHub's document, and one that has each of its paths and schemas ten times.
func BenchmarkImportOpenAPI(b *testing.B) {
	var github struct {
		Paths      map[string]json.RawMessage
		Components json.RawMessage
	}
	if err := json.Unmarshal(testkit.Data(b, "openapi-github", "openapi.json"), &github); err != nil {
		b.Fatal(err)
	}
	for _, copies := range []int{1, 10} {
		paths := map[string]json.RawMessage{}
		whole := map[string]any{"openapi": "3.0.3", "paths": paths}
		for i := range copies {
			own := func(data []byte) json.RawMessage {
				data = bytes.ReplaceAll(data, []byte(`"operationId": "`), fmt.Appendf(nil, `"operationId": "v%d/`, i))
				return bytes.ReplaceAll(data, []byte("#/components/"), fmt.Appendf(nil, "#/x-v%d/", i))
			}
			whole[fmt.Sprint("x-v", i)] = own(github.Components)
			for path, item := range github.Paths {
				paths[fmt.Sprint("/v", i, path)] = own(item)
			}
		}
		document, _ := json.Marshal(whole)
		b.Run(fmt.Sprint("copies=", copies), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				tools := convertDocument(b, document).Tools
				if _, err := importer.Encode(tools); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(len(tools)), "tools")
			}
		})
	}
}
