// Package store keeps a policy's revisions in immutable ConfigMaps: a short
// record for each, named by its number, and compressed parts, named by their
// content and shared between revisions.
//
// Creating the record is what makes a revision, and the API server lets only
// one writer create a name. So parts come first, and neither a stale cache, a
// second leader nor a crash can give one number two meanings.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

const (
	formatVersion = 1
	// roleLabel tells records from parts, and both from the ConfigMaps that pods mount.
	roleLabel  = "toolcrib.dev/history"
	recordRole = "revision"
	partRole   = "part"
	recordFile = "revision.json"
	partFile   = "part.zst"
)

// ErrUnreadable means that no retry will read a revision: a part of it was
// deleted or replaced, or a later release stored it.
var ErrUnreadable = errors.New("cannot be read")

// Store reads and writes revisions.
type Store struct{ ConfigMaps owned.ConfigMaps }

// New returns a store. The client may read from a cache, and live must not.
func New(c client.Client, live client.Reader) Store {
	return Store{ConfigMaps: owned.ConfigMaps{Client: c, Live: live}}
}

func recordKey(policy *v1alpha1.ToolTierPolicy, number int64) client.ObjectKey {
	return key(policy, recordRole, strconv.FormatInt(number, 10))
}

func key(policy *v1alpha1.ToolTierPolicy, role, id string) client.ObjectKey {
	return client.ObjectKey{Namespace: policy.Namespace, Name: v1alpha1.SlotConfigMapName(policy.Name, role+"."+id)}
}

// CachedHistory returns the history as the cache has it, which may be behind.
func (s Store) CachedHistory(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (History, error) {
	return listRecords(ctx, s.ConfigMaps.Client, policy)
}

// History returns the history as the API server has it.
func (s Store) History(ctx context.Context, policy *v1alpha1.ToolTierPolicy) (History, error) {
	history, err := listRecords(ctx, s.ConfigMaps.Live, policy)
	if err != nil {
		return nil, err
	}
	// The revisions in use are found even if somebody took their labels off.
	for _, number := range []int64{policy.Status.Revision, policy.Status.LatestRevision} {
		if _, listed := history.Number(number); listed || number == 0 {
			continue
		}
		var configMap corev1.ConfigMap
		if err := s.ConfigMaps.Live.Get(ctx, recordKey(policy, number), &configMap); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read revision %d: %w", number, err)
		}
		if record, ok := recordIn(policy, &configMap); ok {
			history = history.With(record)
		}
	}
	return history, nil
}

func listRecords(ctx context.Context, from client.Reader, policy *v1alpha1.ToolTierPolicy) (History, error) {
	var list corev1.ConfigMapList
	if err := from.List(ctx, &list, client.InNamespace(policy.Namespace), client.UnsafeDisableDeepCopy,
		client.MatchingLabels{owned.OwnerLabel: owned.LabelValue(owned.PolicyKind, policy.Name), roleLabel: recordRole}); err != nil {
		return nil, fmt.Errorf("list the revisions of %s: %w", policy.Name, err)
	}
	var records []Record
	for i := range list.Items {
		if record, ok := recordIn(policy, &list.Items[i]); ok {
			records = append(records, record)
		}
	}
	return History{}.With(records...), nil
}

// recordIn returns the record in a ConfigMap, if that is one of this policy's.
func recordIn(policy *v1alpha1.ToolTierPolicy, configMap *corev1.ConfigMap) (record Record, ok bool) {
	if !owned.BelongsTo(policy, configMap) || leftOver(policy, configMap) {
		return record, false
	}
	err := json.Unmarshal([]byte(configMap.Data[recordFile]), &record)
	return record, err == nil && configMap.Name == recordKey(policy, record.Number).Name
}

// leftOver reports whether a ConfigMap belongs to a deleted policy of the same
// name, and so is about to be collected by Kubernetes.
func leftOver(policy *v1alpha1.ToolTierPolicy, configMap *corev1.ConfigMap) bool {
	ref := metav1.GetControllerOfNoCopy(configMap)
	return ref != nil && ref.UID != policy.UID && owned.BelongsTo(policy, configMap)
}
