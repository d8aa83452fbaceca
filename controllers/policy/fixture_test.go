package policy_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/policy"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/cli"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

func TestMain(m *testing.M) {
	if os.Getenv(beTheCommandLine) != "" {
		os.Exit(cli.Main())
	}
	// These tests wait far more than they compute.
	_ = flag.Set("test.parallel", "8")
	testenv.Main(m)
}

// fixture is a namespace with the policy "agents", which selects the Tools
// that newTool makes, and the runner "box", on which they run.
type fixture struct {
	*testenv.Env
	t       testing.TB
	store   store.Store
	policy  *v1alpha1.ToolTierPolicy
	runner  *v1alpha1.ToolRunner
	options policy.Options
	stop    func()
}

// prepare makes the resources, and starts no operator.
func prepare(t testing.TB, tools ...string) *fixture {
	t.Helper()
	env := testenv.New(t)
	f := &fixture{Env: env, t: t, store: store.New(env.Client, env.Client), policy: newPolicy("agents"), runner: newRunner("box")}
	f.Create(f.policy, f.runner)
	for _, name := range tools {
		f.Create(newTool(name))
	}
	return f
}

// published makes the resources for a parallel test, and waits until an operator has published revision 1.
func published(t *testing.T, tools ...string) *fixture {
	t.Helper()
	t.Parallel()
	f := prepare(t, tools...)
	f.start()
	f.waitRevision(1)
	return f
}

func (f *fixture) setup(m *controllers.Manager) error {
	options := f.options
	options.RunnerPods = m.RunnerPods
	return policy.Setup(m, options)
}

func (f *fixture) start() { f.stop = f.Start(f.setup) }

func (f *fixture) restart() {
	f.stop()
	f.start()
}

var selected = map[string]string{"toolset": "agents", "team": "core"}

func newPolicy(name string) *v1alpha1.ToolTierPolicy {
	return &v1alpha1.ToolTierPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.ToolTierPolicySpec{Selector: metav1.LabelSelector{MatchLabels: maps.Clone(selected)}},
	}
}

func newRunner(name string) *v1alpha1.ToolRunner {
	return &v1alpha1.ToolRunner{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.ToolRunnerSpec{Image: "busybox"}}
}

func newTool(name string) *v1alpha1.Tool {
	return &v1alpha1.Tool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(selected)},
		Spec: v1alpha1.ToolSpec{
			Description:     "Print " + name + ".",
			InputSchemaJSON: `{"type":"object","properties":{"text":{"type":"string"},"count":{"type":"integer"}}}`,
			Run:             &v1alpha1.Run{Runner: "box", Command: []string{"echo", name}},
		},
	}
}

const invalidSchema = `{"type":"object","properties":{"text":{"type":"strng"}}}`

func newPod(name string, labels, annotations map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: annotations},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "busybox"}}},
	}
}

// newAgent returns a pod as the webhook leaves it, and the name of its view.
func newAgent(name string, window int) (*corev1.Pod, string) {
	view := compile.ViewRequest{ContextWindow: window}.Name()
	annotations := map[string]string{v1alpha1.ViewAnnotation: view}
	if window != 0 {
		annotations[v1alpha1.ContextWindowAnnotation] = fmt.Sprint(window)
	}
	return newPod(name, map[string]string{v1alpha1.PolicyLabel: "agents"}, annotations), view
}

func (f *fixture) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.Namespace, Name: name}
}

func (f *fixture) tool(name string) *v1alpha1.Tool { return &v1alpha1.Tool{ObjectMeta: f.named(name)} }

func (f *fixture) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: f.named(name)}
}

func (f *fixture) editTool(name string, change func(*v1alpha1.Tool)) {
	f.t.Helper()
	tool := f.tool(name)
	f.Edit(tool, func() { change(tool) })
}

func (f *fixture) describe(name, description string) {
	f.t.Helper()
	f.editTool(name, func(tool *v1alpha1.Tool) { tool.Spec.Description = description })
}

func (f *fixture) pin(reference string) {
	f.t.Helper()
	f.Edit(f.policy, func() { f.policy.Spec.PinnedRevision = reference })
}

func (f *fixture) delete(object client.Object) {
	f.t.Helper()
	f.Must(f.Client.Delete(f.t.Context(), object))
}

// mount returns what a pod of the policy would find, verified.
func (f *fixture) mount(view string) (*snapshot.Snapshot, error) {
	names := append(owned.SlotNames(f.policy.Name, snapshot.CatalogueSeries, snapshot.VectorSeries), v1alpha1.ViewConfigMapName(f.policy.Name, view))
	files, err := f.store.ConfigMaps.Read(f.t.Context(), f.Namespace, names...)
	if err != nil {
		return nil, err
	}
	return snapshot.Decode(files.Read)
}

