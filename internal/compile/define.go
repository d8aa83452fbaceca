package compile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/jq"
)

// Define returns a Tool as a revision would hold it: checked, and with every
// default applied. An error is a *catalog.FieldError.
func (c *Compiler) Define(t *v1alpha1.Tool) (*Member, error) {
	tool := c.cached(t.Namespace, t.Name)
	tool.mu.Lock()
	defer tool.mu.Unlock()
	// Files have no generation, so only the spec can tell that nothing changed.
	if reflect.DeepEqual(tool.spec, &t.Spec) {
		return tool.member, tool.err
	}
	tool.spec, tool.member = t.Spec.DeepCopy(), nil
	definition, err := define(t.ToolName(), tool.spec)
	if err == nil {
		tool.member, err = newMember(t.Name, definition)
	}
	if err == nil {
		maps.DeleteFunc(tool.prepared, func(key string, _ *preparedTool) bool { return key != tool.member.Digest })
		_, err = tool.prepare(tool.member, definition.FoldInto.Tool, nil)
		err = catalog.InField("inputSchema", err)
	}
	tool.err = err
	return tool.member, err
}

var noParameters = json.RawMessage(`{"type":"object","properties":{}}`)

func define(name string, spec *v1alpha1.ToolSpec) (catalog.Definition, error) {
	d := catalog.Definition{Tool: catalog.Tool{
		Name:        name,
		Title:       spec.Title,
		Description: spec.Description,
		Summary:     spec.Summary,
		Group:       spec.Group,
		Priority:    cmp.Or(catalog.Priority(spec.Priority), catalog.Medium),
		ReadOnly:    isReadOnly(spec),
	}}
	// An empty list and a missing one have the same digest, so both become nil.
	d.Keywords, d.Examples = append(d.Keywords, spec.Keywords...), append(d.Examples, spec.Examples...)
	if spec.Annotations != nil {
		d.Annotations = catalog.Annotations(*spec.Annotations)
	}
	if fold := spec.FoldInto; fold != nil {
		d.FoldInto = catalog.Fold{Tool: string(fold.Tool), Hint: fold.Hint}
	}
	var faults [4]error
	d.InputSchema, faults[0] = defineSchema("inputSchema", spec.InputSchema, spec.InputSchemaJSON)
	d.OutputSchema, faults[1] = defineSchema("outputSchema", spec.OutputSchema, spec.OutputSchemaJSON)
	d.Arguments, faults[2] = defineArguments(spec.Arguments, d.ReadOnly)
	d.Run, faults[3] = defineRun(spec.Run)
	if err := cmp.Or(faults[:]...); err != nil {
		return d, err
	}
	if d.InputSchema == nil && (d.Run == nil || d.Run.Builtin == "") {
		d.InputSchema = noParameters
	}
	return d, asWritten(d.Check(), spec)
}

// asWritten names a schema's field in the form that the spec uses.
func asWritten(err error, spec *v1alpha1.ToolSpec) error {
	if fault, ok := errors.AsType[*catalog.FieldError](err); ok {
		if fault.Field == "inputSchema" && spec.InputSchemaJSON != "" || fault.Field == "outputSchema" && spec.OutputSchemaJSON != "" {
			return catalog.InField(fault.Field+"JSON", fault.Err)
		}
	}
	return err
}

func isReadOnly(spec *v1alpha1.ToolSpec) bool {
	return spec.ReadOnly || spec.Run != nil && (catalog.Builtin(spec.Run.Builtin).Tool().ReadOnly || onlyReads(spec.Run.HTTP))
}

func defineSchema(field string, structured *runtime.RawExtension, text string) (json.RawMessage, error) {
	switch {
	case structured != nil && text != "":
		return nil, catalog.InField(field, fmt.Errorf("set %s or %[1]sJSON, not both", field))
	case structured != nil:
		data, err := asStored(structured.Raw)
		return data, catalog.InField(field, cmp.Or(err, checkBooleanNames(field, data)))
	case text != "":
		root, err := schema.Parse([]byte(text))
		if err != nil {
			return nil, catalog.InField(field+"JSON", err)
		}
		return root.Marshal(), nil
	}
	return nil, nil
}

func defineArguments(spec *v1alpha1.Arguments, readOnly bool) (catalog.ArgumentRules, error) {
	rules := catalog.ArgumentRules{Lenient: readOnly}
	if spec == nil {
		return rules, nil
	}
	switch spec.Validation {
	case "":
	case "Strict", "Lenient":
		rules.Lenient = spec.Validation == "Lenient"
	default:
		return rules, catalog.InField("arguments.validation", fmt.Errorf("%.40q is not Strict or Lenient", spec.Validation))
	}
	if spec.Fixed == nil {
		return rules, nil
	}
	data, err := schema.Canonical(spec.Fixed.Raw)
	if err != nil {
		return rules, catalog.InField("arguments.fixed", err)
	}
	values, err := schema.Parse(data)
	if err != nil || json.Unmarshal(data, &rules.Fixed) != nil {
		return rules, catalog.InField("arguments.fixed", errors.New("write a map from parameters to their values"))
	}
	return rules, catalog.InField("arguments.fixed", checkExact(values))
}

func defineRun(spec *v1alpha1.Run) (*catalog.Run, error) {
	if spec == nil {
		return nil, nil
	}
	request, err := defineRequest(spec.HTTP)
	if err != nil {
		return nil, err
	}
	run := &catalog.Run{
		HTTP:            request,
		Runner:          spec.Runner,
		Command:         spec.Command,
		Script:          spec.Script,
		Builtin:         catalog.Builtin(spec.Builtin),
		Stdin:           spec.Stdin,
		JQ:              spec.JQ,
		Timeout:         duration(spec.Timeout),
		KillAfterOutput: byteCount(spec.KillAfterOutput),
		KeepOutput:      byteCount(spec.KeepOutput),
	}
	if spec.MCP != nil {
		run.MCPTool = spec.MCP.Tool
	}
	if codes := sortedSet(spec.SuccessExitCodes); !slices.Equal(codes, []int32{0}) {
		for _, code := range codes {
			run.SuccessExitCodes = append(run.SuccessExitCodes, int(code))
		}
	}
	if cache := spec.Cache; cache != nil {
		run.Cache.TTL = duration(cache.TTL)
		for _, p := range cache.Prefixes {
			run.Cache.Prefixes = append(run.Cache.Prefixes, catalog.CachedPrefix{Prefix: p.Prefix, TTL: p.TTL.Duration})
		}
	}
	switch {
	case spec.Timeout != nil && run.Timeout <= 0:
		return nil, catalog.InField("run.timeout", errors.New("write a positive duration, such as 30s"))
	case spec.KillAfterOutput != nil && run.KillAfterOutput <= 0:
		return nil, catalog.InField("run.killAfterOutput", errNotPositive)
	case spec.KeepOutput != nil && run.KeepOutput <= 0:
		return nil, catalog.InField("run.keepOutput", errNotPositive)
	case run.JQ != "":
		_, err := jq.Compile(run.JQ)
		return run, catalog.InField("run.jq", err)
	}
	return run, nil
}

var errNotPositive = errors.New("write a positive number of bytes, such as 64Ki")

func duration(d *metav1.Duration) time.Duration {
	if d == nil {
		return 0
	}
	return d.Duration
}

func byteCount(q *resource.Quantity) int64 {
	if q == nil {
		return 0
	}
	return q.Value()
}

// sortedSet returns a sorted copy of values, without repeats.
func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
