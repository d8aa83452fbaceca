package policy_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func TestDriftIsRepaired(t *testing.T) {
	f := published(t, "grep")
	f.Idle()
	damages := map[string]func(*corev1.ConfigMap){
		"deleted":    func(c *corev1.ConfigMap) { f.delete(c) },
		"unlabelled": func(c *corev1.ConfigMap) { f.Edit(c, func() { c.Labels = nil }) },
		"disowned":   func(c *corev1.ConfigMap) { f.Edit(c, func() { c.OwnerReferences = nil }) },
		"edited": func(c *corev1.ConfigMap) {
			if c.Immutable == nil {
				f.Edit(c, func() { c.Data, c.BinaryData = map[string]string{"tools.json": "[]"}, nil })
			}
		},
		"edited and frozen": func(c *corev1.ConfigMap) {
			if c.Immutable == nil {
				f.Edit(c, func() { c.Data, c.Immutable = map[string]string{"extra": ""}, new(true) })
			}
		},
	}
	all := f.configMaps("toolcrib.")
	f.Must(want("the number of ConfigMaps", len(all), 6))
	for kind, damage := range damages {
		for _, original := range all {
			damaged := original.DeepCopy()
			damage(damaged)
			f.Eventually(func() error {
				return errors.Join(f.Get(damaged), want(kind+" "+original.Name+" being whole",
					owned.FingerprintOf(damaged) == owned.FingerprintOf(&original) && maps.Equal(damaged.Labels, original.Labels) && len(damaged.OwnerReferences) == 1, true))
			})
		}
	}
	f.waitHistory(1)
}

func TestHistoryDeletedWhileTheOperatorIsDownReusesNoNumber(t *testing.T) {
	f := published(t, "grep")
	f.stop()
	f.delete(&f.configMaps(".part.")[0])
	f.start()
	f.waitHistory(1)

	f.stop()
	f.delete(&f.configMaps(".revision.")[0])
	f.describe("grep", "Not revision 1.")
	f.start()
	f.waitRevision(2)
	f.waitHistory(2)
}

func TestSomebodyElsesConfigMapIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	f := prepare(t, "grep")
	var strangers []*corev1.ConfigMap
	for _, name := range []string{"agents.revision.1", "agents.catalogue-0", "box.grants", "agents.view.default"} {
		stranger := f.configMap("toolcrib." + name)
		stranger.Data = map[string]string{"mine": "yes"}
		f.Create(stranger)
		strangers = append(strangers, stranger)
	}
	f.Create(newPolicy("unaffected"))
	f.start()
	f.Eventually(func() error { return f.Get(f.configMap(v1alpha1.ViewConfigMapName("unaffected", "default"))) })
	for i, stranger := range strangers {
		f.Eventually(func() error {
			return want("naming "+stranger.Name, strings.Contains(f.waitReason(f.policy, "NameTaken"), stranger.Name), true)
		})
		version := stranger.ResourceVersion
		f.Must(f.Get(stranger))
		f.Must(want("the stranger's version", stranger.ResourceVersion, version))
		f.delete(stranger)
		// No watch shows the deletion, so the test makes an edit instead of waiting for the next check.
		f.Edit(f.policy, func() { f.policy.Annotations = map[string]string{"try": fmt.Sprint(i)} })
	}
	f.waitRevision(1)
}

func TestAConfigMapThatAFinalizerKeepsInTheWayIsReported(t *testing.T) {
	for name, needReplacing := range map[string]func(*fixture, *corev1.ConfigMap){
		"toolcrib.agents.revision.1": func(f *fixture, _ *corev1.ConfigMap) {
			f.delete(f.policy)
			f.policy = newPolicy("agents")
			f.Create(f.policy)
		},
		"toolcrib.agents.view.default": func(f *fixture, view *corev1.ConfigMap) {
			f.Edit(view, func() { view.Data, view.Immutable = nil, new(true) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := published(t, "grep")
			held := f.configMap(name)
			f.Edit(held, func() { held.Finalizers = []string{"example.com/hold"} })
			needReplacing(f, held)
			contains(t, f.waitReason(f.policy, "Retrying"), name, "example.com/hold")
			f.Idle()

			f.Edit(held, func() { held.Finalizers = nil })
			f.Must(offers("grep")(f.waitRevision(1)))
		})
	}
}
