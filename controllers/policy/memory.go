package policy

import (
	"crypto/sha256"
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
