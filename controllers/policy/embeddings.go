package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// embeddingRunLimit bounds one run of requests to a provider. The vectors so far
// are then published, which keeps them over a restart, and other policies get their turn.
const embeddingRunLimit = 2 * time.Minute

// embeddingProgress is how far a policy's catalogue is embedded.
type embeddingProgress struct {
	// vectors is replaced, never changed, and version counts how often.
	vectors map[string][]byte
	version int
	missing int
	err     error
}

// embeddingJob is a catalogue to embed. The policy controller sets it and
// publishes its vectors, and the embeddings controller calls the provider.
type embeddingJob struct {
	mu sync.Mutex
	embeddingProgress
	from    inputHash
	spec    *v1alpha1.Embeddings
	config  snapshot.Embeddings
	entries []snapshot.Entry
	// cancel ends the request under way, if any.
	cancel context.CancelFunc
}

func (j *embeddingJob) reset() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stop()
	j.from, j.spec, j.entries = inputHash{}, nil, nil
	j.setVectors(nil)
}

func (j *embeddingJob) stop() {
	if j.cancel != nil {
		j.cancel()
	}
	j.err = nil
}

// setVectors keeps those of known that the job's tools need.
func (j *embeddingJob) setVectors(known map[string][]byte) {
	j.vectors, j.missing = selector.KnownVectors(j.config, j.entries, known)
	j.version++
	if j.missing == 0 {
		j.err = nil
	}
}

func notify(ctx context.Context, to chan<- event.GenericEvent, policy *v1alpha1.ToolTierPolicy) {
	select {
	case to <- event.GenericEvent{Object: policy}:
	case <-ctx.Done():
	}
}

// requestVectors returns the vectors that are known for a revision, and has the rest embedded in the background.
func (r *reconciliation) requestVectors(ctx context.Context, policy *v1alpha1.ToolTierPolicy, config *snapshot.Embeddings, revision *compile.Revision) (*embeddingProgress, error) {
	job := &r.state.embeddings
	if config == nil {
		job.reset()
		return nil, nil
	}
	job.mu.Lock()
	defer job.mu.Unlock()
	spec := policy.Spec.Discovery.Embeddings
	from := hashInputs(spec, revision)
	if job.from == from {
		return new(job.embeddingProgress), nil
	}
	known := job.vectors
	entries, err := r.compiler.Entries(r.policy.Namespace, revision)
	if err == nil && job.spec == nil {
		known, err = r.readPublishedVectors(ctx)
	}
	if err != nil {
		return nil, err
	}
	if !equality.Semantic.DeepEqual(job.spec, spec) {
		job.stop()
	}
	job.from, job.spec, job.config, job.entries = from, spec, *config, entries
	job.setVectors(known)
	if job.missing > 0 {
		notify(ctx, r.vectorsWanted, r.policy)
	}
	return new(job.embeddingProgress), nil
}

func (r *reconciliation) readPublishedVectors(ctx context.Context) (map[string][]byte, error) {
	files, err := r.store.ConfigMaps.Read(ctx, r.policy.Namespace, owned.SlotNames(r.policy.Name, snapshot.VectorSeries)...)
	known := map[string][]byte{}
	for name, data := range files {
		// The tools of a damaged part are embedded again.
		vectors, _ := snapshot.DecodeVectors(snapshot.Files{name: data})
		maps.Copy(known, vectors)
	}
	return known, err
}

// reconcileEmbeddings embeds the tools of a policy that have no vector yet.
func (o *operator) reconcileEmbeddings(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var policy v1alpha1.ToolTierPolicy
	if err := o.client.Get(ctx, req.NamespacedName, &policy); err != nil || policy.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	run, cancel := context.WithTimeout(ctx, embeddingRunLimit)
	defer cancel()
	job := &o.policies.of(&policy).embeddings
	job.mu.Lock()
	spec, config, entries, before := job.spec, job.config, job.entries, job.embeddingProgress
	job.cancel = cancel
	job.mu.Unlock()
	if before.missing == 0 {
		return ctrl.Result{}, nil
	}

	var vectors map[string][]byte
	key, err := o.providerKey(run, policy.Namespace, spec)
	if err == nil {
		vectors, err = selector.EmbedCatalogue(run, config, key, entries, before.vectors)
	}
	gained := 0
	for key := range vectors {
		if before.vectors[key] == nil {
			gained++
		}
	}
	embeddedTools.Add(float64(gained))
	// Being cancelled, or running out of time while making progress, is not the provider's fault.
	if errors.Is(run.Err(), context.Canceled) || run.Err() != nil && gained > 0 {
		err = nil
	} else if err != nil {
		embeddingFailures.Inc()
	}
	job.mu.Lock()
	job.err = err
	if gained > 0 {
		job.setVectors(vectors)
	}
	missing := job.missing
	job.mu.Unlock()
	notify(ctx, o.vectorsReady, &policy)
	if err == nil && missing > 0 {
		return ctrl.Result{RequeueAfter: gatherDelay}, nil
	}
	return ctrl.Result{}, err
}

// report sets the Embedded condition, which only a policy with embeddings has.
func (e *embeddingProgress) report(policy *v1alpha1.ToolTierPolicy, tooLarge error) {
	s := &policy.Status.CommonStatus
	if e == nil {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionEmbedded)
		missingVectors.DeleteLabelValues(policy.Namespace, policy.Name)
		return
	}
	missingVectors.WithLabelValues(policy.Namespace, policy.Name).Set(float64(e.missing))
	reason, message := "Embedded", "Every tool has its embedding."
	if e.missing > 0 {
		reason, message = "Embedding", fmt.Sprintf("%d tools wait for an embedding", e.missing)
	}
	if e.err != nil {
		reason, message = "Failed", fmt.Sprintf("%s: %v", message, e.err)
	}
	if tooLarge != nil {
		reason, message = "TooLarge", tooLarge.Error()
	}
	status.SetCondition(s, v1alpha1.ConditionEmbedded, e.missing == 0 && tooLarge == nil, reason, message)
}
