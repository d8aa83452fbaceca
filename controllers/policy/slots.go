package policy

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// partsBySlot returns the parts among files, by the names of their ConfigMaps.
func partsBySlot(owner client.Object, files snapshot.Files) map[string]snapshot.Files {
	parts := map[string]snapshot.Files{}
	for file, data := range files {
		if slot, ok := snapshot.SlotOf(file); ok {
			parts[v1alpha1.SlotConfigMapName(owner.GetName(), slot)] = snapshot.Files{file: data}
		}
	}
	return parts
}

// writeParts must succeed before the file that lists their digests is written.
func (o *operator) writeParts(ctx context.Context, owner client.Object, files snapshot.Files) error {
	parts := partsBySlot(owner, files)
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		if err := o.store.ConfigMaps.Write(ctx, owner, name, parts[name]); err != nil {
			return err
		}
	}
	return nil
}

// clearSlots deletes the slots of series that files leave empty, once no file lists them.
func (o *operator) clearSlots(ctx context.Context, owner client.Object, files snapshot.Files, series ...snapshot.Series) error {
	parts := partsBySlot(owner, files)
	var errs []error
	for _, name := range owned.SlotNames(owner.GetName(), series...) {
		if parts[name] == nil {
			errs = append(errs, o.deleteOwned(ctx, owner, name))
		}
	}
	return errors.Join(errs...)
}

func (o *operator) deleteOwned(ctx context.Context, owner client.Object, name string) error {
	var configMap corev1.ConfigMap
	err := o.client.Get(ctx, client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}, &configMap)
	if err != nil || !owned.BelongsTo(owner, &configMap) {
		return client.IgnoreNotFound(err)
	}
	return o.store.ConfigMaps.Delete(ctx, &configMap)
}
