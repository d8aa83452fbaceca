package policy_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
)

func TestAnEditGetsTheNextNumberAndARevertItsOldDigest(t *testing.T) {
	f := published(t, "grep", "jq")
	f.waitGranted("agents:echo grep", "agents:echo jq")
	first := f.policy.Status.Digest

	f.describe("grep", "Search.")
	f.Must(describes("Search.")(f.waitRevision(2)))
	if f.policy.Status.Digest == first || f.policy.Status.Tools != 2 {
		t.Errorf("after an edit, the status is %+v", f.policy.Status)
	}

	f.describe("grep", "Print grep.")
	f.waitRevision(3)
	f.Must(want("the digest after a revert", f.policy.Status.Digest, first))
	f.waitHistory(1, 2, 3)
	for _, configMap := range slices.Concat(f.configMaps(".revision."), f.configMaps(".part.")) {
		if configMap.Immutable == nil || !*configMap.Immutable || !metav1.IsControlledBy(&configMap, f.policy) {
			t.Errorf("%s is not immutable and the policy's", configMap.Name)
		}
	}
}

func TestTheClusterGivesTheDigestThatFilesDo(t *testing.T) {
	f := published(t, "grep", "jq")
	revision, _, err := compile.New().Revise(newPolicy("agents"), []v1alpha1.Tool{*newTool("jq"), *newTool("grep")}, nil)
	f.Must(err)
	f.Must(want("the digest", f.policy.Status.Digest, revision.Digest))
}

func TestIdlenessAndRestartsWriteNothing(t *testing.T) {
	f := published(t, "grep", "jq", "sed")
	second := newPolicy("second")
	f.Create(second)
	f.Edit(f.policy, func() { f.policy.Spec.Models = []v1alpha1.Model{{Name: "gpt-4o"}, {Name: "tiny", ContextWindow: 1024}} })
	f.waitGranted("agents:echo grep", "agents:echo jq", "agents:echo sed", "second:echo grep", "second:echo jq", "second:echo sed")
	f.waitRevision(1)
	f.WaitReady(second, metav1.ConditionTrue)
	f.waitTools("grep", "jq", "sed")

	writes := f.writesDuring(func() {
		f.restart()
		for i := range 5 {
			note := map[string]string{"note": fmt.Sprint(i)}
			f.Edit(f.policy, func() { f.policy.Annotations = note })
			f.editTool("jq", func(tool *v1alpha1.Tool) { tool.Annotations = note })
		}
		// Its status shows that the new operator is at work.
		witness := newTool("witness")
		witness.Labels = nil
		f.Create(witness)
		f.WaitReady(witness, metav1.ConditionTrue)
	})
	if writes = slices.DeleteFunc(writes, func(w string) bool { return strings.Contains(w, "witness") }); len(writes) > 0 {
		t.Errorf("with nothing to do, the operator wrote %v", writes)
	}
}

func TestAnInvalidEditKeepsTheLastGoodDefinition(t *testing.T) {
	f := published(t, "grep", "jq")
	f.editTool("grep", func(tool *v1alpha1.Tool) {
		tool.Spec.Description, tool.Spec.InputSchemaJSON = "Broken.", invalidSchema
	})
	contains(t, f.waitReason(f.tool("grep"), compile.ReasonInvalid), "inputSchemaJSON", "last good definition")

	f.restart()
	f.describe("jq", "One bad Tool holds up no other.")
	f.Must(describes("Print grep.")(f.waitRevision(2)))
	f.waitGranted("agents:echo grep", "agents:echo jq")
	contains(t, strings.Join(f.policy.Status.Warnings, "\n"), "Tool grep", "still served")
}

