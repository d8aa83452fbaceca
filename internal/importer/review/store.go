package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

const (
	recordSlot = "import"
	recordFile = "import.json"
	partFile   = "listing.zst"
	// partBytes leaves room in a ConfigMap for its metadata.
	partBytes = 1000 << 10
)

// State is an import's record, with the two listings in use.
type State struct {
	Record Record
	// Accepted is nil if there is none, or if its ConfigMaps are lost. So is Latest.
	Accepted, Latest *Listing

	// parts names the ConfigMaps of each listing in the record.
	parts map[string][]string
	// content holds the parts of the listings in use, so that a ConfigMap that is deleted can be written again.
	content map[string][]byte
}

type storedRecord struct {
	Record
	Parts map[string][]string `json:"parts"`
}

// Store keeps an import's state in its runner's ConfigMaps. Parts are named by their
// content and written before the record, so a crash leaves the last state whole.
type Store struct{ ConfigMaps owned.ConfigMaps }

func recordName(runner *v1alpha1.ToolRunner) string {
	return v1alpha1.SlotConfigMapName(runner.Name, recordSlot)
}

// IsStoredIn reports whether one of a runner's ConfigMaps holds a part of its import's state.
func IsStoredIn(configMap client.Object, runner string) bool {
	return strings.HasPrefix(configMap.GetName(), v1alpha1.SlotConfigMapName(runner, recordSlot))
}

// Load returns the stored state, which is empty for a new import.
func (s Store) Load(ctx context.Context, runner *v1alpha1.ToolRunner) (State, error) {
	var configMap corev1.ConfigMap
	if err := s.ConfigMaps.Live.Get(ctx, client.ObjectKey{Namespace: runner.Namespace, Name: recordName(runner)}, &configMap); client.IgnoreNotFound(err) != nil {
		return State{}, fmt.Errorf("read ConfigMap %s: %w", recordName(runner), err)
	}
	var stored storedRecord
	// Kubernetes is about to collect the record of a deleted runner of the same name.
	if owner := metav1.GetControllerOfNoCopy(&configMap); owned.BelongsTo(runner, &configMap) && (owner == nil || owner.UID == runner.UID) {
		_ = json.Unmarshal([]byte(configMap.Data[recordFile]), &stored) // One that has been spoilt is as good as lost.
	}
	return s.Advance(ctx, runner, State{parts: stored.Parts}, stored.Record, nil)
}

// Advance returns the state that has another record. A listing that is new in it must be given as fresh. Nothing is written.
func (s Store) Advance(ctx context.Context, runner *v1alpha1.ToolRunner, last State, record Record, fresh *Listing) (State, error) {
	next := State{Record: record, parts: map[string][]string{}, content: map[string][]byte{}}
	for _, digest := range record.Listings() {
		next.parts[digest] = last.parts[digest]
	}
	open := func(digest string) (*Listing, error) {
		for _, known := range []*Listing{next.Latest, last.Accepted, last.Latest} {
			if known != nil && known.Digest == digest {
				for _, name := range last.parts[digest] {
					if content := last.content[name]; content != nil {
						next.content[name] = content
					}
				}
				return known, nil
			}
		}
		stored, err := s.read(ctx, runner, next, digest)
		if stored == nil && fresh != nil && fresh.Digest == digest {
			next.add(runner, fresh)
			return fresh, err
		}
		return stored, err
	}
	var errs [2]error
	next.Latest, errs[0] = open(record.Latest)
	next.Accepted, errs[1] = open(record.Accepted())
	return next, errors.Join(errs[:]...)
}

// read adds a listing's parts to the state. It returns nil if they are lost.
func (s Store) read(ctx context.Context, runner *v1alpha1.ToolRunner, state State, digest string) (*Listing, error) {
	var compressed []byte
	content := map[string][]byte{}
	for _, name := range state.parts[digest] {
		files, err := s.ConfigMaps.Read(ctx, runner.Namespace, name)
		if err != nil {
			return nil, err
		}
		compressed, content[name] = append(compressed, files[partFile]...), files[partFile]
	}
	data, _ := snapshot.Decompress(compressed) // What cannot be decompressed cannot be decoded either.
	l, _ := Decode(data, digest)
	if l != nil {
		maps.Copy(state.content, content)
	}
	return l, nil
}

func (s State) add(runner *v1alpha1.ToolRunner, l *Listing) {
	s.parts[l.Digest] = nil
	for part := range slices.Chunk(snapshot.Compress(l.Encode()), partBytes) {
		name := recordName(runner) + "." + strings.TrimPrefix(catalog.Digest(part), "sha256:")[:32]
		s.parts[l.Digest], s.content[name] = append(s.parts[l.Digest], name), part
	}
}

// Save stores a state, and deletes the ConfigMaps that it does not need. The
// empty state needs none. It sends no request if the cache shows them all as they should be.
func (s Store) Save(ctx context.Context, runner *v1alpha1.ToolRunner, state State) error {
	for name, content := range state.content {
		if err := s.ConfigMaps.Write(ctx, runner, name, snapshot.Files{partFile: content}); err != nil {
			return err
		}
	}
	needed := slices.Concat(slices.Collect(maps.Values(state.parts))...)
	if state.Record.Latest != "" {
		needed = append(needed, recordName(runner))
		record, _ := json.Marshal(storedRecord{state.Record, state.parts}) // Strings always encode.
		if err := s.ConfigMaps.Write(ctx, runner, recordName(runner), snapshot.Files{recordFile: record}); err != nil {
			return err
		}
	}
	all, err := owned.List(ctx, s.ConfigMaps.Client, owned.RunnerKind, client.ObjectKeyFromObject(runner))
	for i := range all {
		if IsStoredIn(&all[i], runner.Name) && !slices.Contains(needed, all[i].Name) {
			err = errors.Join(err, s.ConfigMaps.Delete(ctx, &all[i]))
		}
	}
	return err
}
