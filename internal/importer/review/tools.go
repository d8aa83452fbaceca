package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/jq"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func options(spec *v1alpha1.Import) importer.Options {
	return importer.Options{Prefix: spec.Prefix, Labels: spec.Labels, Group: spec.Group, Include: spec.Include, Exclude: spec.Exclude}
}

// Check returns a *catalog.FieldError for what is wrong with an import, and the API server cannot see.
func Check(spec *v1alpha1.Import) error {
	if err := options(spec).Check(); err != nil {
		return catalog.InField("import", err)
	}
	for i, override := range spec.Overrides {
		err := importer.Options{Include: []string{override.Match}, Labels: override.Labels}.Check()
		if err == nil && override.JQ != "" {
			_, err = jq.Compile(override.JQ)
		}
		if err != nil {
			return catalog.InField(fmt.Sprintf("import.overrides[%d]", i), err)
		}
	}
	return nil
}

// Plan is what an import makes.
type Plan struct {
	Tools []v1alpha1.Tool
	// Skipped has a line for each included tool that cannot be imported as it is now, or that a person has replaced.
	Skipped []string
}

// Make returns the Tools of the accepted listing, less those that the latest no longer has. Among
// existing, one that a person wrote for this runner takes the place of the imported tool of its name.
func Make(runner *v1alpha1.ToolRunner, accepted, latest *Listing, existing []v1alpha1.Tool) Plan {
	spec, wanted := runner.Spec.Import, options(runner.Spec.Import)
	var plan Plan
	var sources []string
	var specs []v1alpha1.ToolSpec
	for _, entry := range accepted.Tools {
		if entry.Spec != nil && wanted.Wants(entry.Name) {
			sources, specs = append(sources, entry.Name), append(specs, *entry.Spec.DeepCopy())
		}
	}
	for _, entry := range latest.Tools {
		if entry.Spec == nil && wanted.Wants(entry.Name) {
			plan.Skipped = append(plan.Skipped, entry.Name+": "+entry.Skipped)
		}
	}
	byResource, byName := handWritten(runner, existing)
	// Names are given before any tool is dropped, so that dropping one renames no other.
	for i, tool := range importer.Named(sources, specs, spec.Prefix) {
		// A runner's name has no dot, so two runners' Tools cannot have one name.
		tool.Namespace, tool.Name = runner.Namespace, runner.Name+"."+tool.Name
		switch own := cmp.Or(byResource[tool.Name], byName[tool.ToolName()]); {
		case latest.find(sources[i]) == nil:
		case own != "":
			plan.Skipped = append(plan.Skipped, fmt.Sprintf("%s: Tool %s was written by hand, and takes its place", sources[i], own))
		default:
			tool.Spec.Run.Runner = runner.Name
			tool.Spec.Group = cmp.Or(spec.Group, tool.Spec.Group, strings.Trim(spec.Prefix, "_-"), runner.Name)
			tool.Spec.Priority, tool.Labels = string(catalog.Medium), maps.Clone(spec.Labels)
			override(&tool, sources[i], spec.Overrides)
			_ = owned.Claim(runner, &tool) // Only an object that is stored can be somebody else's.
			plan.Tools = append(plan.Tools, tool)
		}
	}
	return plan
}

// handWritten indexes the Tools that are not the import's own by their resources' names, and the runner's by their models' names.
func handWritten(runner *v1alpha1.ToolRunner, existing []v1alpha1.Tool) (byResource, byName map[string]string) {
	byResource, byName = map[string]string{}, map[string]string{}
	for i := range existing {
		tool := &existing[i]
		if IsImported(runner, tool) {
			continue
		}
		byResource[tool.Name] = tool.Name
		if run, name := tool.Spec.Run, tool.ToolName(); run != nil && run.Runner == runner.Name {
			// The choice among several does not depend on their order, so that the status holds still.
			byName[name] = max(byName[name], tool.Name)
		}
	}
	return byResource, byName
}

func override(tool *v1alpha1.Tool, source string, overrides []v1alpha1.ImportOverride) {
	for _, o := range overrides {
		if !importer.Matches(o.Match, source) {
			continue
		}
		spec := &tool.Spec
		tool.Labels = labels.Merge(tool.Labels, o.Labels)
		spec.Priority, spec.Group = cmp.Or(o.Priority, spec.Priority), cmp.Or(o.Group, spec.Group)
		spec.Description, spec.Summary = cmp.Or(o.Description, spec.Description), cmp.Or(o.Summary, spec.Summary)
		spec.ReadOnly = *cmp.Or(o.ReadOnly, &spec.ReadOnly)
		if o.ReadOnly != nil && spec.Run.HTTP != nil {
			spec.Run.HTTP.SideEffects = !*o.ReadOnly // A GET would otherwise stay read-only.
		}
		spec.Arguments, spec.Run.JQ = cmp.Or(o.Arguments.DeepCopy(), spec.Arguments), cmp.Or(o.JQ, spec.Run.JQ)
		if len(o.Keywords) > 0 {
			spec.Keywords = slices.Clone(o.Keywords)
		}
	}
}

// Changes is how one listing differs from another, in the tools that an import includes.
type Changes struct {
	// These have the source's names.
	Added, Changed, Removed []string
	// Skipped are new, and cannot be imported.
	Skipped      []string
	Instructions bool
}

// Compare returns what changed from a listing, which may be nil. A change that an override hides is none.
func Compare(spec *v1alpha1.Import, from, to *Listing) Changes {
	from, wanted := cmp.Or(from, &Listing{}), options(spec)
	c := Changes{Instructions: from.Instructions != to.Instructions}
	overridden := func(e *Entry) string {
		tool := v1alpha1.Tool{Spec: *e.Spec.DeepCopy()}
		tool.Spec.Group = cmp.Or(spec.Group, tool.Spec.Group)
		override(&tool, e.Name, spec.Overrides)
		return specDigest(&tool.Spec)
	}
	for i := range to.Tools {
		is, was := &to.Tools[i], from.find(to.Tools[i].Name)
		switch wasImported := was != nil && was.Spec != nil; {
		case !wanted.Wants(is.Name) || is != to.find(is.Name):
		case was == nil && is.Spec == nil:
			c.Skipped = append(c.Skipped, is.Name)
		case !wasImported && is.Spec != nil:
			c.Added = append(c.Added, is.Name)
		case wasImported && was.digest != is.digest && (is.Spec == nil || overridden(was) != overridden(is)):
			c.Changed = append(c.Changed, is.Name)
		}
	}
	for _, was := range from.Tools {
		if wanted.Wants(was.Name) && to.find(was.Name) == nil {
			c.Removed = append(c.Removed, was.Name)
		}
	}
	return c
}

// Any reports whether there is a change.
func (c Changes) Any() bool { return c.Held()+len(c.Removed)+len(c.Skipped) > 0 }

// Held counts the changes that need a review. A tool that is removed needs none.
func (c Changes) Held() int {
	if c.Instructions {
		return len(c.Added) + len(c.Changed) + 1
	}
	return len(c.Added) + len(c.Changed)
}

// String names the first of the changes that need a review.
func (c Changes) String() string {
	const shown = 5
	var parts []string
	if c.Instructions {
		parts = append(parts, "the instructions changed")
	}
	for i, names := range [][]string{c.Changed, c.Added} {
		if len(names) == 0 {
			continue
		}
		part := []string{"changed", "added"}[i] + fmt.Sprintf(" %.48q", names[:min(len(names), shown)])
		if len(names) > shown {
			part += fmt.Sprintf(" and %d more", len(names)-shown)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
