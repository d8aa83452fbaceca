package policy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

// policyState is all that the operator remembers of a policy. It only saves
// work: a new operator finds everything again in the cluster.
type policyState struct {
	// Several controllers use these three, so each has its own lock.
	burst      burst
	revisions  revisionCache
	embeddings embeddingJob

	// revised is the last generation that a revision was tried for, and problems are what that found in Tools.
	revised  int64
	problems []compile.Problem
	// rejected says why it gave no revision: the policy is invalid, or the revision with rejectedDigest is too large.
	rejected       error
	rejectedDigest string

	files       policyFiles
	packer      compile.Packer
	unusedSince map[string]time.Time
	// editedAt is when the oldest edit that is not yet published was seen.
	editedAt time.Time
}

// perObject holds a value for each object. The zero value is ready.
type perObject[T any] struct {
	mu     sync.Mutex
	values map[identity]*T
}

// identity tells an object from an earlier one of the same name.
type identity struct {
	client.ObjectKey
	uid types.UID
}

func (p *perObject[T]) of(object client.Object) *T {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.values == nil {
		p.values = map[identity]*T{}
	}
	id := identity{client.ObjectKeyFromObject(object), object.GetUID()}
	if p.values[id] == nil {
		p.values[id] = new(T)
	}
	return p.values[id]
}

// dropDeleted removes and returns the values of a namespace's objects that are deleted or replaced.
func (p *perObject[T]) dropDeleted(ctx context.Context, cache client.Reader, namespace string, into client.Object) (dropped []*T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, value := range p.values {
		if id.Namespace != namespace {
			continue
		}
		err := cache.Get(ctx, id.ObjectKey, into, client.UnsafeDisableDeepCopy)
		if apierrors.IsNotFound(err) || err == nil && (into.GetUID() != id.uid || into.GetDeletionTimestamp() != nil) {
			dropped = append(dropped, value)
			delete(p.values, id)
		}
	}
	return dropped
}

// forgetDeleted frees what was remembered of a namespace's deleted objects. It runs at the end
// of a reconcile, because the reconcile may have remembered an object that was deleted meanwhile.
func (o *operator) forgetDeleted(ctx context.Context, namespace string) {
	for _, state := range o.policies.dropDeleted(ctx, o.client, namespace, &v1alpha1.ToolTierPolicy{}) {
		state.embeddings.reset()
	}
	o.grants.dropDeleted(ctx, o.client, namespace, &v1alpha1.ToolRunner{})
	if tools, err := o.listTools(ctx, namespace); err == nil {
		o.compiler.Retain(namespace, tools)
	}
}

// inputHash identifies what a remembered result was made from.
type inputHash [sha256.Size]byte

// hashInputs hashes plain data, which cannot fail to encode, and revisions.
// It includes their tools, because a restricted revision keeps its digest.
func hashInputs(data any, revisions ...*compile.Revision) inputHash {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(data)
	for _, revision := range revisions {
		hash.Write([]byte("\n" + revision.Digest))
		for _, member := range revision.Tools {
			hash.Write([]byte(member.Digest))
		}
	}
	return inputHash(hash.Sum(nil))
}
