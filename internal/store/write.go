package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Append stores a revision under the next number, unless it is the latest
// already, and returns the history with it. It fails if another writer takes
// that number first.
func (s Store) Append(ctx context.Context, policy *v1alpha1.ToolTierPolicy, revision *compile.Revision) (History, error) {
	history, err := s.History(ctx, policy)
	if err != nil {
		return nil, err
	}
	// Status remembers the last number even if its record was deleted, so none is used twice.
	latest := history.Latest()
	if latest.Digest == revision.Digest && latest.Number >= policy.Status.LatestRevision {
		return history, nil
	}
	record := Record{
		FormatVersion: formatVersion,
		Number:        max(latest.Number, policy.Status.LatestRevision) + 1,
		Digest:        revision.Digest,
		Tools:         len(revision.Tools),
		Created:       time.Now().UTC().Truncate(time.Second),
	}
	parts := split(revision.Encode())
	for _, p := range parts {
		record.Parts = append(record.Parts, p.id)
	}
	if err := s.write(ctx, policy, record, func() []part { return parts }); err != nil {
		return nil, err
	}
	return history.With(record), nil
}

// Restore puts back whatever has been deleted or unlabelled of a revision that the caller still holds.
func (s Store) Restore(ctx context.Context, policy *v1alpha1.ToolTierPolicy, record Record, revision *compile.Revision) error {
	return s.write(ctx, policy, record, sync.OnceValue(func() []part { return split(revision.Encode()) }))
}

// write calls parts only if one of them is missing.
func (s Store) write(ctx context.Context, policy *v1alpha1.ToolTierPolicy, record Record, parts func() []part) error {
	for _, id := range record.Parts {
		_, err := s.ensure(ctx, policy, partRole, key(policy, partRole, id), func() (snapshot.Files, error) {
			index := slices.IndexFunc(parts(), func(p part) bool { return p.id == id })
			if index < 0 {
				return nil, fmt.Errorf("revision %d %w: part %s cannot be made again", record.Number, ErrUnreadable, id)
			}
			return snapshot.Files{partFile: snapshot.Compress(parts()[index].plain)}, nil
		})
		if err != nil {
			return err
		}
	}
	configMap, err := s.ensure(ctx, policy, recordRole, recordKey(policy, record.Number), func() (snapshot.Files, error) {
		data, err := json.MarshalIndent(record, "", "  ")
		return snapshot.Files{recordFile: data}, err
	})
	if err != nil {
		return err
	}
	switch stored, ok := recordIn(policy, configMap); {
	case !ok:
		return fmt.Errorf("ConfigMap %s %w", configMap.Name, owned.ErrNotOurs)
	case stored.Digest != record.Digest:
		return apierrors.NewAlreadyExists(corev1.Resource("configmaps"), configMap.Name)
	}
	return nil
}

// ensure returns the policy's immutable ConfigMap of a name, which it makes if there is none.
func (s Store) ensure(ctx context.Context, policy *v1alpha1.ToolTierPolicy, role string, name client.ObjectKey,
	content func() (snapshot.Files, error),
) (*corev1.ConfigMap, error) {
	if cached := new(corev1.ConfigMap); s.ConfigMaps.Client.Get(ctx, name, cached) == nil && marked(policy, role, cached) {
		return cached, nil
	}
	live := &corev1.ConfigMap{}
	err := s.ConfigMaps.Live.Get(ctx, name, live)
	switch {
	case client.IgnoreNotFound(err) != nil:
		return nil, fmt.Errorf("read ConfigMap %s: %w", name.Name, err)
	case err == nil && !leftOver(policy, live):
		return live, s.reclaim(ctx, policy, role, live)
	case err == nil:
		if err := s.ConfigMaps.Vacate(ctx, live); err != nil {
			return nil, err
		}
	}
	files, err := content()
	if err != nil {
		return nil, err
	}
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, Immutable: new(true)}
	owned.SetFiles(fresh, files)
	if err := mark(policy, role, fresh); err != nil {
		return nil, err
	}
	if err := s.ConfigMaps.Client.Create(ctx, fresh); err != nil {
		return nil, fmt.Errorf("create ConfigMap %s: %w", name.Name, err)
	}
	return fresh, nil
}

func marked(policy *v1alpha1.ToolTierPolicy, role string, configMap *corev1.ConfigMap) bool {
	return owned.Claimed(policy, configMap) && configMap.Labels[roleLabel] == role
}

func mark(policy *v1alpha1.ToolTierPolicy, role string, configMap *corev1.ConfigMap) error {
	if err := owned.Claim(policy, configMap); err != nil {
		return fmt.Errorf("ConfigMap %w", err)
	}
	configMap.Labels[roleLabel] = role
	return nil
}

// reclaim gives back the labels and the owner that a ConfigMap has lost, as in a restore from a backup.
func (s Store) reclaim(ctx context.Context, policy *v1alpha1.ToolTierPolicy, role string, configMap *corev1.ConfigMap) error {
	if marked(policy, role, configMap) {
		return nil
	}
	changed := configMap.DeepCopy()
	if err := mark(policy, role, changed); err != nil {
		return err
	}
	if err := s.ConfigMaps.Client.Patch(ctx, changed, client.MergeFromWithOptions(configMap, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("label ConfigMap %s: %w", configMap.Name, err)
	}
	return nil
}

// Collect deletes the revisions past the policy's limit, except the numbers
// in inUse, and then the parts that no revision uses.
func (s Store) Collect(ctx context.Context, policy *v1alpha1.ToolTierPolicy, history History, inUse ...int64) error {
	configMaps, err := owned.List(ctx, s.ConfigMaps.Client, owned.PolicyKind, client.ObjectKeyFromObject(policy))
	if err != nil {
		return err
	}
	// The cache may by now show a revision that is newer than the caller's history.
	for i := range configMaps {
		if record, ok := recordIn(policy, &configMaps[i]); ok {
			history = history.With(record)
		}
	}
	keep := map[string]bool{}
	for i, record := range history {
		if len(history)-i <= max(int(policy.Spec.RevisionHistoryLimit), 1) || slices.Contains(inUse, record.Number) {
			keep[recordKey(policy, record.Number).Name] = true
			for _, id := range record.Parts {
				keep[key(policy, partRole, id).Name] = true
			}
		}
	}
	// Records go first, so that no revision is ever listed without its parts.
	for _, role := range []string{recordRole, partRole} {
		var errs []error
		for i := range configMaps {
			switch configMap := &configMaps[i]; {
			case configMap.Labels[roleLabel] != role || !owned.BelongsTo(policy, configMap):
			case keep[configMap.Name] && !leftOver(policy, configMap):
				errs = append(errs, s.reclaim(ctx, policy, role, configMap))
			case !keep[configMap.Name]:
				errs = append(errs, s.ConfigMaps.Delete(ctx, configMap))
			}
		}
		if err := errors.Join(errs...); err != nil {
			return err
		}
	}
	return nil
}
