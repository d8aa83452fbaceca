package selector

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/selector/keyword"
)

func TestAWholeDataModelDoesNotDescribeATool(t *testing.T) {
	for fields, nestedCounts := range map[int]bool{10: true, 500: false} {
		var nested strings.Builder
		for i := range fields {
			fmt.Fprintf(&nested, `"field%d":{},`, i)
		}
		doc := document(catalog.Tool{Name: "create_node", InputSchema: fmt.Appendf(nil,
			`{"properties":{"spec":{"description":"The node.","properties":{%s"source":{"description":"A ConfigMap."}}}}}`, &nested)})
		if text := doc[keyword.ParameterText]; !slices.Contains(text, "The node.") || slices.Contains(text, "A ConfigMap.") != nestedCounts {
			t.Errorf("with %d nested fields, the text is %q", fields, strings.Join(text, ""))
		}
	}
}
