package selectortest

import (
	"cmp"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Import returns the tools in $DATA/set/tools.json, and maps their names there
// to their names as imported. It skips the test if DATA is not set.
func Import(t testing.TB, set string) (specs []v1alpha1.ToolSpec, renamed map[string]string) {
	t.Helper()
	data := testkit.Data(t, set, "tools.json")
	definitions, err := importer.Read(data)
	if err != nil {
		t.Fatal(err)
	}
	renamed = map[string]string{}
	for _, tool := range importer.Convert(definitions, importer.Options{}).Tools {
		tool.Spec.Name = cmp.Or(tool.Spec.Name, v1alpha1.ToolName(tool.Name))
		specs, renamed[importer.SourceName(&tool)] = append(specs, tool.Spec), string(tool.Spec.Name)
	}
	return specs, renamed
}
