// Package catalogtest supplies tests with tools: real catalogues, and random schemas.
package catalogtest

import (
	"encoding/json"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Real returns the tools of $DATA/NAME/tools.json, with legal names and repaired schemas.
func Real(tb testing.TB, name string) []catalog.Tool {
	tb.Helper()
	var file struct {
		Tools []struct {
			Name, Description string
			InputSchema       json.RawMessage
		}
	}
	if err := json.Unmarshal(testkit.Data(tb, name, "tools.json"), &file); err != nil {
		tb.Fatal(err)
	}
	tools := make([]catalog.Tool, len(file.Tools))
	for i, t := range file.Tools {
		repaired, _, err := schema.Repair(t.InputSchema)
		if err != nil {
			tb.Fatalf("%s: %s: %v", name, t.Name, err)
		}
		if !catalog.IsLegalName(t.Name) {
			t.Name = catalog.SafeParameterName(t.Name)
		}
		tools[i] = catalog.Tool{Name: t.Name, Description: t.Description, InputSchema: repaired}
	}
	return tools
}