func TestAPinHoldsCommandsButNotRevocations(t *testing.T) {
	f := published(t, "grep", "jq", "sed")
	f.editTool("grep", func(tool *v1alpha1.Tool) { tool.Spec.Run.Command = []string{"echo", "new"} })
	f.waitRevision(2)

	for _, reference := range []string{"1", store.ShortDigest(f.history()[0].Digest)} {
		f.pin(reference)
		f.waitRevision(1)
		f.waitGranted("agents:echo grep", "agents:echo jq", "agents:echo sed")
		if !meta.IsStatusConditionTrue(f.policy.Status.Conditions, v1alpha1.ConditionPinned) || f.policy.Status.LatestRevision != 2 {
			t.Errorf("pinned at %s, the status is %+v", reference, f.policy.Status)
		}
	}

	f.Create(newTool("awk"))
	f.delete(f.tool("jq"))
	f.editTool("sed", func(tool *v1alpha1.Tool) { delete(tool.Labels, "team") })
	f.waitGranted("agents:echo grep")
	f.waitMount("default", offers("grep"))

	f.pin("")
	f.waitGranted("agents:echo awk", "agents:echo new")
	f.waitMount("default", offers("awk", "grep"))
	f.WaitReady(f.policy, metav1.ConditionTrue)
	if meta.FindStatusCondition(f.policy.Status.Conditions, v1alpha1.ConditionPinned) != nil {
		t.Error("the Pinned condition outlived the pin")
	}
}

func TestAPinThatNamesNoRevisionKeepsWhatWasServed(t *testing.T) {
	f := published(t, "grep", "jq")
	f.pin("9")
	contains(t, f.waitReason(f.policy, "PinNotFound"), "revision 9", "Revision 1 is still served")

	f.restart()
	f.describe("grep", "Newer.")
	f.waitHistory(1, 2)
	f.delete(f.tool("jq"))
	f.waitGranted("agents:echo grep")
	f.Must(describes("Print grep.")(f.waitMount("default", offers("grep"))))
	contains(t, f.toolcrib(0, "explain grep"), "revision 9 is not in the history", "revision 1 is still served", "Print grep.")
}

func TestCollectionSparesThePinnedRevision(t *testing.T) {
	f := published(t, "grep")
	f.Edit(f.policy, func() { f.policy.Spec.PinnedRevision, f.policy.Spec.RevisionHistoryLimit = "1", 2 })
	f.waitRevision(1)
	for number := int64(2); number <= 5; number++ {
		f.describe("grep", fmt.Sprint("Edit ", number))
		f.Eventually(func() error { return want("the latest revision", f.history().Latest().Number, number) })
	}
	f.waitHistory(1, 4, 5)
	f.pin("")
	f.waitHistory(4, 5)
}

func TestARevocationWaitsForNoRevision(t *testing.T) {
	f := published(t, "grep", "jq")
	var storing atomic.Bool
	f.Intercept(func(r *http.Request) error {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps") {
			storing.Store(true)
			<-r.Context().Done()
		}
		return nil
	})
	f.describe("grep", "Never stored.")
	f.Eventually(func() error { return want("storing a revision", storing.Load(), true) })
	f.delete(f.tool("jq"))
	f.waitGranted("agents:echo grep")
}

func TestSteadyEditsArePublished(t *testing.T) {
	f := published(t, "grep")
	edits := 0
	f.Eventually(func() error {
		edits++
		f.describe("grep", fmt.Sprint("Edit ", edits))
		return want("having two more revisions", f.history().Latest().Number >= 3, true)
	})
}

func TestDeletingAPolicyRevokesItAll(t *testing.T) {
	f := published(t, "grep")
	held := newPolicy("held")
	held.Finalizers = []string{"example.com/hold"}
	f.Create(held)
	f.waitGranted("agents:echo grep", "held:echo grep")

	f.delete(held)
	f.waitGranted("agents:echo grep")
	f.stop()
	f.delete(f.policy)
	f.start()
	f.waitGranted()
}

func TestAPolicyMadeAgainStartsItsOwnHistory(t *testing.T) {
	f := published(t, "grep")
	f.describe("grep", "Second.")
	f.waitRevision(2)
	// No garbage collector runs here, so the old policy's ConfigMaps stay, as they would if it were slow.
	f.delete(f.policy)
	f.policy = newPolicy("agents")
	f.Create(f.policy)
	f.Must(describes("Second.")(f.waitRevision(1)))
	f.waitHistory(1)
	f.Eventually(func() error { return want("the number of records", len(f.configMaps(".revision.")), 1) })
}

