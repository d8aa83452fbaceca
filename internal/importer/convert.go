// Package importer makes Tools of MCP, OpenAI and Anthropic definitions and OpenAPI
// documents, and keeps them up to date with their source. It reads no file and no network.
package importer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// The Tool resource's limits, in characters.
const (
	maxTitle       = 256
	maxDescription = 65536
	maxGroup       = 128
	maxSourceName  = 256
	maxRunnerName  = 40
	// maxApplied leaves some room in the 256 KiB annotation where kubectl apply copies a Tool.
	maxApplied = 240 << 10
)

// Options are what the user adds to the definitions.
type Options struct {
	// Runner serves the tools from its server. Without one, the agent implements them,
	// but for an OpenAPI document's, which get the runner that RunnerFor names.
	Runner    string
	Prefix    string
	Namespace string
	Labels    map[string]string
	// Group is every tool's group. Without it a tool has its own, or else DefaultGroup.
	Group, DefaultGroup string
	// Include and Exclude are patterns, as for path.Match, of the source's names. No Include means all.
	Include, Exclude []string
}

// Matches reports whether a pattern, as in Options.Include, matches a source's name.
func Matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // Check has refused a bad pattern.
	return matched
}

// Wants reports whether the options include the tool of that name in its source.
func (o Options) Wants(name string) bool {
	matches := func(pattern string) bool { return Matches(pattern, name) }
	return (len(o.Include) == 0 || slices.ContainsFunc(o.Include, matches)) && !slices.ContainsFunc(o.Exclude, matches)
}

// Check refuses options that would make every Tool invalid.
func (o Options) Check() error {
	switch {
	case o.Runner != "" && (len(validation.IsDNS1123Label(o.Runner)) > 0 || len(o.Runner) > maxRunnerName):
		return fmt.Errorf("the runner's name must be at most %d lower-case letters, digits and hyphens", maxRunnerName)
	case o.Prefix != "" && (!catalog.IsLegalName(o.Prefix) || len(o.Prefix) > maxPrefix):
		return fmt.Errorf("the prefix must be at most %d letters, digits, _ or -, starting with a letter or _", maxPrefix)
	case o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("%q is not a namespace's name", o.Namespace)
	case utf8.RuneCountInString(o.Group) > maxGroup:
		return fmt.Errorf("the group must be at most %d characters", maxGroup)
	}
	for _, pattern := range slices.Concat(o.Include, o.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q: %w", pattern, err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(o.Labels)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(o.Labels[key])...); len(faults) > 0 {
			return fmt.Errorf("label %s=%s: %s", key, o.Labels[key], faults[0])
		}
	}
	return nil
}

// Note says what was done to one tool.
type Note struct {
	// Tool is the source's name for it, or its place if it has none.
	Tool    string
	Message string
}

// Result is what came of some definitions.
type Result struct {
	// Tools are sorted by metadata.name.
	Tools          []v1alpha1.Tool
	Fixed, Skipped []Note
}

// Convert makes a valid Tool of each definition that it can. Their order does
// not matter, except that the first of two with one name is the one kept.
func Convert(definitions []Definition, o Options) Result {
	result := convertUnnamed(definitions, o)
	result.Fixed = append(result.Fixed, newNames().assign(result.Tools, o.Prefix)...)
	slices.SortFunc(result.Tools, func(a, b v1alpha1.Tool) int { return strings.Compare(a.Name, b.Name) })
	slices.SortStableFunc(result.Fixed, func(a, b Note) int { return strings.Compare(a.Tool, b.Tool) })
	return result
}

func convertUnnamed(definitions []Definition, o Options) Result {
	var result Result
	seen := map[string]json.RawMessage{}
	for i, d := range definitions {
		c := converter{Options: o}
		err := c.convert(d)
		first, repeated := seen[c.source]
		switch {
		case !o.Wants(c.source):
		case repeated && bytes.Equal(first, d.JSON): // A server may serve one page twice.
		case err == nil && repeated:
			result.Skipped = append(result.Skipped, Note{c.source, "an earlier tool has the same name"})
		case err != nil:
			result.Skipped = append(result.Skipped, Note{cmp.Or(cut(c.source, maxSourceName), fmt.Sprintf("tool %d", i+1)), err.Error()})
		default:
			seen[c.source] = d.JSON
			result.Tools = append(result.Tools, c.tool)
			for _, message := range c.notes {
				result.Fixed = append(result.Fixed, Note{c.source, message})
			}
		}
	}
	return result
}

// converter makes one Tool, all but its names.
type converter struct {
	Options
	source string
	tool   v1alpha1.Tool
	notes  []string
}

