// Package status records how a reconcile ended, by the kstatus conventions.
package status

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Outcome is how a reconcile ended.
type Outcome struct {
	// condition is the one among Ready, Reconciling and Stalled that is true.
	condition       string
	reason, message string
}

// Ready says that the latest spec is in force.
func Ready(reason, message string) Outcome {
	return Outcome{v1alpha1.ConditionReady, reason, message}
}

// Waiting says that what is missing should come by itself, or with a retry.
func Waiting(reason, message string) Outcome {
	return Outcome{v1alpha1.ConditionReconciling, reason, message}
}

// Stalled says that only an edit can help.
func Stalled(reason, message string) Outcome {
	return Outcome{v1alpha1.ConditionStalled, reason, message}
}

// IsReady reports whether the outcome is Ready.
func (o Outcome) IsReady() bool { return o.condition == v1alpha1.ConditionReady }

// Record sets observedGeneration, Ready, and Reconciling or Stalled while they hold.
func (o Outcome) Record(s *v1alpha1.CommonStatus, generation int64) {
	s.ObservedGeneration = generation
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if kind == o.condition || kind == v1alpha1.ConditionReady {
			SetCondition(s, kind, kind == o.condition, o.reason, o.message)
		} else {
			meta.RemoveStatusCondition(&s.Conditions, kind)
		}
	}
}

// SetCondition sets one condition, for the generation last recorded.
func SetCondition(s *v1alpha1.CommonStatus, kind string, holds bool, reason, message string) {
	Observe(s, s.ObservedGeneration, kind, holds, reason, message)
}

// Observe is SetCondition for a controller that does not record the resource's own observedGeneration.
func Observe(s *v1alpha1.CommonStatus, generation int64, kind string, holds bool, reason, message string) {
	value := metav1.ConditionFalse
	if holds {
		value = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: kind, Status: value, ObservedGeneration: generation, Reason: reason, Message: Clip(message),
	})
}

// maxMessageBytes is the limit of an Event's note, and of the messages in our status.
const maxMessageBytes = 1024

// Clip shortens a message to what status and Events can hold.
func Clip(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len("…")], "") + "…"
}

// Write stores after's status if it differs from before's. It fails with a
// conflict if before was stale, so a stale cache never undoes a newer status.
// The caller must be woken by changes of status too, for the same reason.
func Write(ctx context.Context, c client.Client, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	if err := c.Status().Update(ctx, after); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write status: %w", err)
	}
	return nil
}
