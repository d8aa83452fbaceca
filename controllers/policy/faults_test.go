package policy_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

var errInjected = errors.New("injected fault")

// failing returns an interceptor that fails the requests that match.
func failing(matches func(*http.Request) bool) func(*http.Request) error {
	return func(r *http.Request) error {
		if matches(r) {
			return errInjected
		}
		return nil
	}
}

// isStateWrite leaves out Events, which the operator does not retry.
func isStateWrite(r *http.Request) bool {
	return isWrite(r) && !strings.HasSuffix(r.URL.Path, "/events")
}

// editUnderFault makes one edit, and waits for everything that must follow
// from it: exactly one revision, its grants, its view, statuses and collection.
func (f *fixture) editUnderFault(round int, meanwhile func()) {
	f.t.Helper()
	number, word := int64(round+1), fmt.Sprint("round", round)
	f.editTool("grep", func(tool *v1alpha1.Tool) { tool.Spec.Description, tool.Spec.Run.Command = word, []string{word} })
	meanwhile()
	f.Must(describes(word)(f.waitRevision(number)))
	f.Must(f.granted("agents:echo jq", "agents:"+word))
	f.waitTools("grep", "jq")
	f.waitHistory(number-1, number)
}

func withShortHistory(t *testing.T) *fixture {
	t.Helper()
	f := published(t, "grep", "jq")
	f.Edit(f.policy, func() { f.policy.Spec.RevisionHistoryLimit = 2 })
	f.editUnderFault(1, func() {})
	return f
}

// writesPerEdit counts the new revision's part and record, the deletion of an old one's,
// the grants' part and index, the catalogue's part, the view, and two statuses.
const writesPerEdit = 10

func TestEachWriteFailingInTurn(t *testing.T) {
	f := withShortHistory(t)
	for nth := 1; nth <= writesPerEdit; nth++ {
		var writes atomic.Int64
		f.Intercept(failing(func(r *http.Request) bool { return isStateWrite(r) && writes.Add(1) == int64(nth) }))
		f.editUnderFault(nth+1, func() {})
		if writes.Load() <= int64(nth) {
			t.Errorf("write %d was not reached and tried again: there were %d", nth, writes.Load())
		}
	}
}

func TestTheOperatorStoppedBetweenAnyTwoWrites(t *testing.T) {
	f := withShortHistory(t)
	for allowed := range writesPerEdit {
		var writes atomic.Int64
		f.Intercept(failing(func(r *http.Request) bool { return isStateWrite(r) && writes.Add(1) > int64(allowed) }))
		f.editUnderFault(allowed+2, func() {
			f.Eventually(func() error { return want("having been cut off", writes.Load() > int64(allowed), true) })
			f.stop()
			f.Intercept(nil)
			f.start()
		})
	}
}

func TestAFailureIsInStatusUntilItIsOver(t *testing.T) {
	f := published(t, "grep", "jq")
	// As when a quota of ConfigMaps is used up.
	f.Intercept(failing(func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps")
	}))
	f.delete(f.tool("jq"))
	contains(t, f.waitReason(f.policy, "Retrying"), errInjected.Error())
	f.waitGranted("agents:echo grep")
	f.waitMount("default", offers("grep"))
	f.Intercept(nil)
	f.waitRevision(2)
}

func TestTwoLeadersAgreeOnEveryNumber(t *testing.T) {
	f := published(t, "grep")
	f.Start(f.setup)
	for number := int64(2); number <= 6; number++ {
		f.describe("grep", fmt.Sprint("Edit ", number))
		f.Eventually(func() error {
			s, err := f.mount("default")
			if err != nil {
				return err
			}
			return describes(fmt.Sprint("Edit ", number))(s)
		})
	}
	f.Idle()
	history := f.history()
	for i, record := range history {
		if record.Number != int64(i+1) || i > 0 && record.Digest == history[i-1].Digest {
			t.Fatalf("the history has a gap or a repeat: %+v", history)
		}
	}
	f.Must(describes("Edit 6")(f.waitRevision(history.Latest().Number)))
}

func TestAFollowerTakesOverWithNothingStale(t *testing.T) {
	t.Parallel()
	f := prepare(t, "grep", "jq")
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: testenv.OperatorNamespace, Name: testenv.OperatorName}}
	options := controllers.ManagerOptions{Namespaces: []string{f.Namespace}, Lease: client.ObjectKeyFromObject(lease)}
	stopLeader := f.StartWith(options, f.setup)
	f.waitRevision(1)
	f.StartWith(options, f.setup)

	f.delete(f.tool("jq"))
	f.waitRevision(2)
	stopLeader()
	f.describe("grep", "From the follower.")
	s := f.waitRevision(3)
	f.Must(errors.Join(offers("grep")(s), describes("From the follower.")(s), f.granted("agents:echo grep")))
	f.waitHistory(1, 2, 3)
}

func TestAnAPIServerRestart(t *testing.T) {
	f := prepare(t, "grep", "jq")
	f.start()
	f.waitRevision(1)
	// The edit is seen just before the server goes, or just after it is back.
	f.describe("grep", "Across a restart.")
	testenv.RestartAPIServer(t)
	f.Eventually(func() error { return f.Get(f.policy) })
	f.Must(describes("Across a restart.")(f.waitRevision(2)))
	f.delete(f.tool("jq"))
	f.waitGranted("agents:echo grep")
	f.waitHistory(1, 2, 3)
}

func TestANamespaceThatIsBeingDeletedGetsNoRetries(t *testing.T) {
	f := published(t, "grep")
	f.waitTools("grep")
	f.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Namespace}})
	f.Eventually(func() error {
		err := f.Client.Create(t.Context(), f.configMap("probe"), client.DryRunAll)
		return want("the namespace refusing new objects", apierrors.IsForbidden(err), true)
	})
	// No namespace controller runs here, so the test does its work.
	writes := f.writesDuring(func() {
		f.Must(f.Client.DeleteAllOf(t.Context(), &corev1.ConfigMap{}, client.InNamespace(f.Namespace)))
	})
	for _, write := range writes {
		if strings.HasSuffix(write, "/status") {
			t.Errorf("the refusal was reported as a fault: %s", write)
		}
	}
}