// waitMount waits for a view to be complete, and to pass check.
func (f *fixture) waitMount(view string, check func(*snapshot.Snapshot) error) (s *snapshot.Snapshot) {
	f.t.Helper()
	f.Eventually(func() (err error) {
		if s, err = f.mount(view); err != nil {
			return err
		}
		return check(s)
	})
	return s
}

func offers(names ...string) func(*snapshot.Snapshot) error {
	return func(s *snapshot.Snapshot) error {
		var got []string
		for _, entry := range s.Catalogue.Tools {
			got = append(got, entry.Name)
		}
		return want("the catalogue", strings.Join(got, " "), strings.Join(names, " "))
	}
}

// describes checks the catalogue's first tool.
func describes(description string) func(*snapshot.Snapshot) error {
	return func(s *snapshot.Snapshot) error {
		if len(s.Catalogue.Tools) == 0 {
			return errors.New("the catalogue is empty")
		}
		return want("the description", s.Catalogue.Tools[0].Description, description)
	}
}

func want[T comparable](what string, got, wanted T) error {
	if got != wanted {
		return fmt.Errorf("%s is %v, want %v", what, got, wanted)
	}
	return nil
}

func (f *fixture) grants() (*snapshot.Grants, error) {
	names := append(owned.SlotNames("box", snapshot.GrantSeries), v1alpha1.SlotConfigMapName("box", snapshot.GrantsSlot))
	files, err := f.store.ConfigMaps.Read(f.t.Context(), f.Namespace, names...)
	if err != nil {
		return nil, err
	}
	return snapshot.DecodeGrants(files.Read)
}

// granted checks what the runner may run, each as "policy:command".
func (f *fixture) granted(commands ...string) error {
	grants, err := f.grants()
	if err != nil {
		return err
	}
	var got []string
	for _, grant := range grants.Tools {
		definition, err := grant.Decode()
		if err != nil {
			return err
		}
		for _, name := range grant.Policies {
			got = append(got, name+":"+strings.Join(definition.Run.Command, " "))
		}
	}
	slices.Sort(got)
	return want("what is granted", strings.Join(got, ", "), strings.Join(commands, ", "))
}

func (f *fixture) waitGranted(commands ...string) {
	f.t.Helper()
	f.Eventually(func() error { return f.granted(commands...) })
}

// waitRevision waits until the policy is ready at a revision, and its default view agrees.
func (f *fixture) waitRevision(number int64) *snapshot.Snapshot {
	f.t.Helper()
	f.Eventually(func() error {
		f.WaitReady(f.policy, metav1.ConditionTrue)
		return want("the revision", f.policy.Status.Revision, number)
	})
	return f.waitMount("default", func(s *snapshot.Snapshot) error {
		return errors.Join(want("the view's revision", s.Manifest.Revision, number), want("its digest", s.Manifest.Digest, f.policy.Status.Digest))
	})
}

// waitTools waits for the statuses of Tools, which come at their own pace.
func (f *fixture) waitTools(names ...string) {
	f.t.Helper()
	for _, name := range names {
		f.WaitReady(f.tool(name), metav1.ConditionTrue)
	}
}

// waitReason waits until an object is not ready for a reason, and returns the message.
func (f *fixture) waitReason(object client.Object, reason string) (message string) {
	f.t.Helper()
	f.Eventually(func() error {
		ready := f.WaitReady(object, metav1.ConditionFalse)
		message = ready.Message
		return want("the reason for "+message, ready.Reason, reason)
	})
	return message
}

func (f *fixture) history() store.History {
	f.t.Helper()
	f.Must(f.Get(f.policy))
	history, err := f.store.History(f.t.Context(), f.policy)
	f.Must(err)
	return history
}

// waitHistory waits until the history is these revisions, each readable, with no unused part.
func (f *fixture) waitHistory(numbers ...int64) {
	f.t.Helper()
	f.Eventually(func() error {
		var got []int64
		used := map[string]bool{}
		for _, record := range f.history() {
			if _, err := f.store.Read(f.t.Context(), f.policy, record); err != nil {
				return err
			}
			got = append(got, record.Number)
			for _, part := range record.Parts {
				used[part] = true
			}
		}
		return errors.Join(want("the history", fmt.Sprint(got), fmt.Sprint(numbers)), want("the number of parts", len(f.configMaps(".part.")), len(used)))
	})
}

// configMaps returns those with a text in their names.
func (f *fixture) configMaps(text string) []corev1.ConfigMap {
	f.t.Helper()
	var list corev1.ConfigMapList
	f.Must(f.Client.List(f.t.Context(), &list, client.InNamespace(f.Namespace)))
	return slices.DeleteFunc(list.Items, func(c corev1.ConfigMap) bool { return !strings.Contains(c.Name, text) })
}

// writesDuring returns the operator's writes from when it is idle until it is so again.
func (f *fixture) writesDuring(action func()) []string {
	f.t.Helper()
	f.Idle()
	before := len(f.Writes())
	action()
	f.Idle()
	return f.Writes()[before:]
}

func isWrite(request *http.Request) bool { return request.Method != http.MethodGet }

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}
