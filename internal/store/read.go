package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Read returns a stored revision, verified against its digest.
func (s Store) Read(ctx context.Context, policy *v1alpha1.ToolTierPolicy, record Record) (*compile.Revision, error) {
	return s.Reader(policy).Read(ctx, record)
}

// Reader reads several revisions of one policy. It fetches and decodes only what
// each does not share with the last. It is safe for concurrent use.
type Reader struct {
	store  Store
	policy *v1alpha1.ToolTierPolicy

	mu sync.Mutex
	// last was made of parts, which have the names in ids.
	last  *compile.Revision
	ids   []string
	parts [][]byte
}

// Reader returns a Reader that has read nothing yet.
func (s Store) Reader(policy *v1alpha1.ToolTierPolicy) *Reader {
	return &Reader{store: s, policy: policy}
}

// concurrentFetches hides the time of a round trip, as a large revision has dozens of parts.
const concurrentFetches = 8

// Read is like Store.Read.
func (r *Reader) Read(ctx context.Context, record Record) (*compile.Revision, error) {
	if record.FormatVersion != formatVersion {
		return nil, fmt.Errorf("revision %d %w: it is stored in format %d, and this program reads format %d",
			record.Number, ErrUnreadable, record.FormatVersion, formatVersion)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	parts, failures := make([][]byte, len(record.Parts)), make([]error, len(record.Parts))
	var fetches errgroup.Group
	fetches.SetLimit(concurrentFetches)
	for i, id := range record.Parts {
		if known := slices.Index(r.ids, id); known >= 0 {
			parts[i] = r.parts[known]
			continue
		}
		fetches.Go(func() error {
			parts[i], failures[i] = r.fetch(ctx, record.Number, id)
			return nil
		})
	}
	// The first part's failure is reported, so that the message is the same each time.
	if err := cmp.Or(fetches.Wait(), cmp.Or(failures...)); err != nil {
		return nil, err
	}
	revision, err := compile.DecodeRevision(bytes.Join(parts, nil), r.last)
	switch {
	case err != nil:
		return nil, fmt.Errorf("revision %d %w: %w", record.Number, ErrUnreadable, err)
	case revision.Digest != record.Digest:
		return nil, fmt.Errorf("revision %d %w: its content does not match its digest", record.Number, ErrUnreadable)
	}
	r.last, r.ids, r.parts = revision, record.Parts, parts
	return revision, nil
}

func (r *Reader) fetch(ctx context.Context, number int64, id string) ([]byte, error) {
	var configMap corev1.ConfigMap
	name := key(r.policy, partRole, id)
	if err := r.store.ConfigMaps.Live.Get(ctx, name, &configMap); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("revision %d %w: ConfigMap %s is missing", number, ErrUnreadable, name.Name)
	} else if err != nil {
		return nil, fmt.Errorf("read revision %d: %w", number, err)
	}
	plain, err := snapshot.Decompress(configMap.BinaryData[partFile])
	if err != nil {
		return nil, fmt.Errorf("revision %d %w: ConfigMap %s: %w", number, ErrUnreadable, name.Name, err)
	}
	return plain, nil
}
