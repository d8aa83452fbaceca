package owned

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// writtenAnnotation is when the operator last wrote a ConfigMap that pods mount.
const writtenAnnotation = "toolcrib.dev/written"

// ConfigMaps reads and writes the ConfigMaps that pods mount.
type ConfigMaps struct {
	// Client may read from a cache, and that may hold only what Shrink leaves.
	Client client.Client
	// Live reads from the API server.
	Live client.Reader
}

// Write makes owner's ConfigMap hold exactly files. It sends no request if the
// cache shows that it does, so the caller must watch the ConfigMap.
func (c ConfigMaps) Write(ctx context.Context, owner client.Object, name string, files snapshot.Files) error {
	return c.WriteAnnotated(ctx, owner, name, files, nil)
}

// WriteAnnotated is Write, and also keeps the given annotations on the ConfigMap.
func (c ConfigMaps) WriteAnnotated(ctx context.Context, owner client.Object, name string, files snapshot.Files, annotations map[string]string) error {
	key, want := client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}, Fingerprint(files)
	upToDate := func(configMap *corev1.ConfigMap) bool {
		return Claimed(owner, configMap) && FingerprintOf(configMap) == want &&
			labels.SelectorFromValidatedSet(annotations).Matches(labels.Set(configMap.Annotations))
	}
	var cached corev1.ConfigMap
	if c.Client.Get(ctx, key, &cached) == nil && upToDate(&cached) {
		return nil
	}
	// The cache may be behind, and never sees a ConfigMap that lacks our label.
	live := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: name}}
	err := c.Live.Get(ctx, key, &live)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read ConfigMap %s: %w", name, err)
	}
	if upToDate(&live) {
		return nil
	}
	if err := Claim(owner, &live); err != nil {
		return fmt.Errorf("ConfigMap %w", err)
	}
	SetFiles(&live, files)
	metav1.SetMetaDataAnnotation(&live.ObjectMeta, writtenAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	maps.Copy(live.Annotations, annotations)
	if err := c.save(ctx, &live); err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", name, err)
	}
	return nil
}

func (c ConfigMaps) save(ctx context.Context, configMap *corev1.ConfigMap) error {
	if isImmutable(configMap) {
		// Somebody made it immutable, so it has to be replaced.
		if err := c.Vacate(ctx, configMap); err != nil {
			return err
		}
		configMap.Immutable, configMap.ResourceVersion, configMap.UID = nil, "", ""
	}
	if configMap.ResourceVersion == "" {
		return c.Client.Create(ctx, configMap)
	}
	return c.Client.Update(ctx, configMap)
}

func isImmutable(configMap *corev1.ConfigMap) bool {
	return configMap.Immutable != nil && *configMap.Immutable
}

// Vacate deletes a ConfigMap so that another can have its name. While a finalizer
// keeps it, a creation would fail as if it had only lost a race, so Vacate fails instead.
func (c ConfigMaps) Vacate(ctx context.Context, configMap *corev1.ConfigMap) error {
	if err := c.Delete(ctx, configMap); err != nil || len(configMap.Finalizers) == 0 {
		return err
	}
	return fmt.Errorf("ConfigMap %s must be replaced, but is kept by the finalizer %s", configMap.Name, strings.Join(configMap.Finalizers, ", "))
}

// Delete removes a ConfigMap, unless it has been replaced since it was read.
func (c ConfigMaps) Delete(ctx context.Context, configMap *corev1.ConfigMap) error {
	if configMap.DeletionTimestamp != nil {
		return nil
	}
	err := c.Client.Delete(ctx, configMap, client.Preconditions{UID: &configMap.UID})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete ConfigMap %s: %w", configMap.Name, err)
	}
	return nil
}

// Read returns the files of the named ConfigMaps together, as a pod that
// mounts them would see them. Like the mount, it skips missing ones.
func (c ConfigMaps) Read(ctx context.Context, namespace string, names ...string) (snapshot.Files, error) {
	files := snapshot.Files{}
	for _, name := range names {
		var configMap corev1.ConfigMap
		if err := c.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &configMap); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read ConfigMap %s: %w", name, err)
		}
		maps.Copy(files, FilesOf(&configMap))
	}
	return files, nil
}

// List returns the ConfigMaps that are labelled as an owner's. They are the cache's own: do not change them.
func List(ctx context.Context, cache client.Reader, kind string, owner client.ObjectKey) ([]corev1.ConfigMap, error) {
	var list corev1.ConfigMapList
	if err := cache.List(ctx, &list, client.InNamespace(owner.Namespace),
		client.MatchingLabels{OwnerLabel: LabelValue(kind, owner.Name)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list the ConfigMaps of %s: %w", owner.Name, err)
	}
	return list.Items, nil
}

// SetFiles replaces a ConfigMap's content, keeping text readable.
func SetFiles(configMap *corev1.ConfigMap, files snapshot.Files) {
	configMap.Data, configMap.BinaryData = map[string]string{}, map[string][]byte{}
	for name, data := range files {
		if strings.HasSuffix(name, ".zst") {
			configMap.BinaryData[name] = data
		} else {
			configMap.Data[name] = string(data)
		}
	}
}

// FilesOf returns a ConfigMap's content.
func FilesOf(configMap *corev1.ConfigMap) snapshot.Files {
	files := snapshot.Files{}
	maps.Copy(files, configMap.BinaryData)
	for name, text := range configMap.Data {
		files[name] = []byte(text)
	}
	return files
}

// WrittenAt returns when Write last changed a ConfigMap, or else the zero time.
func WrittenAt(configMap *corev1.ConfigMap) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, configMap.Annotations[writtenAnnotation])
	return at
}
