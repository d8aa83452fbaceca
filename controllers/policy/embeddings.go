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
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/status"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// sitting bounds one go at a catalogue. What it achieved is then published,
// and so kept over a restart, and other policies get their turn.
const sitting = 2 * time.Minute

// embedder embeds catalogues in the background. Publishing takes the vectors
// that it has, and is woken when it has more.
type embedder struct {
	configMaps owned.ConfigMaps
	hosts      allowedHosts
	jobs       perObject[embeddingJob]
	// wanted and progressed carry policies to this controller and back.
	wanted, progressed chan event.GenericEvent
}

// embedding is how far a policy's catalogue is embedded.
type embedding struct {
	// vectors is replaced, never changed, and version counts how often.
	vectors map[string][]byte
	version int
	missing int
	err     error
}

type embeddingJob struct {
	sync.Mutex
	embedding
	from    inputs
	spec    *v1alpha1.Embeddings
	config  snapshot.Embeddings
	entries []snapshot.Entry
	// cancel ends the request under way, if any.
	cancel context.CancelFunc
}

func newEmbedder(configMaps owned.ConfigMaps, hosts []string) *embedder {
	return &embedder{configMaps: configMaps, hosts: hosts, wanted: make(chan event.GenericEvent), progressed: make(chan event.GenericEvent)}
}

func (e *embedder) watch(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("embeddings").
		WatchesRawSource(source.Channel(e.wanted, &handler.EnqueueRequestForObject{})).
		WithOptions(controllerOptions(time.Second, 5*time.Minute)).
		Complete(e)
}

func (e *embedder) forget(policy client.ObjectKey) {
	if job := e.jobs.forget(policy); job != nil {
		job.Lock()
		defer job.Unlock()
		job.stop()
	}
}

func (j *embeddingJob) stop() {
	if j.cancel != nil {
		j.cancel()
	}
}

func notify(ctx context.Context, to chan<- event.GenericEvent, policy *v1alpha1.ToolTierPolicy) {
	select {
	case to <- event.GenericEvent{Object: policy}:
	case <-ctx.Done():
	}
}

// vectorsFor returns what is known of a revision's vectors, and asks for the rest. It calls no provider.
func (e *embedder) vectorsFor(ctx context.Context, policy *v1alpha1.ToolTierPolicy, config *snapshot.Embeddings,
	revision *compile.Revision, compiler *compile.Compiler,
) (*embedding, error) {
	if config == nil {
		e.forget(client.ObjectKeyFromObject(policy))
		return nil, nil
	}
	job, spec := e.jobs.of(policy), policy.Spec.Discovery.Embeddings
	job.Lock()
	defer job.Unlock()
	from := inputsOf(spec, revision)
	if job.from == from {
		return new(job.embedding), nil
	}
	entries, err := compiler.Entries(revision)
	if err != nil {
		return nil, err
	}
	known := job.vectors
	if job.spec == nil {
		if known, err = e.readBack(ctx, policy); err != nil {
			return nil, err
		}
	}
	if !equality.Semantic.DeepEqual(job.spec, spec) {
		job.stop()
		job.err = nil
	}
	job.from, job.spec, job.config, job.entries = from, spec, *config, entries
	job.keep(known)
	if job.missing > 0 {
		notify(ctx, e.wanted, policy)
	}
	return new(job.embedding), nil
}

// readBack returns the vectors that an earlier operator published.
func (e *embedder) readBack(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (map[string][]byte, error) {
	files, err := e.configMaps.Read(ctx, policy.Namespace, owned.SlotNames(policy.Name, snapshot.VectorSeries)...)
	if err != nil {
		return nil, err
	}
	known := map[string][]byte{}
	for name, data := range files {
		// A part that somebody spoiled is embedded again.
		vectors, _ := snapshot.DecodeVectors(snapshot.Files{name: data})
		maps.Copy(known, vectors)
	}
	return known, nil
}

// keep takes, of known, the vectors that the job's tools need.
func (j *embeddingJob) keep(known map[string][]byte) {
	j.vectors, j.missing = selector.KnownVectors(j.config, j.entries, known)
	j.version++
	if j.missing == 0 {
		j.err = nil
	}
}

// Reconcile embeds what a policy lacks.
func (e *embedder) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var policy v1alpha1.ToolTierPolicy
	if err := e.configMaps.Client.Get(ctx, req.NamespacedName, &policy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	work, cancel := context.WithTimeout(ctx, sitting)
	defer cancel()
	job := e.jobs.of(&policy)
	job.Lock()
	spec, config, entries, known, missing := job.spec, job.config, job.entries, job.vectors, job.missing
	job.cancel = cancel
	job.Unlock()
	if missing == 0 {
		return ctrl.Result{}, nil
	}

	vectors, err := e.embed(work, policy.Namespace, spec, config, entries, known)
	gained := 0
	for key := range vectors {
		if known[key] == nil {
			gained++
		}
	}
	embeddedTools.Add(float64(gained))
	// Being cancelled, or running out of time while making progress, is not the provider's fault.
	interrupted := errors.Is(work.Err(), context.Canceled) || work.Err() != nil && gained > 0
	if interrupted {
		err = nil
	} else if err != nil {
		embeddingFailures.Inc()
	}
	job.Lock()
	if job.err = err; gained > 0 {
		job.keep(vectors)
	}
	missing = job.missing
	job.Unlock()
	notify(ctx, e.progressed, &policy)
	if err == nil && missing > 0 {
		return ctrl.Result{RequeueAfter: gatherDelay}, nil
	}
	return ctrl.Result{}, err
}

func (e *embedder) embed(ctx context.Context, namespace string, spec *v1alpha1.Embeddings, config snapshot.Embeddings,
	entries []snapshot.Entry, known map[string][]byte,
) (map[string][]byte, error) {
	if err := e.hosts.check(config.URL); err != nil {
		return nil, err
	}
	key, err := readProviderKey(ctx, e.configMaps.Live, namespace, spec.APIKey)
	if err != nil {
		return nil, err
	}
	return selector.EmbedCatalogue(ctx, nil, config, key, entries, known)
}

// report sets the Embedded condition, which only a policy with embeddings has.
func (e *embedding) report(policy *v1alpha1.ToolTierPolicy, unshipped string) {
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
	if unshipped != "" {
		reason, message = "TooLarge", unshipped
	}
	status.SetCondition(s, v1alpha1.ConditionEmbedded, e.missing == 0 && unshipped == "", reason, message)
}
