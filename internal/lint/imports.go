package lint

import (
	imports "github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// checkImports reports whether every runner's import is valid.
func (r *Report) checkImports(resources *manifest.Resources) (valid bool) {
	c, found := compilation{Resources: resources, report: r}, len(r.Findings)
	for _, runner := range resources.Runners {
		if runner.Spec.Import == nil {
			continue
		}
		if err := imports.Check(runner.Spec.Import); err != nil {
			c.addError(manifest.RunnerKind, runner.Name, err)
		}
	}
	return len(r.Findings) == found
}
