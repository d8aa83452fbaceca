package server

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

const (
	// maxRequestBytes leaves room for a call's own line beside the 8 MiB that a gateway takes.
	maxRequestBytes = 8<<20 + 4<<10
	// transferTimeout bounds reading a request, and each write of its reply, but not the call between them.
	transferTimeout = time.Minute
)

func (s *server) serveCall(w http.ResponseWriter, r *http.Request) {
	reply := &replyWriter{ResponseWriter: w, connection: http.NewResponseController(w)}
	reply.events = call.NewRelay(reply.send)
	result, err := s.call(reply, r)
	reply.events.Wait()
	s.reply(w, result, err, reply.streaming)
}

// reply ends a reply. streaming says that events have begun it.
func (s *server) reply(w http.ResponseWriter, result call.Result, err error, streaming bool) {
	if s.stopping.Load() {
		w.Header().Set("Connection", "close")
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	if err != nil {
		s.refuse(w, call.AsError(err), streaming)
		return
	}
	pieces := call.EncodeResult(result)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(pieces.Len()))
	_ = pieces.Send(w) // It fails only when the gateway has gone.
}

func (s *server) refuse(w http.ResponseWriter, refusal *call.Error, streaming bool) {
	s.refusals.WithLabelValues(string(refusal.Code)).Inc()
	if !streaming {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(refusal.HTTPStatus())
	}
	_ = json.NewEncoder(w).Encode(call.ErrorBody{Error: refusal})
}

// refuseRoute answers a gateway of another release, in a form that every release shows to its agent.
func (s *server) refuseRoute(w http.ResponseWriter, _ *http.Request) {
	refusal := call.Errorf(call.NotFound, "this pod's gateway is of another Toolcrib release than the runner: restart the agent's pod")
	s.runner.AuditRefusal(call.Caller{}, refusal)
	s.refuse(w, refusal, false)
}

func (s *server) call(reply *replyWriter, r *http.Request) (call.Result, error) {
	// The token is checked first, so that a stranger's body is never held.
	caller, err := s.identify(r)
	if err != nil {
		return s.turnAway(caller, err)
	}
	_ = reply.connection.SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := call.ReadBody(reply.ResponseWriter, r, maxRequestBytes)
	if err != nil {
		return s.turnAway(caller, err)
	}
	_ = reply.connection.SetReadDeadline(time.Time{})
	return s.run(r, caller, body, nil, reply.events.Add)
}

// run gives the runner the call that body describes.
func (s *server) run(r *http.Request, caller call.Caller, body []byte, transfer *call.Transfer, events call.Events) (call.Result, error) {
	c, err := call.DecodeInvocation(body)
	if err != nil {
		return s.turnAway(caller, call.Errorf(call.BadRequest, "cannot read the request, which may come from a newer gateway: %.200s", err))
	}
	if c.Tool == "" || len(c.Tool) > catalog.MaxNameLength {
		return s.turnAway(caller, call.Errorf(call.BadRequest, `the request's "tool" is not a tool's name`))
	}
	c.Caller, c.Transfer = caller, transfer

	ctx, span := telemetry.StartCall(telemetry.Extract(r.Context(), r.Header), caller.Policy, c.Tool, c.ID)
	ctx = rules.WithAuthority(ctx, authority{s.callers.Load().toOperator, r.Header.Get("Authorization"), r.Header.Get(session.TicketHeader)})
	result, err := s.runner.Call(ctx, c, events)
	span.End(call.Outcome(result.Status, err))
	return result, err
}

// turnAway refuses a request before the runner has seen it, and so has to log it.
func (s *server) turnAway(caller call.Caller, err error) (call.Result, error) {
	s.runner.AuditRefusal(caller, err)
	return call.Result{}, err
}

// identify checks that the caller is a pod to which the operator has given a session here.
func (s *server) identify(r *http.Request) (call.Caller, error) {
	callers := s.callers.Load()
	switch {
	case !isEncrypted(r):
		return call.Caller{}, call.Errorf(call.Forbidden, "a runner takes calls only over TLS")
	case s.stopping.Load():
		return call.Caller{}, call.Errorf(call.Unavailable, "the runner is stopping")
	case callers == nil:
		return call.Caller{}, call.Errorf(call.Unavailable, "the runner has not got the cluster's keys yet")
	}
	pod, err := callers.FromRequest(r)
	if err != nil {
		return call.Caller{}, err
	}
	if pod.PolicyNamespace != callers.namespace {
		return call.Caller{}, call.Errorf(call.Forbidden, "the caller's policy is in the namespace %.63q, and this runner serves only its own", pod.PolicyNamespace)
	}
	if pod.User, err = s.users.fromRequest(r, pod.Policy); err != nil {
		return pod.Caller(), err
	}
	ticket, err := s.tickets.admit(r.Header.Get(session.TicketHeader), callers.operator, pod)
	return ticket.Caller(pod), err
}

// replyWriter sends a call's events ahead of its result.
type replyWriter struct {
	http.ResponseWriter
	connection *http.ResponseController
	events     *call.Relay
	// streaming says that an event was sent, and with it the reply's head.
	streaming bool
}

func (w *replyWriter) send(event call.Event) {
	w.streaming = true
	_ = w.connection.SetWriteDeadline(time.Now().Add(transferTimeout))
	if call.WriteEvent(w, event) == nil {
		_ = w.connection.Flush()
	}
}
