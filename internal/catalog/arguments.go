package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// maxCorrectionRounds bounds how deep mistakes may nest, as in a quoted object that holds a quoted number.
const maxCorrectionRounds = 4

// Binder turns a model's arguments into what one tool runs with. It is safe for concurrent use.
type Binder struct {
	validator *Validator
	input     *shape
	lenient   bool
	// forServer is set for an MCP tool.
	forServer bool
	// omitDefaults is set where a server applies its own.
	omitDefaults bool
	// freeForm is set for an MCP tool whose schema says nothing of its parameters.
	freeForm bool
	// visible are the parameters that the model may set, sorted.
	visible    []string
	parameters map[string]*shape
	// declared holds the names of the schema's properties, at any depth.
	declared map[string]bool
	// originalNames maps the names that a format may show to the parameters' own.
	originalNames map[string]string
	// looseNames holds the looseName of every parameter, fixed ones too.
	looseNames map[string]bool
	// defaults are those of the top level, and hasDefaults is false if the schema has none at any depth.
	defaults    []schema.Member
	hasDefaults bool
	// fixed is sorted by name.
	fixed   []schema.Member
	command []element
	stdin   template
	script  string
	request *requestTemplate
}

// Bound is a call that is ready to run.
type Bound struct {
	// Arguments is an object with the fixed values, and with digits and key order as
	// they came. It has the defaults too, unless a server applies those.
	Arguments *schema.Node
	// Command is Run.Command filled in.
	Command []string
	// Variables are a script's environment, as NAME=value.
	Variables []string
	Stdin     string
	// Request is Run.HTTP filled in.
	Request *BoundRequest
	// Notes tell the model about its unknown arguments.
	Notes []string

	// original is the caller's JSON, if Arguments equals it.
	original []byte
}

// JSON returns the arguments. If Bind changed nothing, these are the caller's own bytes, line breaks included.
func (b Bound) JSON() []byte {
	if b.original != nil {
		return b.original
	}
	return b.Arguments.Marshal()
}

// Binder compiles the tool's schema and templates.
func (d Definition) Binder() (*Binder, error) {
	var run Run
	if d.Run != nil {
		run = *d.Run
	}
	b, err := newBinder(d.withBuiltin().InputSchema, d.Arguments.Fixed, &run)
	if err != nil {
		return nil, err
	}
	b.lenient = d.Arguments.Lenient
	return b, nil
}

func newBinder(inputSchema json.RawMessage, fixed map[string]json.RawMessage, run *Run) (*Binder, error) {
	if len(inputSchema) == 0 {
		inputSchema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	root, err := schema.Parse(inputSchema)
	if err != nil {
		return nil, err
	}
	b := &Binder{script: run.Script, declared: map[string]bool{}, looseNames: map[string]bool{}, originalNames: map[string]string{}}
	if b.validator, err = NewValidator(inputSchema); err != nil {
		return nil, err
	}
	root.Upgrade()
	root.Walk(func(s *schema.Node) {
		b.hasDefaults = b.hasDefaults || s.Get("default") != nil
		for _, property := range s.Get("properties").Fields() {
			b.declared[property.Key] = true
		}
	})
	b.input = shapeOf(b.validator.compiled)
	b.parameters = b.input.properties()
	b.forServer = run.MCPTool != ""
	b.omitDefaults = b.forServer || run.HTTP != nil && run.HTTP.OmitDefaults
	b.freeForm = b.forServer && len(b.parameters) == 0 && root.Get("properties") == nil
	if !b.forServer {
		b.validator.unicode = nil // No server will check the value again, and the author may rely on ASCII.
	}
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		value, err := schema.Parse(fixed[name])
		if err != nil {
			return nil, fmt.Errorf("fixed argument %q: %w", name, err)
		}
		b.fixed, b.looseNames[b.looseName(name)] = append(b.fixed, schema.Member{Key: name, Value: value}), true
	}
	var spent budget
	for _, name := range slices.Sorted(maps.Keys(b.parameters)) {
		b.declare(name, &spent)
	}
	if b.stdin, err = parseStdin(run.Stdin); err != nil {
		return nil, fmt.Errorf("stdin: %w", err)
	}
	if b.request, err = parseRequest(run.HTTP); err != nil {
		return nil, err
	}
	b.command, err = parseCommand(run.Command)
	return b, err
}

func (b *Binder) declare(name string, spent *budget) {
	b.looseNames[b.looseName(name)] = true
	if b.isFixed(name) {
		return
	}
	b.visible = append(b.visible, name)
	if safe := SafeParameterName(name); safe != name && b.originalNames[safe] == "" {
		b.originalNames[safe] = name
	}
	if value := b.parameters[name].defaultValue(spent); value != nil {
		b.defaults = append(b.defaults, schema.Member{Key: name, Value: value})
	}
}

// looseName is the same for names that a script, or a server that ignores case, would take for one.
func (b *Binder) looseName(name string) string {
	if b.script != "" {
		return argumentVariable(name)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToUpper(unicode.ToLower(r))
		}
		return '_'
	}, name)
}

func (b *Binder) isVisible(name string) bool {
	_, found := slices.BinarySearch(b.visible, name)
	return found
}

func (b *Binder) isFixed(name string) bool {
	_, found := slices.BinarySearchFunc(b.fixed, name, func(m schema.Member, name string) int { return strings.Compare(m.Key, name) })
	return found
}

