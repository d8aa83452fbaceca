package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// FieldError is an error in one field of a Tool's spec.
type FieldError struct {
	// Field is a path below spec, such as "run.cache".
	Field string
	Err   error
}

func (e *FieldError) Error() string { return "spec." + e.Field + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// InField returns err, if it is not nil, as a *FieldError.
func InField(field string, err error) error {
	if err == nil {
		return nil
	}
	return &FieldError{Field: field, Err: err}
}

func fieldErrorf(field, format string, args ...any) error {
	return InField(field, fmt.Errorf(format, args...))
}

// MaxNameLength is the length of the longest legal name.
const MaxNameLength = 64

var toolName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)

// IsLegalName reports whether every provider takes a tool of this name.
func IsLegalName(name string) bool { return len(name) <= MaxNameLength && toolName.MatchString(name) }

// Check returns the first reason why the tool cannot be offered, as a *FieldError.
func (d Definition) Check() error {
	t := d.withBuiltin()
	if err := cmp.Or(d.checkRun(), t.check()); err != nil {
		return err
	}
	if err := checkFixed(t.InputSchema, d.Arguments.Fixed); err != nil || d.Run == nil {
		return InField("arguments.fixed", err)
	}
	return InField("run", d.Run.checkTemplates(t.InputSchema, d.Arguments.Fixed))
}

func (t Tool) check() error {
	switch {
	case !IsLegalName(t.Name):
		return fieldErrorf("name", "%.80q is not a name that providers accept: use at most %d letters, digits, _ or -, starting with a letter or _", t.Name, MaxNameLength)
	case IsReservedName(t.Name):
		return fieldErrorf("name", "%q is one of the gateway's own tools: choose another name", t.Name)
	case strings.TrimSpace(t.Description) == "":
		return fieldErrorf("description", "say what the tool does: only a builtin tool has a description of its own")
	case !slices.Contains(Priorities(), t.Priority):
		return fieldErrorf("priority", "%.40q is not one of %v", t.Priority, Priorities())
	}
	if err := schema.Check(t.InputSchema); err != nil || t.OutputSchema == nil {
		return InField("inputSchema", err)
	}
	return InField("outputSchema", schema.Check(t.OutputSchema))
}

func (d Definition) checkRun() error {
	r := d.Run
	if r == nil {
		return nil
	}
	ways := slices.DeleteFunc([]bool{len(r.Command) > 0, r.Script != "", r.Builtin != "", r.MCPTool != "", r.HTTP != nil}, func(set bool) bool { return !set })
	switch {
	case r.Runner == "":
		return fieldErrorf("run.runner", "name the ToolRunner that runs the tool")
	case len(ways) != 1:
		return fieldErrorf("run", "set exactly one of command, script, builtin, mcp and http")
	case r.Builtin != "" && r.Builtin.Tool().InputSchema == nil:
		return fieldErrorf("run.builtin", "%.40q is not one of Shell, Start, Job, Read, Write, Edit, List and Search", r.Builtin)
	case r.Builtin != "" && d.InputSchema != nil:
		return fieldErrorf("inputSchema", "remove the input schema: a builtin tool has its own")
	case d.ReadOnly && (r.Builtin == Write || r.Builtin == Edit):
		return fieldErrorf("readOnly", "the %s builtin changes files: remove readOnly", r.Builtin)
	case d.ReadOnly && r.Backend() == JobBackend:
		return fieldErrorf("readOnly", "the %s builtin controls commands that may change files: remove readOnly", r.Builtin)
	case r.KillAfterOutput != 0 && r.Backend() == JobBackend:
		return fieldErrorf("run.killAfterOutput", "output never ends a job: remove killAfterOutput")
	case r.Stdin != "" && len(r.Command) == 0 && r.Script == "":
		return fieldErrorf("run.stdin", "stdin needs a command or a script")
	case r.JQ != "" && r.Builtin != "":
		return fieldErrorf("run.jq", "jq needs a command, a script, or an mcp or http tool")
	case r.Cache.TTL != 0 && !d.withBuiltin().ReadOnly:
		return fieldErrorf("run.cache.ttl", "only a read-only tool can be cached: set readOnly, or remove the cache")
	case len(r.Cache.Prefixes) > 0 && r.Builtin != Shell:
		return fieldErrorf("run.cache.prefixes", "prefixes are for the Shell builtin: use ttl")
	}
	return nil
}

// checkFixed refuses a value that would make every call invalid.
func checkFixed(inputSchema json.RawMessage, fixed map[string]json.RawMessage) error {
	if len(fixed) == 0 {
		return nil
	}
	compiled, err := schema.Compile(inputSchema)
	if err != nil {
		return err
	}
	input := shapeOf(compiled)
	parameters, spent := input.properties(), new(budget)
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		value, err := schema.Parse(fixed[name])
		allowed, _ := input.allowsUndeclared(name, spent)
		switch parameter, declared := parameters[name]; {
		case err != nil:
			return err
		case declared && !parameter.admits(value, spent):
			return errors.New("the value of " + name + " does not match its schema: change one of the two")
		case !declared && compiled.AdditionalProperties == false && !allowed:
			return fmt.Errorf("the schema allows no parameter %.80q: declare it, or use one of its parameters: %s", name, listNames(slices.Sorted(maps.Keys(parameters))))
		}
	}
	return nil
}

// StrayFixed returns the fixed arguments that neither the schema nor the
// command names. A misspelt one leaves the real parameter to the model.
func (d Definition) StrayFixed() []string {
	if len(d.Arguments.Fixed) == 0 {
		return nil
	}
	compiled, err := schema.Compile(d.withBuiltin().InputSchema)
	if err != nil {
		return nil
	}
	parameters, templates := shapeOf(compiled).properties(), ""
	var request *requestTemplate
	if r := d.Run; r != nil {
		templates = strings.Join(r.Command, " ") + r.Stdin + r.Script
		request, _ = parseRequest(r.HTTP) // Check reports a fault.
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Arguments.Fixed)), func(name string) bool {
		uses := []string{placeholderOpen + name + ")", placeholderOpen + name + jsonSuffix, allArguments, argumentVariable(name)}
		return parameters[name] != nil || request != nil && request.sends(name) ||
			slices.ContainsFunc(uses, func(use string) bool { return strings.Contains(templates, use) })
	})
}
