// Package rules decides a call by its policy's rules, and counts it against the rate
// limits. It also has what runners and the operator agree on about approvals.
package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// maxCost is what Kubernetes allows one expression.
	maxCost = 1_000_000
	// maxLoopTime ends loops that take longer than their cost says.
	maxLoopTime = 2 * time.Second
	// With arguments of up to smallBytes, a condition with no loop is cheap whatever they hold.
	smallBytes = 1 << 10
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true)}
	for name, v := range variables {
		options = append(options, cel.Variable(name, v.kind))
	}
	return cel.NewEnv(options...)
})

// condition is a rule's When, compiled.
type condition struct {
	// counted stops at maxCost. plain is nil for a condition with a loop, and otherwise saves counting when the arguments are small.
	counted, plain cel.Program
}

// Check says what is wrong with a rule's condition.
func Check(when string) error {
	_, err := compileCondition(when)
	return err
}

func compileCondition(when string) (*condition, error) {
	if when == "" {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(when)
	if faults := issues.Errors(); len(faults) > 0 {
		message := strings.TrimSuffix(faults[0].Message, " (in container '')")
		if strings.HasPrefix(message, "undeclared reference") {
			message += "; the variables are " + variableNames()
		}
		return nil, fmt.Errorf("%s (line %d, column %d)", message, faults[0].Location.Line(), faults[0].Location.Column()+1)
	}
	if kind := checked.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives a %s: write a condition, which is true or false", kind)
	}
	c := &condition{}
	c.counted, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
	if err == nil && !hasLoop(checked) {
		c.plain, err = env.Program(checked, cel.EvalOptions(cel.OptOptimize))
	}
	return c, err
}

func (c *condition) evaluate(ctx context.Context, in *activation) (ref.Val, *cel.EvalDetails, error) {
	if c.plain != nil && in.isSmall {
		return c.plain.Eval(in)
	}
	ctx, cancel := context.WithTimeout(ctx, maxLoopTime)
	defer cancel()
	return c.counted.ContextEval(ctx, in)
}

func (c *condition) holds(ctx context.Context, in *activation) (bool, error) {
	value, _, err := c.evaluate(ctx, in)
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped || errors.Is(err, context.DeadlineExceeded) {
		return false, errTooCostly
	} else if err != nil {
		return false, err
	}
	holds, isBool := value.(types.Bool)
	if !isBool {
		return false, errNotACondition
	}
	return bool(holds), nil
}

func hasLoop(checked *cel.Ast) bool {
	return len(ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.ComprehensionKind))) > 0
}

var (
	errTooCostly     = errors.New("it costs too much with these arguments")
	errNotACondition = errors.New("it gives neither true nor false")
	errBroken        = errors.New("it does not compile")
	errUnseen        = errors.New("it reads the content of an upload, which rules cannot see")
)

// Set is a policy's rules. It is safe for concurrent use.
type Set []rule

type rule struct {
	snapshot.Rule
	// condition does its work when a call first reaches the rule.
	condition func() (*condition, error)
}

// NewSet never fails: a rule that does not compile denies the calls that reach it.
func NewSet(rules []snapshot.Rule) Set {
	set := make(Set, len(rules))
	for i, r := range rules {
		set[i] = rule{r, sync.OnceValues(func() (*condition, error) { return compileCondition(r.When) })}
	}
	return set
}

// Decision is what the rules make of a call.
type Decision struct {
	Action snapshot.Action
	// Rule is the zero value if none matched.
	Rule snapshot.Rule
	// Err is why Rule failed, which denies the call. It may quote the arguments, and Fault does not.
	Err error

	position int
}

// Decide returns the decision of the first rule that matches, or Allow if none does.
func (s Set) Decide(ctx context.Context, c Call) Decision {
	in := &activation{Call: c, isSmall: sizeOf(c.Arguments) <= smallBytes}
	for i := range s {
		r := &s[i]
		if !r.Tools.Cover(c.Tool.Name) {
			continue
		}
		switch matches, err := r.matches(ctx, in); {
		case err != nil || matches && r.Action != snapshot.Allow && r.Action != snapshot.Ask:
			return Decision{snapshot.Deny, r.Rule, err, i}
		case matches:
			return Decision{r.Action, r.Rule, nil, i}
		}
	}
	return Decision{Action: snapshot.Allow, position: len(s)}
}

func (r *rule) matches(ctx context.Context, in *activation) (bool, error) {
	switch c, err := r.condition(); {
	case err != nil:
		return false, fmt.Errorf("%w: %w", errBroken, err)
	case c == nil:
		return true, nil
	default:
		return c.holds(ctx, in)
	}
}

// DecideInput decides a call that types into a job. The input could be a command for a shell, so it is also
// decided as asCommand, a call of the tool that started the job. The stricter decision stands, unless an earlier rule allows the input.
func (s Set) DecideInput(ctx context.Context, input, asCommand Call) Decision {
	own, other := s.Decide(ctx, input), s.Decide(ctx, asCommand)
	strictness := []snapshot.Action{snapshot.Allow, snapshot.Ask, snapshot.Deny}
	if own.Action == snapshot.Allow && own.position < other.position || slices.Index(strictness, other.Action) <= slices.Index(strictness, own.Action) {
		return own
	}
	return other
}

// Fault says why the rule failed, in words that reveal no value, since a fixed one is hidden from the model.
func (d Decision) Fault() string {
	if d.Err == nil {
		return ""
	}
	for _, known := range []error{errTooCostly, errNotACondition, errBroken, errUnseen} {
		if errors.Is(d.Err, known) {
			return known.Error()
		}
	}
	if key, missing := strings.CutPrefix(d.Err.Error(), "no such key: "); missing && strings.Contains(d.Rule.When, key) {
		return fmt.Sprintf("it reads %q, which the arguments lack", key)
	}
	return "it does not work on these arguments"
}