// Takes reports whether the model may give a parameter of this name, as written or as a format shows it.
func (b *Binder) Takes(name string) bool { return b.isVisible(name) || b.originalNames[name] != "" }

// binding is the state of one call to Bind.
type binding struct {
	*Binder
	given      *schema.Node
	spent      budget
	valuesLeft int
	// changed says that given no longer equals the caller's JSON.
	changed bool
}

// Bind completes and checks a call's arguments. An error tells the model what
// to change, and never quotes a fixed value.
func (b *Binder) Bind(raw json.RawMessage) (bound Bound, err error) {
	call := binding{Binder: b, valuesLeft: maxValues}
	if err := call.parse(raw); err != nil {
		return Bound{}, err
	}
	call.restoreNames()
	if bound.Notes, err = call.handleUnknown(); err != nil {
		return Bound{}, err
	}
	if bound.Arguments, err = call.validateAndCorrect(); err != nil {
		return Bound{}, err
	}
	if !call.changed && len(bound.Arguments.Members)+len(b.fixed) == len(call.given.Members) {
		bound.original = raw
	}
	bound.Arguments.Members = append(bound.Arguments.Members, b.fixed...)
	err = b.fill(&bound)
	return bound, err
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

func (b *binding) parse(raw json.RawMessage) (err error) {
	if len(bytes.TrimSpace(raw)) > 0 {
		b.given, err = schema.ParseLimited(raw, &b.valuesLeft)
	}
	switch {
	case err != nil:
		return modelError("The arguments cannot be read: %.200s.", err)
	case isAbsent(b.given):
		b.given, b.changed = schema.NewObject(), true
	case !b.given.Is(schema.Object):
		return modelError("Give the arguments as a JSON object.")
	}
	return nil
}

// modelError is an error that the model reads, so it is written in whole sentences.
func modelError(format string, args ...any) error { return fmt.Errorf(format, args...) }

// restoreNames undoes the renaming that a format made for its provider.
func (b *binding) restoreNames() {
	index := b.given.Index()
	for i, m := range b.given.Members {
		// The index does not see a new name, which is safe since no name is looked up twice.
		if own, renamed := b.originalNames[m.Key]; renamed && !b.isVisible(m.Key) && index.Get(own) == nil {
			b.given.Members[i].Key, b.changed = own, true
		}
	}
}

// handleUnknown refuses, drops or passes on the arguments that the schema does not name. A fixed parameter counts as one.
func (b *binding) handleUnknown() (notes []string, err error) {
	var dropped, passed []string
	b.given.Take(func(m schema.Member) bool {
		if b.isVisible(m.Key) || err != nil {
			return false
		}
		var allowed bool
		allowed, err = b.input.allowsUndeclared(m.Key, &b.spent)
		switch {
		case b.looseNames[b.looseName(m.Key)]: // "Owner" could override "owner" without being checked.
		case allowed, b.freeForm && !b.input.closed:
			return false
		case b.forServer && b.lenient && !b.input.closed:
			passed = append(passed, fmt.Sprintf("%.64q", m.Key))
			return false
		}
		dropped = append(dropped, fmt.Sprintf("%.64q", m.Key))
		return true
	})
	listed := func(names []string) string {
		return fmt.Sprintf("%s. The parameters are: %s.", listNames(names), listNames(b.visible))
	}
	switch {
	case err != nil:
		return nil, b.explain(err)
	case len(dropped) > 0 && !b.lenient:
		return nil, modelError("Remove or rename the unknown arguments: %s", listed(dropped))
	case len(dropped) > 0:
		b.changed = true
		notes = append(notes, "Ignored the unknown arguments: "+listed(dropped))
	}
	if len(passed) > 0 {
		notes = append(notes, "The tool may have ignored the unknown arguments: "+listed(passed))
	}
	return notes, nil
}

// validateAndCorrect returns the valid arguments, without the fixed values.
func (b *binding) validateAndCorrect() (*schema.Node, error) {
	fixer := corrector{arguments: b.given, declared: b.declared, valuesLeft: &b.valuesLeft}
	for round := 0; ; round++ {
		arguments := b.given
		if !b.omitDefaults {
			arguments = b.WithDefaults(b.given)
		}
		err := b.validate(arguments)
		if err == nil {
			b.trimIntegers()
			return arguments, nil
		}
		invalid, refused := errors.AsType[*jsonschema.ValidationError](err)
		if !refused || round == maxCorrectionRounds || !fixer.correct(invalid) {
			return nil, b.explain(err)
		}
		b.changed = true
	}
}

func (b *binding) validate(arguments *schema.Node) error {
	whole := schema.NewObject(slices.Clip(arguments.Members)...)
	for _, m := range b.fixed {
		// The schema may refuse a fixed value that it does not declare.
		if b.parameters[m.Key] != nil {
			whole.Members = append(whole.Members, schema.Member{Key: m.Key, Value: m.Value.Clone()})
		}
	}
	clear(b.spent.integers)
	return b.validator.validate(whole, &b.spent)
}

// trimIntegers writes 5.0 as 5 where an integer is wanted, since programs refuse the fraction.
func (b *binding) trimIntegers() {
	for number, onlyInteger := range b.spent.integers {
		if onlyInteger {
			number.Text, _, _ = strings.Cut(number.Text, ".")
			b.changed = true
		}
	}
}
