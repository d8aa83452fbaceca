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

// built is the files of a policy.
type built struct {
	from     inputs
	tools    int
	parts    snapshot.Files
	views    []compile.View
	warnings []string
	// err is why some views, or all of them, are missing.
	err error
	// embedding is nil for a policy without embeddings.
	embedding *embedding
	// unshipped is why the vectors were left out, if they were.
	unshipped string
}

// build returns the files of a revision. It repeats no work when nothing has changed.
func (p *pass) build(ctx context.Context, revision *compile.Revision, number int64) (built, error) {
	settings := compile.Settings(p.policy, p.runners)
	embedding, err := p.embedder.vectorsFor(ctx, p.policy, settings.Discovery.Embeddings, revision, p.compiler)
	if err != nil {
		return built{}, err
	}
	in := compile.Input{Policy: p.policy, Revision: revision, Number: number, Requests: p.plan.requests(), Runners: p.runners}
	var vectorsVersion int
	if embedding != nil {
		in.Vectors, vectorsVersion = embedding.vectors, embedding.version
	}
	if from := inputsOf([]any{p.policy.Generation, number, in.Requests, settings, vectorsVersion}, revision); from != p.memo.built.from {
		p.memo.built = p.compile(in)
		p.memo.built.from = from
	}
	p.memo.built.embedding = embedding
	return p.memo.built, nil
}

func (p *pass) compile(in compile.Input) built {
	b := built{tools: len(in.Revision.Tools)}
	out, err := p.compiler.Publish(in)
	if out == nil && errors.Is(err, snapshot.ErrTooLarge) && len(in.Vectors) > 0 {
		b.unshipped = fmt.Sprintf("discovery has only keywords, because %v: set discovery.embeddings.dimensions lower", err)
		b.warnings, in.Vectors = []string{b.unshipped}, nil
		out, err = p.compiler.Publish(in)
	}
	if b.err = err; out == nil {
		return b
	}
	b.parts, b.views, b.warnings = out.Parts, out.Views, append(b.warnings, out.Warnings...)
	for i := range b.views {
		view := &b.views[i]
		// The plan is in the files too, and is large.
		view.View = snapshot.View{}
		if len(view.CriticalDemoted) > 0 {
			view.Status.Message = fmt.Sprintf("Critical tools gave way (%s); %s", strings.Join(view.CriticalDemoted, ", "), view.Status.Message)
		}
		view.Status.Message = status.Clip(view.Status.Message)
	}
	return b
}

// publish writes what the served revision comes to. The order keeps every
// state in between usable: a tool is granted before it is offered, and a part
// is there before the manifest that names it.
func (p *pass) publish(ctx context.Context) error {
	served := p.standing.Served
	revision := served.Content.Restrict(p.policy, p.tools)
	b, err := p.build(ctx, revision, served.Number)
	if err != nil || len(b.views) == 0 {
		return err
	}
	// Grants that no retry can mend are reported, and do not hold up new pods.
	ungranted := p.grant(ctx, revision)
	if ungranted != nil && !needsAnEdit(ungranted) {
		return ungranted
	}
	if err := p.writeParts(ctx, p.policy, b.parts); err != nil {
		return err
	}
	var errs []error
	for _, view := range b.views {
		errs = append(errs, p.configMaps.WriteAnnotated(ctx, p.policy, view.Status.ConfigMap, view.Files, viewAnnotations(view.Request)))
	}
	err = errors.Join(errs...)
	if err != nil && !needsAnEdit(err) {
		return err
	}
	p.published = &b
	errs = []error{ungranted, err, p.clearSlots(ctx, p.policy, b.parts, snapshot.CatalogueSeries, snapshot.VectorSeries)}
	for _, view := range p.plan.drop {
		errs = append(errs, p.deleteOwned(ctx, p.policy, v1alpha1.ViewConfigMapName(p.policy.Name, view)))
	}
	return errors.Join(errs...)
}

// grant publishes the namespace's grants, and fails only for the runners that revision uses.
func (p *pass) grant(ctx context.Context, revision *compile.Revision) error {
	failures, err := p.publishGrants(ctx, p.policy.Namespace)
	errs := []error{err}
	for _, runner := range slices.Sorted(maps.Keys(failures)) {
		if slices.ContainsFunc(revision.Tools, func(m *compile.Member) bool { return m.Definition.Run != nil && m.Definition.Run.Runner == runner }) {
			errs = append(errs, failures[runner])
		}
	}
	return errors.Join(errs...)
}
