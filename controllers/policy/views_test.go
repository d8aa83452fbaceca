package policy_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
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

func TestPastTheLimitAPodWaitsForAViewToBeFree(t *testing.T) {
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

func TestAPodsOtherModelsGetViewsWhileItRuns(t *testing.T) {
	t.Parallel()
	f := prepare(t, "grep")
	f.options.UnusedViewLifetime = time.Millisecond
	f.start()
	view := compile.ViewRequest{Model: "claude-haiku-4-5"}.Name()
	pod := newPod("agent", map[string]string{v1alpha1.PolicyLabel: f.policy.Name}, map[string]string{
		v1alpha1.ViewAnnotation: "default", v1alpha1.OtherModelsAnnotation: "claude-haiku-4-5", v1alpha1.OtherViewsAnnotation: view,
	})
	f.Create(pod)
	f.waitMount(view, func(s *snapshot.Snapshot) error { return want("the format", s.Manifest.Format, "anthropic") })

	// The pod still mounts the view.
	f.Edit(pod, func() { delete(pod.Annotations, v1alpha1.OtherModelsAnnotation) })
	f.describe("grep", "Edited.")
	f.waitMount(view, describes("Edited."))
	f.finish(pod)
	f.waitViews(1)
}