// noise returns text that compresses to no less than five eighths of its size.
func noise(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(rand.Text())
	}
	return text.String()[:bytes]
}

// narrow leaves a series few slots, so that it is easy to overfill. The test must not be parallel.
func narrow(t *testing.T, series *snapshot.Series, slots int) {
	whole := *series
	t.Cleanup(func() { *series = whole })
	series.Slots = slots
}

// withOneSlot returns with revision 1 published, and the operator stopped.
func withOneSlot(t *testing.T, series *snapshot.Series) *fixture {
	t.Helper()
	narrow(t, series, 1)
	f := prepare(t, "grep", "jq")
	f.start()
	f.waitRevision(1)
	f.stop()
	return f
}

func TestAPolicyTooLargeForTheSlotsKeepsServing(t *testing.T) {
	f := withOneSlot(t, &snapshot.CatalogueSeries)
	for i := range 32 {
		tool := newTool(fmt.Sprint("t", i))
		tool.Labels["size"] = "large"
		// An output schema makes the catalogue large, and has no tokens to count.
		tool.Spec.OutputSchemaJSON = fmt.Sprintf(`{"type":"object","description":%q}`, noise(60_000))
		f.Create(tool)
	}
	f.start()
	contains(t, f.waitReason(f.policy, "TooLarge"), "Revision 1 is still served")
	f.waitHistory(1)

	f.delete(f.tool("jq"))
	f.waitGranted("agents:echo grep")
	f.waitMount("default", offers("grep"))

	f.Edit(f.policy, func() {
		f.policy.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "size", Operator: metav1.LabelSelectorOpDoesNotExist}}
	})
	f.waitRevision(2)
}

// dropSelectorRules imitates a cluster whose CRD is older than the operator. The test must not be parallel.
func (f *fixture) dropSelectorRules() {
	var definition unstructured.Unstructured
	definition.SetAPIVersion("apiextensions.k8s.io/v1")
	definition.SetKind("CustomResourceDefinition")
	f.Must(f.Client.Get(f.t.Context(), client.ObjectKey{Name: "tooltierpolicies.toolcrib.dev"}, &definition))
	restore, err := json.Marshal(map[string]any{"spec": definition.Object["spec"]})
	f.Must(err)
	f.t.Cleanup(func() {
		f.Must(f.Client.Patch(context.Background(), &definition, client.RawPatch(types.MergePatchType, restore)))
	})
	f.Must(f.Client.Patch(f.t.Context(), &definition, client.RawPatch(types.JSONPatchType, []byte(
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/selector/x-kubernetes-validations"}]`))))
}

func TestAnInvalidPolicyIsReported(t *testing.T) {
	f := prepare(t, "grep")
	f.dropSelectorRules()
	f.start()
	f.waitRevision(1)
	malformed := client.RawPatch(types.MergePatchType, []byte(`{"spec": {"selector": {"matchLabels": {"team": "a,b"}}}}`))
	f.Eventually(func() error { return f.Client.Patch(t.Context(), f.policy, malformed) })
	contains(t, f.waitReason(f.policy, "Invalid"), "selector", "a,b")
	f.waitGranted()
	f.waitHistory(1)
}

func TestGrantsTooLargeForTheSlotsStillRevoke(t *testing.T) {
	f := withOneSlot(t, &snapshot.GrantSeries)
	// Commands are in the grants, and not in the catalogue.
	for i := range 4 {
		tool := newTool(fmt.Sprint("t", i))
		for range 32 {
			tool.Spec.Run.Command = append(tool.Spec.Run.Command, noise(16_000))
		}
		f.Create(tool)
	}
	f.delete(f.tool("jq"))
	f.start()
	contains(t, f.waitReason(f.policy, "TooLarge"), "runner box")
	f.Must(f.granted("agents:echo grep"))
}
