package policy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

// perObject holds what is remembered of each object to save work. All of it
// can be found again in the cluster. The zero value is ready.
type perObject[T any] struct {
	mu      sync.Mutex
	entries map[client.ObjectKey]*remembered[T]
}

type remembered[T any] struct {
	uid   types.UID
	value T
}

// of starts afresh for an object that has replaced another of its name.
func (p *perObject[T]) of(object client.Object) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := client.ObjectKeyFromObject(object)
	if entry := p.entries[key]; entry == nil || entry.uid != object.GetUID() {
		if p.entries == nil {
			p.entries = map[client.ObjectKey]*remembered[T]{}
		}
		p.entries[key] = &remembered[T]{uid: object.GetUID()}
	}
	return &p.entries[key].value
}

// forget returns what was remembered, if anything.
func (p *perObject[T]) forget(key client.ObjectKey) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.entries[key]
	if entry == nil {
		return nil
	}
	delete(p.entries, key)
	return &entry.value
}

func (p *perObject[T]) keys() []client.ObjectKey {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.entries))
}

// sweepEvery is how long the memory of a deleted object can outlast it.
const sweepEvery = time.Minute

// sweep forgets deleted objects. Doing that at the deletion is not enough, as
// another controller that is in the middle of a pass remembers them again.
func (o *operator) sweep(ctx context.Context) {
	gone := func(keys []client.ObjectKey, into client.Object) []client.ObjectKey {
		return slices.DeleteFunc(keys, func(key client.ObjectKey) bool {
			return !apierrors.IsNotFound(o.client.Get(ctx, key, into, client.UnsafeDisableDeepCopy))
		})
	}
	for _, key := range gone(slices.Concat(o.ledger.inUse.keys(), o.embedder.jobs.keys()), &v1alpha1.ToolTierPolicy{}) {
		o.forgetPolicy(key)
	}
	for _, key := range gone(o.grants.keys(), &v1alpha1.ToolRunner{}) {
		o.grants.forget(key)
	}
	for _, key := range gone(o.compiler.KnownTools(), &v1alpha1.Tool{}) {
		o.compiler.ForgetTool(key.Namespace, key.Name)
	}
}

// inputs identifies what a remembered result was made from.
type inputs [sha256.Size]byte

// inputsOf hashes plain data, which cannot fail to encode, and revisions, which may be restricted.
func inputsOf(data any, revisions ...*compile.Revision) (sum inputs) {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(data)
	line := make([]byte, 0, 128)
	for _, revision := range revisions {
		hash.Write([]byte("\n" + revision.Digest))
		for _, member := range revision.Tools {
			hash.Write(append(line, member.Digest...))
		}
	}
	return inputs(hash.Sum(nil))
}
