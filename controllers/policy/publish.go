package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// policyFiles are the files that a policy's pods mount, and what its status says of them.
type policyFiles struct {
	from    inputHash
	tools   int
	parts   snapshot.Files
	views   []compile.View
	notices []compile.Notice
	// err is why some views, or all of them, are missing.
	err error
	// embeddings is nil for a policy without them. vectorsError is why the vectors were left out, if they were.
	embeddings   *embeddingProgress
	vectorsError error
}

// build sets state.files to those of a revision. It repeats no work when nothing has changed.
func (r *reconciliation) build(ctx context.Context, revision *compile.Revision, number int64) error {
	policy := r.embeddingsServer.complete(r.policy)
	settings := compile.Settings(policy, r.runners, r.endpoint)
	progress, err := r.requestVectors(ctx, policy, settings.Discovery.Embeddings, revision)
	if err != nil {
		return err
	}
	in := compile.Input{Policy: policy, Revision: revision, Number: number, Requests: r.plan.requests(), Runners: r.runners, Operator: r.endpoint, Packer: &r.state.packer}
	var vectorsVersion int
	if progress != nil {
		in.Vectors, vectorsVersion = progress.vectors, progress.version
	}
	files := &r.state.files
	if from := hashInputs([]any{r.policy.Generation, number, in.Requests, settings, vectorsVersion}, revision); from != files.from {
		*files = policyFiles{from: from, tools: len(revision.Tools)}
		files.compile(r.compiler, in)
	}
	files.embeddings = progress
	return nil
}

func (f *policyFiles) compile(compiler *compile.Compiler, in compile.Input) {
	out, err := compiler.Publish(in)
	if out == nil && errors.Is(err, snapshot.ErrTooLarge) && len(in.Vectors) > 0 {
		f.vectorsError = fmt.Errorf("discovery has only keywords, because %w: set discovery.embeddings.dimensions lower", err)
		in.Vectors = nil
		out, err = compiler.Publish(in)
	}
	f.err = err
	if out == nil {
		return
	}
	f.parts, f.views, f.notices = out.Parts, out.Views, out.Notices
	for i := range f.views {
		view := &f.views[i]
		view.View = snapshot.View{} // This is large, and view.Files has it too.
		if len(view.CriticalDemoted) > 0 {
			view.Status.Message = fmt.Sprintf("Critical tools were demoted (%s); %s", strings.Join(view.CriticalDemoted, ", "), view.Status.Message)
		}
		view.Status.Message = status.Clip(view.Status.Message)
	}
}

// publish writes the served revision's files. The order keeps every state in
// between usable: a tool is granted before it is offered, and a part is there
// before the manifest that names it.
func (r *reconciliation) publish(ctx context.Context) error {
	served, files := r.revisions.Served, &r.state.files
	revision := served.Content.Restrict(r.policy, r.tools)
	err := r.build(ctx, revision, served.Number)
	if err != nil || len(files.views) == 0 {
		return err
	}
	// Grants that no retry can fix are reported, and do not hold up new pods.
	grantsError := r.grant(ctx, revision)
	if grantsError != nil && !needsAnEdit(grantsError) {
		return grantsError
	}
	if err := r.writeParts(ctx, r.policy, files.parts); err != nil {
		return err
	}
	var errs []error
	for _, view := range files.views {
		errs = append(errs, r.store.ConfigMaps.WriteAnnotated(ctx, r.policy, view.Status.ConfigMap, view.Files, viewAnnotations(view.Request)))
	}
	err = errors.Join(errs...)
	if err != nil && !needsAnEdit(err) {
		return err
	}
	r.published = true
	errs = []error{grantsError, err, r.clearSlots(ctx, r.policy, files.parts, snapshot.CatalogueSeries, snapshot.VectorSeries)}
	for _, view := range r.plan.drop {
		errs = append(errs, r.deleteOwned(ctx, r.policy, v1alpha1.ViewConfigMapName(r.policy.Name, view)))
	}
	return errors.Join(errs...)
}

// grant publishes the namespace's grants, and fails only for the runners that revision uses.
func (r *reconciliation) grant(ctx context.Context, revision *compile.Revision) error {
	failures, err := r.publishGrants(ctx, r.policy.Namespace)
	errs := []error{err}
	for _, runner := range slices.Sorted(maps.Keys(failures)) {
		if slices.ContainsFunc(revision.Tools, func(m *compile.Member) bool { return m.Definition.Run != nil && m.Definition.Run.Runner == runner }) {
			errs = append(errs, failures[runner])
		}
	}
	return errors.Join(errs...)
}
