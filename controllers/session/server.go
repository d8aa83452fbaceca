package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/guest"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/session"
)

// server answers gateways.
type server struct {
	*operator
	// counted reports whether the index has seen every session that existed at the start.
	counted func() bool
}

// NeedLeaderElection is false, so that a new session never waits for an election.
func (*server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends. A claim that is cut off then is finished by the gateway's next one.
func (s *server) Start(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), s.counted) {
		return nil
	}
	config, err := session.ServerTLS(s.Key)
	if err != nil {
		return err
	}
	config.ClientAuth = tls.RequestClientCert
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return err
	}
	mux := cmp.Or(s.Routes, http.NewServeMux())
	mux.HandleFunc("POST "+session.ClaimPath, s.handle(s.claim))
	mux.HandleFunc("POST "+session.EndPath, s.handle(s.end))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(tls.NewListener(listener, config)); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// request is a gateway's, checked.
type request struct {
	session.Request
	pod    identity.Pod
	runner *v1alpha1.ToolRunner
	// policy belongs to the cache, and must not be changed.
	policy *v1alpha1.ToolTierPolicy
}

func (r request) key() client.ObjectKey {
	return client.ObjectKey{Namespace: r.pod.PolicyNamespace, Name: session.Key(r.Runner, session.OwnerOf(r.pod, r.Name), r.Name)}
}

func (s *server) handle(serve func(context.Context, request) (session.Claim, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var claim session.Claim
		request, err := s.read(w, r)
		if err == nil {
			claim, err = serve(r.Context(), request)
		}
		if err == nil {
			_ = json.NewEncoder(w).Encode(claim)
			return
		}
		refusal, ok := errors.AsType[*call.Error](err)
		if !ok {
			refusal = call.Errorf(call.Unavailable, "the operator cannot serve the session on runner %.63q: %v", request.Runner, err)
		}
		w.WriteHeader(refusal.HTTPStatus())
		_ = json.NewEncoder(w).Encode(call.ErrorBody{Error: refusal})
	}
}

func (s *server) read(w http.ResponseWriter, r *http.Request) (request request, err error) {
	keys, err := s.Signer.Get(r.Context())
	if err != nil {
		return request, err
	}
	if request.pod, err = keys.FromRequest(r); err != nil {
		return request, err
	}
	body, err := call.ReadBody(w, r, 1<<20)
	if err != nil || json.Unmarshal(body, &request.Request) != nil {
		return request, call.Errorf(call.BadRequest, "cannot read the request")
	}
	if err := session.CheckName(request.Name); err != nil {
		return request, err
	}

	if err := s.admit(r.Context(), &request, r.Header.Get(call.UserTokenHeader)); err != nil {
		return request, err
	}
	request.Name = session.NameFor(request.pod.User, request.Name)
	request.runner = &v1alpha1.ToolRunner{}
	err = s.client.Get(r.Context(), client.ObjectKey{Namespace: request.pod.PolicyNamespace, Name: request.Runner}, request.runner)
	if apierrors.IsNotFound(err) || request.runner.DeletionTimestamp != nil {
		return request, call.Errorf(call.NotRunnable, "the ToolRunner %.63q does not exist", request.Runner)
	}
	return request, err
}

// admit finds the request's policy and user. It refuses a caller that runners would refuse, so that it costs no pod.
func (s *server) admit(ctx context.Context, r *request, userToken string) (err error) {
	pod, policy := &r.pod, &v1alpha1.ToolTierPolicy{}
	if s.client.Get(ctx, client.ObjectKey{Namespace: pod.PolicyNamespace, Name: pod.Policy}, policy, client.UnsafeDisableDeepCopy) != nil {
		return call.Errorf(call.Forbidden, "namespace %.63q has no policy %.63q", pod.PolicyNamespace, pod.Policy)
	}
	if r.policy = policy; userToken != "" {
		if pod.User, err = s.Users.Verifier(policy).Verify(ctx, userToken); err != nil {
			return err
		}
	}
	served := compile.Served{Policy: policy}
	allowed, err := guest.Allows(ctx, s.client, policy, pod.Namespace)
	if allowed {
		served.Namespaces = []string{pod.Namespace}
	}
	return cmp.Or(err, served.Access().Admit(pod.Caller()))
}

// userSessions is how many sessions with a pod one user may have on the runner.
func (r request) userSessions() int {
	if users := r.policy.Spec.Users; users != nil && users.MaxSessions > 0 {
		return int(users.MaxSessions)
	}
	return max(r.runner.Spec.MaxSessions()/4, 1)
}

// end returns once the session's pod refuses it, so that no gateway's next call finds its files.
func (o *operator) end(ctx context.Context, r request) (session.Claim, error) {
	var s v1alpha1.ToolSession
	err := o.live.Get(ctx, r.key(), &s)
	if err == nil {
		err = o.client.Delete(ctx, &s, client.Preconditions{UID: &s.UID})
	}
	if err == nil {
		o.dismiss(ctx, &s, true)
	}
	return session.Claim{}, client.IgnoreNotFound(err)
}
