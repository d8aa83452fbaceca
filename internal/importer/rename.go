package importer

import (
	"path"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Matches reports whether a pattern, as in Options.Include, matches a source's name.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

// Wants reports whether the options include the tool of that name in its source.
func (o Options) Wants(name string) bool { return o.wants(name) }

// Named returns a Tool for each spec, with the names that Convert would give the tools that a source calls sources.
func Named(sources []string, specs []v1alpha1.ToolSpec, prefix string) []v1alpha1.Tool {
	tools := make([]v1alpha1.Tool, len(specs))
	for i := range tools {
		tools[i].Annotations, tools[i].Spec = map[string]string{sourceAnnotation: sources[i]}, specs[i]
	}
	newNames().assign(tools, prefix)
	return tools
}