func (c *converter) convert(d Definition) error {
	outer, err := schema.Parse(d.JSON)
	if err != nil {
		c.source = nameIn(d.JSON)
		return err
	}
	tool := flatten(outer)
	c.source = tool.Get("name").Str()
	input, err := c.findInput(tool)
	switch err = cmp.Or(checkAudience(tool.Get("_meta")), err); {
	case !tool.Is(schema.Object):
		return errors.New("it is not an object")
	case err != nil:
		return err
	case d.Refusal != nil:
		return d.Refusal
	case strings.TrimSpace(c.source) == "":
		return errors.New("it has no name")
	case utf8.RuneCountInString(c.source) > maxSourceName:
		return fmt.Errorf("its name is over %d characters", maxSourceName)
	}
	spec := &c.tool.Spec
	if spec.InputSchemaJSON, err = c.schema("input schema", input); err != nil {
		return fmt.Errorf("input schema: %w", err)
	}
	if output := firstOf(tool, outputKeys...); output != nil {
		if spec.OutputSchemaJSON, err = c.schema("output schema", output); err != nil {
			c.notef("left out the output schema: %v", err)
		}
	}
	c.describe(tool)
	c.hint(tool.Get("annotations"))
	spec.Group = cut(c.group(tool.Get("_meta"), d.Namespace), maxGroup)
	if o := d.Operation; o != nil {
		spec.Run = &v1alpha1.Run{Runner: cmp.Or(c.Runner, RunnerFor(o.API)), HTTP: o.Request}
		c.notes = append(c.notes, o.Notes...)
		if err := compile.CheckRequest(o.Request); err != nil {
			return err
		}
	} else if c.Runner != "" {
		spec.Run = &v1alpha1.Run{Runner: c.Runner, MCP: &v1alpha1.MCPTool{Tool: c.source}}
	}
	c.tool.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: manifest.ToolKind}
	c.tool.ObjectMeta = metav1.ObjectMeta{Namespace: c.Namespace, Labels: maps.Clone(c.Labels), Annotations: map[string]string{
		sourceAnnotation: c.source,
		recordAnnotation: recordOf(spec),
	}}
	if applied, _ := json.Marshal(c.tool); len(applied) > maxApplied {
		return fmt.Errorf("it takes %d KiB, and kubectl apply can hold %d", len(applied)>>10, maxApplied>>10)
	}
	return nil
}

// nameIn finds the name of a tool that the strict parser refused.
func nameIn(data json.RawMessage) string {
	var tool struct {
		Name     string
		Function struct{ Name string }
	}
	_ = json.Unmarshal(data, &tool)
	return cmp.Or(tool.Name, tool.Function.Name)
}

func (c *converter) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *converter) schema(what string, node *schema.Node) (string, error) {
	data := []byte(`{"type":"object","properties":{}}`)
	switch {
	case node.Is(schema.String):
		data = []byte(node.Text)
		c.notef("%s: read it from JSON text", what)
	case node != nil:
		data = node.Marshal()
	}
	fixed, notes, err := schema.Repair(data)
	if err != nil {
		return "", err
	}
	for _, note := range notes {
		c.notef("%s: %s", what, note)
	}
	root, err := schema.Parse(fixed)
	if err != nil {
		return "", err
	}
	return layOut(root), nil
}

func (c *converter) describe(tool *schema.Node) {
	spec := &c.tool.Spec
	spec.Title = c.limit("title", cmp.Or(tool.Get("title").Str(), tool.Get("annotations").Get("title").Str()), maxTitle)
	spec.Description = c.limit("description", tool.Get("description").Str(), maxDescription)
	if strings.TrimSpace(spec.Description) == "" {
		spec.Description = cmp.Or(strings.TrimSpace(spec.Title), sentence(c.source))
		c.notef("it has no description, so one was made from its title or name: write a better one")
	}
}

func (c *converter) limit(what, text string, most int) string {
	short := cut(text, most)
	if len(short) < len(text) {
		c.notef("cut the %s to %d characters", what, most)
	}
	return short
}

func cut(text string, characters int) string { return fmt.Sprintf("%.*s", characters, text) }

func (c *converter) hint(annotations *schema.Node) {
	value := func(key string) *bool {
		if hint := annotations.Get(key); hint.Is(schema.Bool) {
			return new(hint.IsTrue())
		}
		return nil
	}
	c.tool.Spec.ReadOnly = annotations.Get("readOnlyHint").IsTrue()
	hints := v1alpha1.ToolAnnotations{
		DestructiveHint: value("destructiveHint"), IdempotentHint: value("idempotentHint"), OpenWorldHint: value("openWorldHint"),
	}
	if hints != (v1alpha1.ToolAnnotations{}) {
		c.tool.Spec.Annotations = &hints
	}
}

func (c *converter) group(meta *schema.Node, namespace string) string {
	dotted, _, found := strings.Cut(c.source, ".")
	if !found {
		dotted = ""
	}
	return cmp.Or(c.Group, firstOf(meta, "group", "category", "server").Str(), namespace, dotted,
		strings.Trim(c.Prefix, "_-"), c.Runner, c.DefaultGroup)
}
