package policy_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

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

func TestAToolsStatusFollowsItsRunnerAndToolsOfItsName(t *testing.T) {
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
