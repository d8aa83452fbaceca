package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Sessions returns the namespace's sessions, in the order of SortSessions.
func (n *Namespace) Sessions(ctx context.Context) ([]v1alpha1.ToolSession, error) {
	var list v1alpha1.ToolSessionList
	if err := n.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("read the cluster: %w", err)
	}
	SortSessions(list.Items)
	return list.Items, nil
}

// SortSessions sorts by the names that agents gave.
func SortSessions(sessions []v1alpha1.ToolSession) {
	slices.SortFunc(sessions, func(a, b v1alpha1.ToolSession) int {
		return cmp.Or(cmp.Compare(a.Spec.Name, b.Spec.Name), cmp.Compare(a.Name, b.Name))
	})
}

// EndSession deletes a ToolSession, unless its name has since gone to another. One that is gone already is no error.
func (n *Namespace) EndSession(ctx context.Context, name string, uid types.UID) error {
	session := &v1alpha1.ToolSession{ObjectMeta: metav1.ObjectMeta{Namespace: n.Name, Name: name}}
	return client.IgnoreNotFound(n.Client.Delete(ctx, session, client.Preconditions{UID: &uid}))
}

// ActivePods returns the pods that serve the sessions, each once, and those that were used last first.
func ActivePods(sessions []v1alpha1.ToolSession) (pods []string) {
	sessions = slices.Clone(sessions)
	slices.SortStableFunc(sessions, func(a, b v1alpha1.ToolSession) int { return b.Status.LastUsed.Compare(a.Status.LastUsed.Time) })
	seen := map[string]bool{}
	for _, s := range sessions {
		if pod := s.Status.PodName; s.Status.Phase == v1alpha1.SessionActive && !seen[pod] {
			seen[pod], pods = true, append(pods, pod)
		}
	}
	return pods
}
