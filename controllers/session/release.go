package session

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/session"
)

func filesLost(reason string) string {
	return fmt.Sprintf("Your workspace is new, because %s: files from earlier calls are gone.", reason)
}

// endNotice tells the model what it loses when its session ends, which on a shared workspace is nothing.
func endNotice(runner *v1alpha1.ToolRunner, reason string) string {
	switch {
	case runner.Spec.Scope() == v1alpha1.ScopeShared:
		return ""
	case runner.Spec.OnlyForwards():
		return serverLost(runner, reason)
	}
	return filesLost(reason)
}

func serverLost(runner *v1alpha1.ToolRunner, reason string) string {
	if runner.Spec.MCPServer == nil {
		return "" // A REST API keeps nothing for a session.
	}
	return fmt.Sprintf("The connection to the MCP server is new, because %s: whatever the server remembered of earlier calls is gone.", reason)
}

func filesKept(reason string) string {
	return fmt.Sprintf("Your session has moved to a new pod, because %s. The workspace's files are kept; /tmp and whatever was in memory are gone.", reason)
}

// hasFiles reports whether the session has a place of its own that outlives its pod.
func hasFiles(s *v1alpha1.ToolSession) bool { return s.Status.Volume != "" || s.Status.Directory != "" }

// releaseLost records that the session's pod, which is nil if it has gone altogether, serves it no more.
func (o *operator) releaseLost(ctx context.Context, runner *v1alpha1.ToolRunner, s *v1alpha1.ToolSession, pod *corev1.Pod) error {
	reason := "its pod was deleted"
	switch {
	case pod == nil:
	case pod.Status.Message != "":
		reason = fmt.Sprintf("its pod was stopped (%s)", status.Clip(pod.Status.Message))
	case !runnerpod.IsLeaving(pod):
		reason = "its pod stopped answering"
	case pod.DeletionTimestamp == nil:
		// A pod that the kubelet has evicted can end with no message.
		reason = "the node stopped its pod, as it does when the workspace exceeds the limit on its size"
	}
	notice := filesLost(reason)
	switch {
	case s.Status.Phase == v1alpha1.SessionPending:
		// The pod never served a call, so only an earlier loss is still to be told.
		notice = s.Status.Notice
	case runner.Spec.OnlyForwards():
		notice = serverLost(runner, reason)
	case hasFiles(s) || s.Status.Shared && runner.Spec.Workspace.ClaimName != "":
		notice = filesKept(reason)
	}
	s.Status.Message = status.Clip(reason)
	return o.release(ctx, s, hasFiles(s), notice)
}

// release takes a session's pod, and unless it keeps them its files. The
// reconciler deletes any pod of a session that its status no longer names.
func (o *operator) release(ctx context.Context, s *v1alpha1.ToolSession, keepFiles bool, notice string) error {
	last := s.DeepCopy()
	s.Status.Phase, s.Status.PodName, s.Status.Notice = v1alpha1.SessionSuspended, "", notice
	if !keepFiles {
		s.Status.Phase, s.Status.Volume, s.Status.Directory = v1alpha1.SessionEnded, "", ""
	}
	if err := o.client.Update(ctx, s); err != nil {
		return err
	}
	o.dismiss(ctx, last, !keepFiles)
	if keepFiles || last.Status.Volume == "" {
		return nil
	}
	// If the operator stops before this, the volume still goes with the ToolSession, which owns it.
	return client.IgnoreNotFound(o.client.Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: last.Status.Volume}}))
}

// dismiss tells the session's pod to cancel its calls and to refuse more. With removeFiles, one
// of the pods that mount the runner's whole claim then removes the session's directory there.
func (o *operator) dismiss(ctx context.Context, s *v1alpha1.ToolSession, removeFiles bool) {
	// A pod that is being deleted finishes its calls, and refuses new ones by itself.
	if pod, _ := o.podOf(ctx, s); pod != nil && (s.Status.Shared || belongsTo(pod, s)) && !runnerpod.IsLeaving(pod) {
		o.sendEnd(ctx, ticketOf(s, pod))
	}
	if !removeFiles || s.Status.Directory == "" {
		return
	}
	pods, err := o.unclaimed(ctx, &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Spec.Runner}}, s)
	if len(pods) == 0 {
		ctrl.LoggerFrom(ctx).Error(err, "The runner has no pod to remove the directory of a session that has ended", "directory", s.Status.Directory)
		return
	}
	ticket := ticketOf(s, &pods[0])
	ticket.Directory = s.Status.Directory
	o.sendEnd(ctx, ticket)
}

// sendEnd tells the pod that a ticket names that its session has ended. A pod that cannot be told is about to go anyway.
func (o *operator) sendEnd(ctx context.Context, ticket session.Ticket) {
	if ticket.Address == "" {
		return
	}
	ticket.Ended = true
	signed, err := ticket.Sign(o.Key)
	if err == nil {
		err = session.SendEnd(ctx, ticket.Address, ticket.Key, signed)
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Info("Cannot tell a pod that its session has ended", "session", ticket.Key, "error", err.Error())
	}
}
