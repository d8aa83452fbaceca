package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/listing"
)

// maxMissingTools is the status's limit.
const maxMissingTools = 2048

func hasReport(runner *v1alpha1.ToolRunner) bool {
	return meta.FindStatusCondition(runner.Status.Conditions, v1alpha1.ConditionListed) != nil || len(runner.Status.MissingTools) > 0
}

// report writes this controller's part of the status. The runner's own controller makes Ready of it.
func (r *reconciliation) report(ctx context.Context, before *v1alpha1.ToolRunner, problem error) error {
	s := &r.runner.Status
	r.recordListed(problem)
	if r.runner.Spec.MCPServer == nil || r.names != nil {
		s.MissingTools = r.missingTools()
	}
	was, is := cmp.Or(before.Status.Import, &v1alpha1.ImportStatus{}), cmp.Or(s.Import, &v1alpha1.ImportStatus{})
	heldNote := fmt.Sprintf("Held until it is accepted: %s. Run toolcrib review %s", r.held, r.runner.Name)
	if is.Held == 0 {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionHeld)
	} else if r.held.Held() > 0 {
		r.setCondition(v1alpha1.ConditionHeld, metav1.ConditionTrue, "SourceChanged", heldNote)
	}
	if err := status.Write(ctx, r.client, before, r.runner); err != nil {
		return err
	}
	if is.Accepted != "" && (is.Accepted != was.Accepted || is.Tools != was.Tools) {
		r.events.Eventf(r.runner, nil, corev1.EventTypeNormal, "Imported", "Import", "Made %d Tools of the listing %s", is.Tools, is.Accepted)
	}
	if is.Held > 0 && (is.Listed != was.Listed || was.Held == 0) {
		r.events.Eventf(r.runner, nil, corev1.EventTypeWarning, "ChangesHeld", "Import", "%s", status.Clip(heldNote))
	}
	return nil
}

func (r *reconciliation) recordListed(problem error) {
	conditions := &r.runner.Status.Conditions
	last := meta.FindStatusCondition(*conditions, v1alpha1.ConditionListed)
	fail := func(reason string, err error) {
		r.setCondition(v1alpha1.ConditionListed, metav1.ConditionFalse, reason, err.Error())
	}
	needsEdit, isStalled := errors.AsType[stalled](problem)
	_, fromServer := errors.AsType[listing.ServerError](r.failure)
	switch {
	case isStalled:
		fail(needsEdit.reason, problem)
	case problem != nil:
		fail("WriteFailed", problem)
	case r.answeredFor != runnerpod.Digest(r.runner):
		// An operator that has just started keeps what the last one found, until a pod answers.
		if last != nil && (last.ObservedGeneration != r.runner.Generation || last.Reason == "WriteFailed") {
			meta.RemoveStatusCondition(conditions, v1alpha1.ConditionListed)
		}
	case fromServer:
		fail("ServerFailed", r.failure)
	case r.failure != nil:
		fail("PodUnreachable", r.failure)
	default:
		r.setCondition(v1alpha1.ConditionListed, metav1.ConditionTrue, "Answered", "the server answers")
	}
}

func (r *reconciliation) setCondition(kind string, value metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&r.runner.Status.Conditions, metav1.Condition{
		Type: kind, Status: value, ObservedGeneration: r.runner.Generation, Reason: reason, Message: status.Clip(message),
	})
}

// missingTools leaves out imported Tools, which go when the server drops them.
func (r *reconciliation) missingTools() []string {
	missing := sets.New[string]()
	for i := range r.tools {
		run := r.tools[i].Spec.Run
		if run != nil && run.Runner == r.runner.Name && run.MCP != nil && !r.names.Has(run.MCP.Tool) && !review.IsImported(r.runner, &r.tools[i]) {
			missing.Insert(run.MCP.Tool)
		}
	}
	if r.runner.Spec.MCPServer == nil || missing.Len() == 0 {
		return nil
	}
	return sets.List(missing)[:min(missing.Len(), maxMissingTools)]
}
