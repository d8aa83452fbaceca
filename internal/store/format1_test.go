package store_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// testdata/format1 is what existing clusters hold. When a test here fails, fix the code, never the files.

func format1(t *testing.T) (store.Store, *manifest.Resources) {
	t.Helper()
	var list corev1.ConfigMapList
	if err := json.Unmarshal(must(os.ReadFile("testdata/format1/configmaps.json")), &list.Items); err != nil {
		t.Fatal(err)
	}
	documents, faults, err := manifest.Read([]string{"testdata/format1/resources.yaml"}, nil)
	if err != nil || len(faults) > 0 {
		t.Fatal(err, faults)
	}
	c := fake.NewClientBuilder().WithLists(&list).Build()
	return store.New(c, c), must(manifest.Load(documents, ""))
}

func TestARevisionOfFormat1OpensAndKeepsItsDigest(t *testing.T) {
	s, resources := format1(t)
	policy := &resources.Policies[0]
	stored := must(s.Read(t.Context(), policy, must(must(s.History(t.Context(), policy)).Find("1"))))
	compiled, problems, err := compile.New().Revise(policy, resources.Tools, nil)
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems)
	}
	if d := cmp.Diff(string(stored.Encode()), string(compiled.Encode())); d != "" {
		t.Fatalf("an upgrade would change the digest:\n%s", d)
	}
	for i, member := range stored.Tools {
		if _, digest, _ := member.Definition.Encode(); digest != compiled.Tools[i].Digest {
			t.Errorf("%s lost something when it was read: %+v", member.Resource, member.Definition)
		}
	}
}

func TestASnapshotOfFormat1Opens(t *testing.T) {
	s, _ := format1(t)
	names := append(owned.SlotNames("agents", snapshot.CatalogueSeries, snapshot.VectorSeries), v1alpha1.ViewConfigMapName("agents", compile.ViewRequest{}.Name()))
	mount := must(snapshot.Decode(must(s.ConfigMaps.Read(t.Context(), "default", names...)).Read))
	var got []string
	for i, entry := range mount.Catalogue.Tools {
		got = append(got, fmt.Sprintf("%s %s %s", entry.Name, mount.Plan.Tools[i].Level, entry.Runner))
	}
	if d := cmp.Diff([]string{"ask Hidden ", "count Folded box", "grep Full box", "issues Hidden tracker", "shell Compact box"}, got); d != "" {
		t.Error(d)
	}
	m, settings := mount.Manifest, mount.Catalogue.Settings
	if m.Revision != 1 || m.Budget != 1948 || len(mount.Catalogue.Vectors) != 5 || settings.Runners["box"].URL == "" || settings.Discovery.Embeddings.Model != "mini" {
		t.Errorf("got %+v, %+v and %d vectors", m, settings, len(mount.Catalogue.Vectors))
	}
}

func TestGrantsOfFormat1Open(t *testing.T) {
	s, resources := format1(t)
	names := append(owned.SlotNames("box", snapshot.GrantSeries), v1alpha1.SlotConfigMapName("box", snapshot.GrantsSlot))
	got := must(snapshot.DecodeGrants(must(s.ConfigMaps.Read(t.Context(), "default", names...)).Read))
	policy := &resources.Policies[0]
	revision, _, _ := compile.New().Revise(policy, resources.Tools, nil)
	want := compile.Grants("box", []compile.Served{{Policy: policy, Revision: revision}})
	// The first release named no needs.
	if d := cmp.Diff(&want, got, cmpopts.IgnoreFields(snapshot.Grant{}, "Needs")); d != "" || len(got.Tools) != 3 {
		t.Errorf("%d grants:\n%s", len(got.Tools), d)
	}
}
