package approval

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/session"
)

// query is a runner's, checked.
type query struct {
	rules.Query
	caller call.Caller
	// policy belongs to the cache, and must not be changed.
	policy *v1alpha1.ToolTierPolicy
	state  *policyState
}

// ownedByPolicy returns the metadata of an object that is deleted with the policy.
func (q *query) ownedByPolicy(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: q.policy.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "ToolTierPolicy", Name: q.policy.Name, UID: q.policy.UID,
	}}}
}

func (o *operator) handle(serve func(context.Context, *query) (rules.Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply rules.Reply
		q, err := o.read(w, r)
		if err == nil {
			reply, err = serve(r.Context(), q)
		}
		if err == nil {
			_ = json.NewEncoder(w).Encode(reply)
			return
		}
		refusal, ok := errors.AsType[*call.Error](err)
		if !ok {
			refusal = call.Errorf(call.Unavailable, "%.500v", err)
		}
		w.WriteHeader(refusal.HTTPStatus())
		_ = json.NewEncoder(w).Encode(call.ErrorBody{Error: refusal})
	}
}

// read takes a query only from the pod that serves the caller's session. An agent has the token and the ticket, but not that pod's key.
func (o *operator) read(w http.ResponseWriter, r *http.Request) (*query, error) {
	keys, err := o.Signer.Get(r.Context())
	if err != nil {
		return nil, err
	}
	pod, err := keys.FromRequest(r)
	if err != nil {
		return nil, err
	}
	ticket, err := session.Verify(r.Header.Get(session.TicketHeader), session.PublicKeyOf(o.Key))
	// The runner has verified the user, and proves below that it is the runner.
	pod.User = call.User{ID: ticket.Owner.User, Name: ticket.UserName}
	if err != nil || ticket.Ended || !ticket.Owner.Includes(pod) || !ticket.PodKey.IsPeer(r.TLS) {
		return nil, call.Errorf(call.Forbidden, "only the runner of the caller's session may ask this")
	}
	q := &query{caller: ticket.Caller(pod), policy: &v1alpha1.ToolTierPolicy{}}
	body, err := call.ReadBody(w, r, 1<<20)
	if err != nil || json.Unmarshal(body, &q.Query) != nil {
		return nil, call.Errorf(call.BadRequest, "the operator cannot read the runner's request")
	}
	if err := o.client.Get(r.Context(), client.ObjectKey{Namespace: pod.PolicyNamespace, Name: pod.Policy}, q.policy, client.UnsafeDisableDeepCopy); err != nil {
		return nil, call.Errorf(call.Forbidden, "namespace %.63q has no policy %.63q", pod.PolicyNamespace, pod.Policy)
	}
	q.state = o.stateOf(q.policy)
	return q, nil
}
