package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Binder turns a model's arguments into what one tool runs with. It is safe for concurrent use.
type Binder struct {
	validator *jsonschema.Schema
	input     shape
	lenient   bool
	// visible are the parameters that the model may set, sorted.
	visible    []string
	parameters map[string]shape
	// variables holds the argumentVariable of every parameter, fixed ones too.
	variables map[string]bool
	defaults  []schema.Member
	fixed     []schema.Member
	command   []element
	stdin     template
	script    string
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
	b := &Binder{validator: validator, input: shapeOf(validator), script: run.Script, parameters: map[string]shape{}, variables: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		value, err := schema.Parse(fixed[name])
		if err != nil {
			return nil, fmt.Errorf("fixed argument %q: %w", name, err)
		}
		b.fixed = append(b.fixed, schema.Member{Key: name, Value: value})
		b.variables[argumentVariable(name)] = true
	}
	for _, name := range b.input.names() {
		if err := b.declare(name); err != nil {
			return nil, err
		}
	}
	if b.stdin, err = parseTemplate(run.Stdin); err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	b.command, err = parseCommand(run.Command)
	return b, err
}

func (b *Binder) declare(name string) error {
	parameter := b.input.property(name)
	b.parameters[name], b.variables[argumentVariable(name)] = parameter, true
	if b.isFixed(name) {
		return nil
	}
	b.visible = append(b.visible, name)
	value, ok := parameter.defaultValue()
	if !ok {
		return nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	node, err := schema.Parse(data)
	b.defaults = append(b.defaults, schema.Member{Key: name, Value: node})
	return err
}

func (b *Binder) isFixed(name string) bool { return schema.NewObject(b.fixed...).Get(name) != nil }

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
	for _, member := range b.defaults {
		if arguments.Get(member.Key) == nil {
			arguments.Members = append(arguments.Members, member)
		}
	}
	arguments.Members = append(arguments.Members, b.fixed...)
	if err := b.validate(arguments); err != nil {
		return bound, err
	}
	if err := b.fill(&bound); err != nil {
		return bound, err
	}
	return bound, nil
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
		if _, visible := slices.BinarySearch(b.visible, m.Key); visible {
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
	if left := steps(maxSteps); !left.cover(b.validator, arguments) {
		return advice("The arguments are too large or too deeply nested to check: make several smaller calls.")
	}
	value, err := plainValue(arguments)
	if err != nil {
		return err
	}
	for _, member := range b.fixed {
		if _, declared := b.parameters[member.Key]; !declared {
			delete(value.(map[string]any), member.Key)
		}
	}
	err = b.validator.Validate(value)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return b.explain(invalid)
	}
	return err
}

// plainValue is a node as the validator takes it.
func plainValue(n *schema.Node) (value any, err error) {
	switch n.Kind {
	case schema.Bool:
		return n.IsTrue(), nil
	case schema.String:
		return n.Text, nil
	case schema.Number:
		if !isModest(n.Text) {
			return nil, advice("The number %.24s is out of range.", n.Text)
		}
		return json.Number(n.Text), nil
	case schema.Array:
		items := make([]any, len(n.Items))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = plainValue(n.Items[i])
		}
		return items, err
	case schema.Object:
		members := make(map[string]any, len(n.Members))
		for i := 0; i < len(n.Members) && err == nil; i++ {
			members[n.Members[i].Key], err = plainValue(n.Members[i].Value)
		}
		return members, err
	default:
		return nil, nil
	}
}
