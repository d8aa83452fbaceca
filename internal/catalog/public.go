package catalog

import (
	"cmp"
	"fmt"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Public returns what an agent may know of the tool: a built-in's own text
// and schema are filled in, and the fixed parameters are taken out.
func (d Definition) Public() (Tool, error) {
	t := d.withBuiltin()
	if len(d.Arguments.Fixed) == 0 || len(t.InputSchema) == 0 {
		return t, nil
	}
	root, err := schema.Parse(t.InputSchema)
	if err != nil {
		return Tool{}, fmt.Errorf("input schema of %q: %w", t.Name, err)
	}
	fixedValues(d.Arguments.Fixed).hideIn(root)
	t.InputSchema = root.Marshal()
	return t, nil
}

// withBuiltin returns the tool with the built-in's schema, and its text where the author gave none.
func (d Definition) withBuiltin() Tool {
	t := d.Tool
	if d.Run == nil || d.Run.Builtin == "" {
		return t
	}
	builtin := d.Run.Builtin.Tool()
	if t.Description == "" {
		// The built-in's summary could contradict a description that the author wrote.
		t.Description, t.Summary = builtin.Description, cmp.Or(t.Summary, builtin.Summary)
	}
	t.InputSchema, t.ReadOnly = builtin.InputSchema, t.ReadOnly || builtin.ReadOnly
	return t
}
