package policy_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func (f *fixture) waitViews(count int) {
	f.t.Helper()
	f.Eventually(func() error {
		return errors.Join(f.Get(f.policy), want("the number of views", len(f.configMaps(".view.")), count),
			want("the number in status", len(f.policy.Status.Views), count))
	})
}

func (f *fixture) finish(pod *corev1.Pod) {
	f.t.Helper()
	f.Must(f.Client.Status().Patch(f.t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`))))
}

func TestFiftyPodsAtOnceFindTheirViewsWhichThenGo(t *testing.T) {
	t.Parallel()
	f := prepare(t, "grep")
	f.options.UnusedViewLifetime = time.Millisecond
	f.Edit(f.policy, func() { f.policy.Spec.Models = []v1alpha1.Model{{Name: "qwen3.5:2b", ContextWindow: 4096}} })
	f.start()
	f.waitMount(compile.ViewRequest{Model: "qwen3.5:2b"}.Name(), func(s *snapshot.Snapshot) error { return want("the window", s.Manifest.ContextWindow, 4096) })

	pods := make([]*corev1.Pod, 50)
	var creating sync.WaitGroup
	for i := range pods {
		pods[i], _ = newAgent(fmt.Sprint("job-", i), 8000+i%10)
		pods[i].Namespace = f.Namespace
		creating.Go(func() {
			if err := f.Client.Create(t.Context(), pods[i]); err != nil {
				t.Error(err)
			}
		})
	}
	creating.Wait()
	// The others share these pods' views.
	for i, pod := range pods[:10] {
		f.waitMount(pod.Annotations[v1alpha1.ViewAnnotation], func(s *snapshot.Snapshot) error { return want("the window", s.Manifest.ContextWindow, 8000+i%10) })
	}

	for _, pod := range pods[1:] {
		f.finish(pod)
	}
	f.waitViews(3)
	f.delete(pods[0])
	f.waitViews(2)
}

func TestAViewStaysCurrentForItsPodAndForAWhileAfter(t *testing.T) {
	f := published(t, "grep")
	pod, view := newAgent("agent", 16000)
	f.Create(pod)
	f.waitMount(view, offers("grep"))

	f.Edit(pod, func() { pod.Annotations[v1alpha1.ContextWindowAnnotation] = "32000" })
	f.describe("grep", "The pod's mount did not follow its annotation.")
	f.waitMount(view, describes("The pod's mount did not follow its annotation."))

	f.delete(pod)
	f.restart()
	f.describe("grep", "Ready for the next pod.")
	f.waitMount(view, describes("Ready for the next pod."))
	f.waitViews(2)
}

func TestPastTheLimitAPodWaitsForAViewToFallVacant(t *testing.T) {
	f := published(t, "grep")
	var first *corev1.Pod
	for i := range 63 {
		first, _ = newAgent(fmt.Sprint("agent-", i), 8000+i)
		f.Create(first)
	}
	f.waitViews(64)
	late, view := newAgent("a-late-one", 9000)
	f.Create(late)
	contains(t, f.waitEvents("TooManyViews", 1)[0].Note, "a-late-one", "64")

	f.finish(first)
	f.waitMount(view, offers("grep"))
	f.waitViews(64)
}

// waitTouch waits for a pod's annotation to name the last write of a ConfigMap, and a step after it.
func (f *fixture) waitTouch(pod *corev1.Pod, configMap, step string) {
	f.t.Helper()
	f.Eventually(func() error {
		mounted := f.configMap(configMap)
		if err := errors.Join(f.Get(pod), f.Get(mounted)); err != nil {
			return err
		}
		stamp := pod.Annotations[v1alpha1.RefreshAnnotation]
		return want("having "+stamp, strings.HasPrefix(stamp, owned.WrittenAt(mounted).Format(time.RFC3339Nano)+"+"+step), true)
	})
}

func TestPodsAreTouchedThreeTimesAcrossARestartAndThenLeftAlone(t *testing.T) {
	t.Parallel()
	f := prepare(t, "grep")
	// These are made before anything that they mount exists.
	agent, view := newAgent("agent", 16000)
	runner := newPod("runner", map[string]string{v1alpha1.RunnerLabel: "box"}, nil)
	done, _ := newAgent("done", 16000)
	stranger := newPod("stranger", map[string]string{v1alpha1.PolicyLabel: "another"}, nil)
	f.Create(agent, runner, done, stranger)
	f.finish(done)
	viewMap, grantsMap := v1alpha1.ViewConfigMapName("agents", view), v1alpha1.SlotConfigMapName("box", snapshot.GrantsSlot)
	f.start()
	f.waitRevision(1)
	f.waitTouch(agent, viewMap, "")
	f.waitTouch(runner, grantsMap, "")

	f.describe("grep", "Edited.")
	f.waitRevision(2)
	f.waitTouch(agent, viewMap, "")
	f.restart()
	f.waitTouch(agent, viewMap, "10s")
	f.waitTouch(runner, grantsMap, "10s")
	f.waitTools("grep")
	// A pod's creation time is in whole seconds.
	time.Sleep(time.Second)

	writes := f.writesDuring(func() {
		newer, _ := newAgent("newer", 16000)
		f.Create(newer)
		f.restart()
	})
	if len(writes) > 0 {
		t.Errorf("with every mount fresh, the operator wrote %v", writes)
	}
	for _, write := range f.Writes() {
		if strings.HasSuffix(write, "/done") || strings.HasSuffix(write, "/stranger") {
			t.Errorf("a pod that reads none of this was touched: %s", write)
		}
	}
}

func TestAToolIsGrantedBeforeItIsOfferedAndPartsPrecedeManifests(t *testing.T) {
	f := published(t, "grep")
	var mu sync.Mutex
	var order []string
	f.Intercept(func(r *http.Request) error {
		if _, name, ok := strings.Cut(r.URL.Path, "/configmaps/toolcrib."); ok && isWrite(r) {
			mu.Lock()
			defer mu.Unlock()
			order = append(order, name)
		}
		return nil
	})
	f.Create(newTool("jq"))
	f.waitRevision(2)
	mu.Lock()
	defer mu.Unlock()
	f.Must(want("the order of writes", strings.Join(order, " "), "box.grants-0 box.grants agents.catalogue-0 agents.view.default"))
}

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

func TestAStrangersConfigMapIsNeverOverwritten(t *testing.T) {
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
		// No watch shows that, so an edit saves waiting for the next check.
		f.Edit(f.policy, func() { f.policy.Annotations = map[string]string{"try": fmt.Sprint(i)} })
	}
	f.waitRevision(1)
}

func (f *fixture) events(reason string) []eventsv1.Event {
	f.t.Helper()
	var list eventsv1.EventList
	f.Must(f.Client.List(f.t.Context(), &list, client.InNamespace(f.Namespace)))
	return slices.DeleteFunc(list.Items, func(e eventsv1.Event) bool { return e.Reason != reason })
}

func (f *fixture) waitEvents(reason string, count int) []eventsv1.Event {
	f.t.Helper()
	f.Eventually(func() error { return want("the number of Events for "+reason, len(f.events(reason)), count) })
	return f.events(reason)
}

func TestDemotionsAreInStatusMetricsAndEventsOnce(t *testing.T) {
	t.Parallel()
	f := prepare(t)
	for name, priority := range map[string]string{"vital": "Critical", "minor": "Low"} {
		tool := newTool(name)
		tool.Spec.Priority, tool.Spec.Description = priority, strings.Repeat("Do the one thing well. ", 150)
		f.Create(tool)
	}
	f.Edit(f.policy, func() {
		f.policy.Spec.Tiers = []v1alpha1.Tier{{Name: "all", Others: "Full", Compact: []v1alpha1.ToolName{"ghost"}}}
		f.policy.Spec.DefaultContextWindow = 100_000
		f.policy.Spec.Models = []v1alpha1.Model{{Name: "small", ContextWindow: 10_000}, {Name: "tiny", ContextWindow: 3000}}
	})
	f.start()
	f.waitRevision(1)
	contains(t, f.waitEvents("ToolsDemoted", 1)[0].Note, "small", "minor")
	critical := f.waitEvents("CriticalToolDemoted", 1)[0]
	contains(t, critical.Type+" "+critical.Note, "Warning", "tiny", "vital")
	contains(t, strings.Join(f.policy.Status.Warnings, "\n"), "ghost", "Critical")
	for _, view := range f.policy.Status.Views {
		f.Must(want("the demotions for "+view.Model, view.Demoted, map[string]int32{"small": 1, "tiny": 2}[view.Model]))
	}
	f.Eventually(func() error { return want("the metric of demoted tools", f.gauge("view_demoted_tools"), 3) })
	// An operator that stops drops the Events that it has not sent.
	f.waitEvents("Published", 1)

	f.restart()
	f.editTool("minor", func(tool *v1alpha1.Tool) { tool.Spec.Run.Command = []string{"true"} })
	f.waitRevision(2)
	f.waitEvents("Published", 2)
	f.Idle()
	for _, reason := range []string{"ToolsDemoted", "CriticalToolDemoted"} {
		if events := f.events(reason); len(events) != 1 || events[0].Series != nil {
			t.Errorf("%s was repeated: %+v", reason, events)
		}
	}

	f.delete(f.policy)
	f.Eventually(func() error { return want("the metric of a deleted policy", f.gauge("view_tokens"), 0) })
}

// gauge sums one of the operator's gauges over the test's namespace.
func (f *fixture) gauge(name string) (sum float64) {
	families, err := metrics.Registry.Gather()
	f.Must(err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if family.GetName() == "toolcrib_operator_"+name && label.GetValue() == f.Namespace {
					sum += metric.GetGauge().GetValue()
				}
			}
		}
	}
	return sum
}

func TestAToolsStatusFollowsItsRunnerAndItsNamesakes(t *testing.T) {
	f := published(t, "grep")
	grep := f.tool("grep")
	f.WaitReady(grep, metav1.ConditionTrue)
	if cost := grep.Status.Tokens; cost == nil || cost.Stub <= 0 || cost.Stub > cost.Compact || cost.Compact > cost.Full {
		t.Errorf("the tokens are %+v", cost)
	}

	slow := newTool("slow")
	slow.Spec.Run.Runner, slow.Spec.Run.Timeout = "later", &metav1.Duration{Duration: time.Hour}
	f.Create(slow)
	contains(t, f.waitReason(slow, "RunnerNotFound"), "later")
	later := newRunner("later")
	f.Create(later)
	contains(t, f.waitReason(slow, "ExceedsRunner"), "timeout", "1h")
	f.waitMount("default", func(s *snapshot.Snapshot) error {
		return want("the number of endpoints", len(s.Catalogue.Settings.Runners), 2)
	})
	f.Edit(later, func() { later.Spec.Limits.Timeout = slow.Spec.Run.Timeout })
	f.WaitReady(slow, metav1.ConditionTrue)
	f.delete(later)
	f.waitReason(slow, "RunnerNotFound")

	rival := newTool("rival")
	rival.Spec.Name, rival.Labels = "grep", nil
	f.Create(rival)
	f.WaitReady(rival, metav1.ConditionTrue)
	everything := newPolicy("everything")
	everything.Spec.Selector = metav1.LabelSelector{}
	f.Create(everything)
	contains(t, f.waitReason(rival, compile.ReasonNameConflict), "grep", "everything")
	f.delete(grep)
	f.WaitReady(rival, metav1.ConditionTrue)
	f.waitGranted("everything:echo rival")
}

func TestStatusWritesThatHangDelayNoRevision(t *testing.T) {
	f := published(t, "grep")
	f.Intercept(func(r *http.Request) error {
		if strings.Contains(r.URL.Path, "/tools/") && isWrite(r) {
			<-r.Context().Done()
		}
		return nil
	})
	f.Create(newTool("jq"), newTool("sed"))
	f.waitMount("default", offers("grep", "jq", "sed"))
}
