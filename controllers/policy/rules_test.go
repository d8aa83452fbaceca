package policy_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func (f *fixture) waitRule(when string) {
	f.t.Helper()
	f.Eventually(func() error {
		grants, err := f.grants()
		if err != nil {
			return err
		}
		if rules := grants.Policies[f.policy.Name].Rules; len(rules) == 0 || rules[0].When != when {
			return fmt.Errorf("the runner has the rules %.300v", rules)
		}
		return nil
	})
}

func TestRulesAreLiveUnderAPinAndWhenBroken(t *testing.T) {
	f := published(t, "grep")
	digest := f.policy.Status.Digest
	f.pin("1")
	f.Edit(f.policy, func() { f.policy.Spec.Rules = []v1alpha1.Rule{{Name: "guard", When: "args.force", Action: "Deny"}} })
	f.waitRule("args.force")

	// This is all that a runner from before rules reads of the policies, and it refuses one that is not there.
	var old struct{ Policies map[string]any }
	head := f.configMap(v1alpha1.SlotConfigMapName(f.runner.Name, snapshot.GrantsSlot))
	f.Must(f.Get(head))
	f.Must(json.Unmarshal([]byte(head.Data[snapshot.GrantsFile]), &old))
	if len(old.Policies) > 0 {
		t.Errorf("an old runner would serve %v", old.Policies)
	}

	f.Edit(f.policy, func() { f.policy.Spec.Rules[0].When = "args.(" })
	f.waitRule("args.(")
	contains(t, f.waitReason(f.policy, "Invalid"), "rules[0].when")
	f.Must(want("the digest", f.policy.Status.Digest, digest))
}

func TestRulesThatDoNotFitTakeTheToolsAway(t *testing.T) {
	f := published(t, "grep")
	var policies []*v1alpha1.ToolTierPolicy
	for i := range 4 {
		policy := newPolicy(fmt.Sprint("large-", i))
		policies = append(policies, policy)
		for j := range 64 {
			// Each < takes six bytes in JSON.
			when := "true //" + strings.Repeat("<", 700)
			policy.Spec.Rules = append(policy.Spec.Rules, v1alpha1.Rule{Name: fmt.Sprint(j), When: when, Action: "Deny"})
		}
		if f.Create(policy); i < 3 {
			f.WaitReady(policy, metav1.ConditionTrue)
			f.Idle()
		}
	}
	for _, policy := range policies {
		contains(t, f.waitReason(policy, "TooLarge"), "the rules of the runner's policies")
	}
	f.Eventually(func() error {
		grants, err := f.grants()
		if err != nil {
			return err
		}
		return want("the policies", len(grants.Policies), 1)
	})
}
