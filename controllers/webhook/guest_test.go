package webhook

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

func TestAPodOfAnotherNamespace(t *testing.T) {
	policy := func(name string, allowed *metav1.LabelSelector) *v1alpha1.ToolTierPolicy {
		keyed := &v1alpha1.Embeddings{ModelService: v1alpha1.ModelService{APIKey: &v1alpha1.SecretKey{Name: "teams-own", Key: "key"}}}
		return &v1alpha1.ToolTierPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: "platform", Name: name},
			Spec:       v1alpha1.ToolTierPolicySpec{AllowedNamespaces: allowed, Discovery: &v1alpha1.Discovery{Embeddings: keyed}},
		}
	}
	cluster := holding(nil).WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{"agents": "allowed"}}},
		policy("open", &metav1.LabelSelector{MatchLabels: map[string]string{"agents": "allowed"}}),
		policy("others", &metav1.LabelSelector{MatchLabels: map[string]string{"agents": "trusted"}}), policy("private", nil)).Build()
	injector := &Injector{Cached: cluster, Live: cluster}
	guest := func(namespace, policy string) *corev1.Pod {
		pod := agent(policy)
		annotate(v1alpha1.PolicyNamespaceAnnotation, namespace)(pod)
		return pod
	}

	volumes := injector.inject(t, guest("platform", "open")).Spec.Volumes
	expect(t, "that the catalogue is a copy", strings.Count(volumes[0].Projected.Sources[0].ConfigMap.Name, "."), 3)
	expect(t, "the credentials, of which none may be a Secret of the team", len(volumes[1].Projected.Sources), 1)
	expect(t, "the audience", volumes[1].Projected.Sources[0].ServiceAccountToken.Audience, "toolcrib.dev/policy/platform/open")

	for _, c := range []struct{ namespace, policy, want string }{
		{"platform", "others", "allowedNamespaces"},
		{"platform", "private", "allowedNamespaces"},
		{"platform", "missing", "allowedNamespaces"},
		{"plat/form", "open", "the name of a namespace"},
	} {
		if response := injector.review(encode(t, guest(c.namespace, c.policy))); response.Allowed || !strings.Contains(response.Result.Message, c.want) {
			t.Errorf("%s/%s: got %+v, want a refusal with %q", c.namespace, c.policy, response.Result, c.want)
		}
	}
}
