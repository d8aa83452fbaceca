package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/benign"
	"github.com/toolcrib/toolcrib/controllers/internal/enqueue"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
)

// The cache's indexes of Tools.
const (
	nameIndex   = "policy.name"
	runnerIndex = "policy.runner"
)

// statusesPerSecond leaves the API server to more urgent writes when thousands of Tools arrive.
const statusesPerSecond = 100

// toolReporter keeps the status of Tools. Nothing that is published waits for it.
type toolReporter struct {
	*operator
	pace *rate.Limiter
}

func (o *operator) watchTools(mgr ctrl.Manager) error {
	index := func(name string, values func(*v1alpha1.Tool) []string) error {
		return mgr.GetFieldIndexer().IndexField(context.Background(), &v1alpha1.Tool{}, name,
			func(object client.Object) []string { return values(object.(*v1alpha1.Tool)) })
	}
	r := &toolReporter{operator: o, pace: rate.NewLimiter(statusesPerSecond, statusesPerSecond)}
	options := controllerOptions(firstRetryDelay, maxRetryDelay)
	options.MaxConcurrentReconciles = 1
	return errors.Join(
		index(nameIndex, func(tool *v1alpha1.Tool) []string { return []string{tool.ToolName()} }),
		index(runnerIndex, func(tool *v1alpha1.Tool) []string {
			if tool.Spec.Run == nil {
				return nil
			}
			return []string{tool.Spec.Run.Runner}
		}),
		ctrl.NewControllerManagedBy(mgr).Named("tool").For(&v1alpha1.Tool{}).
			Watches(&v1alpha1.Tool{}, enqueue.Each(func(ctx context.Context, tool *v1alpha1.Tool, q queue) error {
				return r.wake(ctx, tool.Namespace, nameIndex, tool.ToolName(), q)
			}), changes).
			Watches(&v1alpha1.ToolRunner{}, enqueue.Each(func(ctx context.Context, runner *v1alpha1.ToolRunner, q queue) error {
				return r.wake(ctx, runner.Namespace, runnerIndex, runner.Name, q)
			}), builder.WithPredicates(predicate.Or[client.Object](isChange, runnerUpdates(func(was, is *v1alpha1.ToolRunner) bool {
				return !slices.Equal(was.Status.MissingTools, is.Status.MissingTools)
			})))).
			Watches(&v1alpha1.ToolTierPolicy{}, enqueue.Each(r.wakeSharedNames), changes).
			WithOptions(options).Complete(benign.Reconciler(r)),
	)
}

// wake enqueues the Tools that have a value in an index.
func (r *toolReporter) wake(ctx context.Context, namespace, index, value string, q queue) error {
	tools, err := r.listTools(ctx, namespace, client.MatchingFields{index: value})
	for i := range tools {
		q.Add(requestIn(&tools[i], tools[i].Name))
	}
	return err
}

// wakeSharedNames enqueues the Tools that share a name, because two of them clash only while one policy selects both.
func (r *toolReporter) wakeSharedNames(ctx context.Context, policy *v1alpha1.ToolTierPolicy, q queue) error {
	tools, err := r.listTools(ctx, policy.Namespace)
	claims := map[string]int{}
	for i := range tools {
		claims[tools[i].ToolName()]++
	}
	for i := range tools {
		if claims[tools[i].ToolName()] > 1 {
			q.Add(requestIn(policy, tools[i].Name))
		}
	}
	return err
}

// Reconcile writes a Tool's status.
func (r *toolReporter) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var before v1alpha1.Tool
	if err := r.client.Get(ctx, req.NamespacedName, &before); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	tool := before.DeepCopy()
	outcome, err := r.examine(ctx, tool)
	if err != nil {
		return ctrl.Result{}, err
	}
	outcome.Record(&tool.Status.CommonStatus, tool.Generation)
	if equality.Semantic.DeepEqual(before.Status, tool.Status) {
		return ctrl.Result{}, nil
	}
	if err := r.pace.Wait(ctx); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, status.Write(ctx, r.client, &before, tool)
}

// examine sets the Tool's token counts, and returns the first thing that is wrong with it.
func (r *toolReporter) examine(ctx context.Context, tool *v1alpha1.Tool) (status.Outcome, error) {
	member, invalid := r.compiler.Define(tool)
	if invalid != nil {
		return status.Stalled(compile.ReasonInvalid, //nolint:nilerr // The fault is the Tool's, and is its outcome.
			invalid.Error()+". A policy that has served this Tool keeps its last good definition."), nil
	}
	// Tokens are counted in one format. A tool that it cannot express may suit another, so this is no fault.
	tool.Status.Tokens = nil
	if cost, err := r.compiler.Tokens(tool.Namespace, member); err == nil {
		tool.Status.Tokens = &v1alpha1.LevelTokens{Full: int32(cost.Full), Compact: int32(cost.Compact), Stub: int32(cost.Stub)}
	}
	if clash, err := r.findClash(ctx, tool); err != nil || clash != "" {
		return status.Stalled(compile.ReasonNameConflict, clash), err
	}
	return r.examineRunner(ctx, tool.Namespace, member.Definition.Run)
}

// findClash returns why a policy gives the Tool's name to another, if one does.
func (r *toolReporter) findClash(ctx context.Context, tool *v1alpha1.Tool) (string, error) {
	sameName, err := r.listTools(ctx, tool.Namespace, client.MatchingFields{nameIndex: tool.ToolName()})
	if err != nil || len(sameName) < 2 {
		return "", err
	}
	policies, err := r.listPolicies(ctx, tool.Namespace)
	if err != nil {
		return "", err
	}
	for i := range policies {
		s, err := r.readRevisions(ctx, &policies[i])
		if err != nil {
			return "", err
		}
		// An invalid policy is reported in its own status.
		_, problems, _ := r.compiler.Revise(&policies[i], sameName, s.Latest.Content)
		for _, problem := range problems {
			if problem.Resource == tool.Name && problem.Reason == compile.ReasonNameConflict {
				return problem.Message, nil
			}
		}
	}
	return "", nil
}

func (r *toolReporter) examineRunner(ctx context.Context, namespace string, run *catalog.Run) (status.Outcome, error) {
	if run == nil {
		return status.Ready("Valid", "The agent implements this tool itself."), nil
	}
	var runner v1alpha1.ToolRunner
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: run.Runner}, &runner); err != nil || runner.DeletionTimestamp != nil {
		return status.Waiting("RunnerNotFound", fmt.Sprintf("There is no ToolRunner %q in this namespace.", run.Runner)), client.IgnoreNotFound(err)
	}
	if excesses := compile.Exceeds(run, &runner.Spec); len(excesses) > 0 {
		return status.Stalled("ExceedsRunner", strings.Join(excesses, "; ")), nil
	}
	if slices.Contains(runner.Status.MissingTools, run.MCPTool) {
		return status.Waiting("NotOnServer", fmt.Sprintf("The MCP server of ToolRunner %q lists no tool %q.", run.Runner, run.MCPTool)), nil
	}
	return status.Ready("Valid", fmt.Sprintf("It runs on ToolRunner %q.", run.Runner)), nil
}
