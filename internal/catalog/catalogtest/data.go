// Package catalogtest supplies tests with tools: real catalogues, and random schemas.
package catalogtest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// ReadData decodes a JSON file under the directory $DATA, and skips the test if that is not set.
func ReadData(tb testing.TB, path string, into any) {
	tb.Helper()
	dir := os.Getenv("DATA")
	if dir == "" {
		tb.Skip("set DATA to a directory of real catalogues")
	}
	data, err := os.ReadFile(filepath.Join(dir, path))
	if err != nil {
		tb.Fatal(err)
	}
	if err := json.Unmarshal(data, into); err != nil {
		tb.Fatal(err)
	}
}

// Real returns the tools of $DATA/NAME/tools.json, with legal names and mended schemas.
func Real(tb testing.TB, name string) []catalog.Tool {
	tb.Helper()
	var file struct {
		Tools []struct {
			Name, Description string
			InputSchema       json.RawMessage
		}
	}
	ReadData(tb, filepath.Join(name, "tools.json"), &file)
	legal := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	tools := make([]catalog.Tool, len(file.Tools))
	for i, t := range file.Tools {
		mended, _, err := schema.Mend(t.InputSchema)
		if err != nil {
			tb.Fatalf("%s: %s: %v", name, t.Name, err)
		}
		if !legal.MatchString(t.Name) {
			t.Name = catalog.SafeParameterName(t.Name)
		}
		tools[i] = catalog.Tool{Name: t.Name, Description: t.Description, InputSchema: mended}
	}
	return tools
}
