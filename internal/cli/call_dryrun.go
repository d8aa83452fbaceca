package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// dryRun is the output of call --dry-run.
type dryRun struct {
	Action  snapshot.Action `json:"action"`
	Rule    string          `json:"rule,omitempty"`
	Message string          `json:"message,omitempty"`
	// Error is why the rule failed.
	Error string `json:"error,omitempty"`
	// Arguments are what the rules saw.
	Arguments  json.RawMessage `json:"arguments"`
	RateLimits []string        `json:"rateLimits,omitempty"`
}

// decide applies the rules as a runner would.
func (c *callCommand) decide(cmd *cobra.Command, request gateway.CallRequest) error {
	view, caller, err := c.viewAndCaller(cmd)
	if err != nil {
		return err
	}
	invocation, err := bindCall(view, request)
	if err != nil {
		return err
	}
	workspace, err := files.Open(c.workspace)
	if err != nil {
		return fmt.Errorf("--workspace: %w", err)
	}
	defer workspace.Close()
	invocation.Caller = caller
	seen := rules.NewCall(invocation, func(path string) (string, error) {
		// A policy is tested outside the pods whose paths it will meet.
		if rest, inPod := strings.CutPrefix(path+"/", podspec.WorkspaceDir+"/"); inPod {
			path = "./" + rest
		}
		return workspace.Resolve(path)
	})
	access := compile.Access(&view.Policy.Spec)
	decision := rules.NewSet(access.Rules).Decide(cmd.Context(), seen)
	result := dryRun{Action: decision.Action, Rule: decision.Rule.Name, Message: decision.Rule.Message, Arguments: []byte(rules.Canonical(seen.Arguments))}
	if decision.Err != nil {
		result.Error = decision.Err.Error()
	}
	for _, limit := range access.LimitsOn(seen.Tool.Name) {
		result.RateLimits = append(result.RateLimits, rules.DescribeLimit(limit))
	}
	if err := show(cmd, c.out, result, printDryRun); err != nil || decision.Err == nil {
		return err
	}
	return errReported
}

func (c *callCommand) viewAndCaller(cmd *cobra.Command) (view *compiled, caller call.Caller, err error) {
	user := call.User{ID: c.user.Name, Name: c.user.Name, Groups: c.user.Groups}
	caller = call.Caller{ServiceAccount: c.account, PodName: c.pod, SessionName: session.NameFor(user, c.session), User: user}
	if c.pod == "" {
		view, err = c.src.compile(cmd)
	} else {
		var pod *corev1.Pod
		if pod, err = c.choosePod(cmd); err == nil {
			policy := owned.PolicyOf(pod)
			c.src.namespace, c.src.policyName = policy.Namespace, policy.Name
			caller.PodName = identity.Qualify(policy.Namespace, pod.Namespace, pod.Name)
			caller.ServiceAccount = identity.Qualify(policy.Namespace, pod.Namespace, pod.Spec.ServiceAccountName)
			view, err = c.src.compile(cmd)
		}
	}
	if err != nil {
		return nil, caller, err
	}
	if namespace, _, isGuest := strings.Cut(caller.ServiceAccount, "/"); isGuest {
		caller.Namespace = namespace
	} else {
		caller.Namespace = view.Policy.Namespace
	}
	if accounts := view.Policy.Spec.ServiceAccountNames; caller.ServiceAccount != "" && len(accounts) > 0 && !slices.Contains(accounts, caller.ServiceAccount) {
		err = fmt.Errorf("the service account %q is not in the serviceAccountNames of the policy %q", caller.ServiceAccount, view.Policy.Name)
	} else if users := compile.Users(view.Policy, snapshot.Operator{}); users != nil && user.ID != "" {
		err = users.Admit(user)
	}
	return view, caller, err
}

func bindCall(view *compiled, request gateway.CallRequest) (*call.Invocation, error) {
	i := slices.IndexFunc(view.Revision.Tools, func(m *compile.Member) bool { return m.Definition.Name == request.Name })
	if i < 0 {
		return nil, fmt.Errorf("policy %q does not grant %q: %s", view.Policy.Name, request.Name, view.whyAbsent(request.Name))
	}
	definition := view.Revision.Tools[i].Definition
	if definition.Run == nil {
		return nil, fmt.Errorf("tool %q has no spec.run, so the agent runs it itself, and no rule applies", request.Name)
	}
	binder, binderErr := definition.Binder()
	arguments, err := call.AsObject(request.Arguments)
	if err = errors.Join(binderErr, err); err != nil {
		return nil, err
	}
	bound, err := binder.Bind(arguments)
	return &call.Invocation{Granted: &call.Granted{Definition: definition, Binder: binder}, Bound: bound}, err
}

func printDryRun(w io.Writer, d dryRun) error {
	why := "as no rule matches."
	switch {
	case d.Error != "":
		why = fmt.Sprintf("as the rule %q fails: %s", d.Rule, d.Error)
	case d.Rule != "":
		why = fmt.Sprintf("by the rule %q. %s", d.Rule, d.Message)
	}
	fmt.Fprintf(w, "%s, %s\n", d.Action, strings.TrimSpace(printable(why)))
	for _, limit := range d.RateLimits {
		fmt.Fprintf(w, "The limit is %s.\n", limit)
	}
	_, err := io.WriteString(w, rules.Display(string(d.Arguments)))
	return err
}
