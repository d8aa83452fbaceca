package session_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/session"
)

// editPolicy changes the fixture's policy.
func (f *fixture) editPolicy(change func(*v1alpha1.ToolTierPolicySpec)) {
	policy := &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "coding"}}
	f.Edit(policy, func() { change(&policy.Spec) })
}

// holds returns nil if the text of got, such as an error's, has that part.
func holds(got any, part string) error {
	if text := fmt.Sprint(got); !strings.Contains(text, part) {
		return fmt.Errorf("got %q, want it to hold %q", text, part)
	}
	return nil
}

func TestAPodOfAnotherNamespaceIsACallerOfItsOwn(t *testing.T) {
	t.Parallel()
	f, team := newFixture(t, v1alpha1.Workspace{}), testenv.New(t)
	f.addSpares(3)
	r := f.start()
	pod, token := f.newAgentIn(team, "default")
	claim := func(name string) (session.Ticket, error) {
		return r.ask(t.Context(), session.ClaimPath, token, session.Request{Name: name})
	}
	_, err := claim("chat")
	f.Must(holds(err, "allowedNamespaces"))

	f.editPolicy(func(spec *v1alpha1.ToolTierPolicySpec) { spec.AllowedNamespaces = &metav1.LabelSelector{} })
	f.Eventually(func() error { _, err := claim("chat"); return holds(err, "serviceAccountNames") })
	f.awaitPods(0)

	f.editPolicy(func(spec *v1alpha1.ToolTierPolicySpec) {
		spec.ServiceAccountNames = append(spec.ServiceAccountNames, team.Namespace+"/default")
	})
	var ticket session.Ticket
	f.Eventually(func() error { ticket, err = claim("chat"); return err })
	if local := r.claim("chat"); local.Key == ticket.Key || local.PodKey == ticket.PodKey {
		t.Errorf("two namespaces share the session %s", local.Key)
	}

	ticket, err = claim("")
	f.Must(err)
	if owner := f.await(ticket, v1alpha1.SessionActive).OwnerReferences[0]; owner.Kind != "ToolRunner" {
		t.Errorf("the pod's own session belongs to %+v, which the garbage collector would not find", owner)
	}
	f.Idle()
	f.awaitPods(3)
	f.Must(f.Client.Delete(t.Context(), pod))
	r.stop()
	f.start()
	f.awaitPods(2)
}
