package rules

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// Call is what a rule can see.
type Call struct {
	Tool      *catalog.Definition
	Caller    call.Caller
	Arguments *schema.Node
	// Upload says that the argument "content" stands for bytes that have yet to come.
	Upload bool
	// incomplete says that some defaults are missing, so that no condition can rely on the arguments.
	incomplete bool
}

// NewCall returns a bound call as its tool will take it: with the defaults that a server would add,
// and for a file tool with the path that resolve finds, so that "./a/../secrets" is no way around a rule.
func NewCall(c *call.Invocation, resolve func(path string) (string, error)) Call {
	arguments, err := c.Granted.Binder.Effective(c.Bound)
	if c.Granted.Run.Backend() == catalog.FileBackend {
		// The tool itself refuses a path that does not resolve.
		if path, err := resolve(arguments.Get("path").Str()); err == nil {
			arguments.Set("path", schema.NewString(path))
		}
	}
	return Call{Tool: &c.Granted.Definition, Caller: c.Caller, Arguments: arguments, Upload: c.Transfer != nil && c.Transfer.Upload, incomplete: err != nil}
}

type variable struct {
	kind  *cel.Type
	value func(*activation) ref.Val
}

func text(value func(*activation) string) variable {
	return variable{cel.StringType, func(a *activation) ref.Val { return types.String(value(a)) }}
}

func flag(value func(*activation) bool) variable {
	return variable{cel.BoolType, func(a *activation) ref.Val { return types.Bool(value(a)) }}
}

// variables are declared one by one, so that a misspelt field does not compile.
var variables = map[string]variable{
	"args":          {cel.MapType(cel.StringType, cel.DynType), (*activation).arguments},
	"tool.name":     text(func(a *activation) string { return a.Tool.Name }),
	"tool.group":    text(func(a *activation) string { return a.Tool.Group }),
	"tool.runner":   text(func(a *activation) string { return a.Tool.Run.Runner }),
	"tool.readOnly": flag(func(a *activation) bool { return a.Tool.IsReadOnly() }),
	"tool.destructive": flag(func(a *activation) bool {
		// As in MCP, a tool that writes is destructive unless it says otherwise.
		hint := a.Tool.Annotations.DestructiveHint
		return !a.Tool.IsReadOnly() && (hint == nil || *hint)
	}),
	"caller.serviceAccount": text(func(a *activation) string { return a.Caller.ServiceAccount }),
	"caller.namespace":      text(func(a *activation) string { return a.Caller.Namespace }),
	"caller.user":           text(func(a *activation) string { return a.Caller.User.Name }),
	"caller.groups": {cel.ListType(cel.StringType), func(a *activation) ref.Val {
		return types.NewStringList(types.DefaultTypeAdapter, a.Caller.User.Groups)
	}},
	"caller.pod":     text(func(a *activation) string { return a.Caller.PodName }),
	"caller.session": text(func(a *activation) string { return a.Caller.SessionName }),
}

func variableNames() string { return strings.Join(slices.Sorted(maps.Keys(variables)), ", ") }

// activation gives CEL a call's variables.
type activation struct {
	Call
	isSmall bool
	// converted is nil until a rule reads the arguments.
	converted ref.Val
}

func (a *activation) ResolveName(name string) (any, bool) {
	v, known := variables[name]
	if !known {
		return nil, false
	}
	return v.value(a), true
}

func (*activation) Parent() interpreter.Activation { return nil }

func (a *activation) arguments() ref.Val {
	if a.incomplete {
		return types.WrapErr(errTooCostly)
	}
	if a.converted == nil {
		members := toMembers(a.Arguments)
		if a.Upload {
			members["content"] = types.WrapErr(errUnseen)
		}
		a.converted = types.NewStringInterfaceMap(types.DefaultTypeAdapter, members)
	}
	return a.converted
}

func sizeOf(arguments *schema.Node) (size int) {
	walk(arguments, func(n *schema.Node) {
		size += 1 + len(n.Text)
		for _, m := range n.Members {
			size += len(m.Key)
		}
	})
	return size
}

func toMembers(object *schema.Node) map[string]any {
	members := make(map[string]any, len(object.Members))
	for _, m := range object.Members {
		members[m.Key] = toValue(m.Value)
	}
	return members
}

func toValue(n *schema.Node) ref.Val {
	switch n.Kind {
	case schema.Bool:
		return types.Bool(n.IsTrue())
	case schema.String:
		return types.String(n.Text)
	case schema.Number:
		return toNumber(n)
	case schema.Array:
		items := make([]ref.Val, len(n.Items))
		for i, item := range n.Items {
			items[i] = toValue(item)
		}
		return types.NewRefValList(types.DefaultTypeAdapter, items)
	case schema.Object:
		return types.NewStringInterfaceMap(types.DefaultTypeAdapter, toMembers(n))
	}
	return types.NullValue
}

// toNumber makes an integer of a whole number, however it is written, since a double would round a long ID to its neighbour's.
func toNumber(n *schema.Node) ref.Val {
	if whole, err := strconv.ParseInt(n.Text, 10, 64); err == nil {
		return types.Int(whole)
	}
	var exact big.Rat
	if n.CheckRange() == nil && exact.UnmarshalText([]byte(n.Text)) == nil && exact.IsInt() {
		if whole := exact.Num(); whole.IsInt64() {
			return types.Int(whole.Int64())
		} else if whole.IsUint64() {
			return types.Uint(whole.Uint64())
		}
	}
	return types.Double(n.Float())
}
