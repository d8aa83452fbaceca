package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Binder turns a model's arguments into what one tool runs with. It is safe for concurrent use.
type Binder struct {
	validator *jsonschema.Schema
	input     *shape
	lenient   bool
	// forServer is set for an MCP tool, whose server applies its own defaults.
	forServer bool
	// visible are the parameters that the model may set, sorted.
	visible    []string
	parameters map[string]*shape
	// ownNames maps the names that a format may show to the parameters' own.
	ownNames map[string]string
	// variables holds the argumentVariable of every parameter, fixed ones too.
	variables map[string]bool
	defaults  []schema.Member
	// fixed is sorted. The schema may refuse any that is not in declaredFixed, so only those are validated.
	fixed, declaredFixed []schema.Member
	command              []element
	stdin                template
	script               string
}

// Bound is a call that is ready to run.
type Bound struct {
	// Arguments is an object, with defaults and fixed values, and with digits and key order as they came.
	Arguments *schema.Node
	// Command is Run.Command filled in; Variables are a script's, as NAME=value.
	Command   []string
	Variables []string
	Stdin     string
	// Notes tell the model what was dropped.
	Notes []string
}

// Binder compiles the tool's schema and templates.
func (d Definition) Binder() (*Binder, error) {
	var run Run
	if d.Run != nil {
		run = *d.Run
	}
	inputSchema := d.InputSchema
	if len(inputSchema) == 0 {
		inputSchema = run.Builtin.Tool().InputSchema
	}
	b, err := newBinder(inputSchema, d.Arguments.Fixed, &run)
	if err != nil {
		return nil, err
	}
	b.lenient = d.Arguments.Lenient
	return b, nil
}

func newBinder(inputSchema json.RawMessage, fixed map[string]json.RawMessage, run *Run) (*Binder, error) {
	if len(inputSchema) == 0 {
		inputSchema = json.RawMessage(`{"type":"object"}`)
	}
	validator, err := schema.Compile(inputSchema)
	if err != nil {
		return nil, err
	}
	b := &Binder{validator: validator, input: shapeOf(validator), script: run.Script, forServer: run.MCPTool != "", variables: map[string]bool{}, ownNames: map[string]string{}}
	b.parameters = b.input.properties()
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		value, err := schema.Parse(fixed[name])
		if err != nil {
			return nil, fmt.Errorf("fixed argument %q: %w", name, err)
		}
		b.fixed = append(b.fixed, schema.Member{Key: name, Value: value})
		b.variables[argumentVariable(name)] = true
		if _, declared := b.parameters[name]; declared {
			b.declaredFixed = append(b.declaredFixed, b.fixed[len(b.fixed)-1])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.parameters)) {
		b.declare(name)
	}
	if b.stdin, err = parseTemplate(run.Stdin); err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	b.command, err = parseCommand(run.Command)
	return b, err
}

func (b *Binder) declare(name string) {
	b.variables[argumentVariable(name)] = true
	if b.isFixed(name) {
		return
	}
	b.visible = append(b.visible, name)
	if safe := SafeParameterName(name); safe != name && b.ownNames[safe] == "" {
		b.ownNames[safe] = name
	}
	if value := b.parameters[name].defaultValue(); value != nil {
		b.defaults = append(b.defaults, schema.Member{Key: name, Value: value})
	}
}

func (b *Binder) isVisible(name string) bool {
	_, found := slices.BinarySearch(b.visible, name)
	return found
}

func (b *Binder) isFixed(name string) bool {
	_, found := slices.BinarySearchFunc(b.fixed, name, func(m schema.Member, name string) int { return strings.Compare(m.Key, name) })
	return found
}

// Bind completes and checks a call's arguments. An error tells the model what
// to change, and never quotes a fixed value.
func (b *Binder) Bind(raw json.RawMessage) (Bound, error) {
	arguments, err := parseArguments(raw)
	if err != nil {
		return Bound{}, err
	}
	bound := Bound{Arguments: arguments}
	b.mendObject(arguments)
	if unknown := b.removeUnknown(arguments); len(unknown) > 0 {
		names := fmt.Sprintf("%s. The parameters are: %s.", listNames(unknown), listNames(b.visible))
		if !b.lenient {
			return bound, advice("Remove or rename the unknown arguments: %s", names)
		}
		bound.Notes = []string{"Ignored the unknown arguments: " + names}
	}
	if !b.forServer {
		arguments = b.WithDefaults(arguments)
		bound.Arguments = arguments
	}
	if err := b.validate(schema.NewObject(append(arguments.Members, b.declaredFixed...)...)); err != nil {
		return bound, err
	}
	arguments.Members = append(arguments.Members, b.fixed...)
	if err := b.fill(&bound); err != nil {
		return bound, err
	}
	return bound, nil
}

// WithDefaults returns the arguments and the schema's top-level defaults, as a new object.
func (b *Binder) WithDefaults(arguments *schema.Node) *schema.Node {
	completed := schema.NewObject(slices.Clone(arguments.Members)...)
	given := completed.Index()
	for _, member := range b.defaults {
		if given.Get(member.Key) == nil {
			given.Set(member.Key, member.Value.Clone())
		}
	}
	return completed
}

func parseArguments(raw json.RawMessage) (*schema.Node, error) {
	if len(bytes.TrimSpace(raw)) == 0 {
		return schema.NewObject(), nil
	}
	arguments, err := parseBounded(raw)
	switch {
	case err != nil:
		return nil, advice("The arguments cannot be read: %.200s.", err)
	case arguments.Is(schema.Null):
		return schema.NewObject(), nil
	case !arguments.Is(schema.Object):
		return nil, advice("Give the arguments as a JSON object.")
	}
	return arguments, nil
}

// advice is an error written for the model, in whole sentences.
func advice(format string, args ...any) error { return fmt.Errorf(format, args...) }

// removeUnknown treats a fixed parameter as one that does not exist.
func (b *Binder) removeUnknown(arguments *schema.Node) (unknown []string) {
	arguments.Members = slices.DeleteFunc(arguments.Members, func(m schema.Member) bool {
		if b.isVisible(m.Key) {
			return false
		}
		// "Owner" would stand in for "owner" in a script, or in a server that ignores case.
		if b.input.invites(m.Key) && !b.variables[argumentVariable(m.Key)] {
			return false
		}
		unknown = append(unknown, fmt.Sprintf("%.64q", m.Key))
		return true
	})
	return unknown
}

func (b *Binder) validate(arguments *schema.Node) error {
	err := validate(b.validator, arguments)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return b.explain(invalid)
	}
	switch {
	case errors.Is(err, errTooCostly):
		return advice("The arguments are too large or too deeply nested to check: make several smaller calls.")
	case err != nil:
		return advice("The arguments cannot be checked: %s.", err)
	}
	return nil
}
