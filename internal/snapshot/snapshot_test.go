package snapshot_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// entries returns count tools, each with about size bytes of text that compresses poorly.
func entries(count, size int) []snapshot.Entry {
	random := rand.NewChaCha8([32]byte{1})
	tools := make([]snapshot.Entry, count)
	for i := range tools {
		noise := make([]byte, size/2)
		_, _ = random.Read(noise)
		tools[i] = snapshot.Entry{Runner: "coding", Tool: catalog.Tool{
			Name: fmt.Sprintf("tool_%05d", i), Description: fmt.Sprintf("%x\n", noise), Priority: catalog.Medium,
			InputSchema: json.RawMessage(`{"type":"object","properties":{"z":{},"a":{"default":null}}}`),
		}}
	}
	return tools
}

func packEntries(packer *snapshot.Packer, tools []snapshot.Entry) (snapshot.Files, error) {
	records := make([]snapshot.Record, len(tools))
	for i, tool := range tools {
		records[i] = must(tool.Record())
	}
	return packer.Pack(snapshot.CatalogueSeries, records)
}

func mount(catalogue snapshot.Catalogue, revision int64) snapshot.Files {
	files := must(packEntries(new(snapshot.Packer), catalogue.Tools))
	maps.Copy(files, must(new(snapshot.Packer).Pack(snapshot.VectorSeries, must(snapshot.VectorRecords(catalogue.Vectors)))))
	view := snapshot.View{Manifest: snapshot.Manifest{Policy: "coding", Revision: revision}, Tools: []byte("[]")}
	for _, tool := range catalogue.Tools {
		view.Plan.Tools = append(view.Plan.Tools, snapshot.Placement{Name: tool.Name, Level: catalog.Hidden})
	}
	maps.Copy(files, must(snapshot.EncodeView(view, catalogue.Settings, files.Digests())))
	return files
}

func TestCatalogueComesBackWholeFromSeveralParts(t *testing.T) {
	want := snapshot.Catalogue{
		Tools:    entries(300, 8000),
		Settings: snapshot.Settings{Runners: map[string]snapshot.Endpoint{"coding": {URL: "http://runner"}}},
		Vectors:  map[string][]byte{"a": {0, 255, 10}, "b": {1, 2, 3}},
	}
	files := mount(want, 7)
	if _, split := files["catalogue-1.jsonl.zst"]; !split {
		t.Fatal("2.4 MB of tools went into one part")
	}
	for name, data := range files {
		if len(data) > snapshot.MaxFileBytes {
			t.Errorf("%s has %d bytes, more than a ConfigMap holds", name, len(data))
		}
	}
	got := must(snapshot.Decode(files.Read))
	if diff := cmp.Diff(want, got.Catalogue); diff != "" {
		t.Errorf("catalogue (-want +got):\n%s", diff)
	}
	if got.Manifest.Revision != 7 || string(got.Tools) != "[]" {
		t.Errorf("got revision %d and tools %s, want 7 and []", got.Manifest.Revision, got.Tools)
	}
}

func TestEditRewritesOnePart(t *testing.T) {
	var packer snapshot.Packer
	tools := entries(300, 8000)
	before := must(packEntries(&packer, tools))
	tools[17].Description = "Edited."
	changed := 0
	for name, data := range must(packEntries(&packer, tools)) {
		if !bytes.Equal(data, before[name]) {
			changed++
		}
	}
	if changed != 1 {
		t.Errorf("one edit rewrote %d of %d parts, want 1", changed, len(before))
	}
}

func TestCataloguePastTheSlotsIsRefused(t *testing.T) {
	if _, err := packEntries(new(snapshot.Packer), entries(200, 50_000)); !errors.Is(err, snapshot.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

func TestHalfUpdatedMountIsNeverUsed(t *testing.T) {
	older := mount(snapshot.Catalogue{Tools: entries(2, 10)}, 1)
	newer := mount(snapshot.Catalogue{Tools: entries(3, 10)}, 2)
	for name := range newer {
		missing := maps.Clone(newer)
		delete(missing, name)
		if _, err := snapshot.Decode(missing.Read); !errors.Is(err, snapshot.ErrIncomplete) {
			t.Errorf("without %s: got %v, want ErrIncomplete", name, err)
		}
		if bytes.Equal(older[name], newer[name]) {
			continue
		}
		mixed := maps.Clone(newer)
		mixed[name] = older[name]
		if _, err := snapshot.Decode(mixed.Read); !errors.Is(err, snapshot.ErrIncomplete) {
			t.Errorf("with the older %s: got %v, want ErrIncomplete", name, err)
		}
	}
}

func TestLeftoverPartIsIgnored(t *testing.T) {
	files := mount(snapshot.Catalogue{Tools: entries(2, 10)}, 1)
	files["catalogue-3.jsonl.zst"] = files["catalogue-0.jsonl.zst"]
	if got := len(must(snapshot.Decode(files.Read)).Catalogue.Tools); got != 2 {
		t.Errorf("got %d tools, want 2", got)
	}
}

func TestNewerFieldsAreReadButNotANewerFormat(t *testing.T) {
	files := mount(snapshot.Catalogue{Tools: entries(1, 10)}, 1)
	manifest := string(files[snapshot.ManifestFile])

	files[snapshot.ManifestFile] = []byte(strings.Replace(manifest, "{", `{"addedLater": true,`, 1))
	if _, err := snapshot.Decode(files.Read); err != nil {
		t.Errorf("with an added field: %v", err)
	}
	files[snapshot.ManifestFile] = []byte(strings.Replace(manifest, `"formatVersion": 1`, `"formatVersion": 2`, 1))
	if _, err := snapshot.Decode(files.Read); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("with format 2: got %v, want an error that names the version", err)
	}
}

func TestGrantsComeBackWhole(t *testing.T) {
	want := snapshot.Grants{
		Policies: map[string]snapshot.Access{"coding": {ServiceAccountNames: []string{"agent"}}, "open": {}},
		Tools: []snapshot.Grant{must(snapshot.NewGrant(catalog.Definition{
			Tool: entries(1, 10)[0].Tool,
			Run:  &catalog.Run{Runner: "coding", Command: []string{"echo", "<&>"}},
		}, "coding", "open"))},
	}
	files := must(snapshot.EncodeGrants(want, new(snapshot.Packer)))
	if diff := cmp.Diff(&want, must(snapshot.DecodeGrants(files.Read))); diff != "" {
		t.Errorf("grants (-want +got):\n%s", diff)
	}
}

func TestACompressedPartHoldsNoSpareMemory(t *testing.T) {
	if frame := snapshot.Compress(make([]byte, 500_000)); cap(frame) > 2*len(frame) {
		t.Errorf("a frame of %d bytes holds %d", len(frame), cap(frame))
	}
}

func TestEachPolicysDefinitionComesBackFromAnyPart(t *testing.T) {
	grants := snapshot.Grants{Policies: map[string]snapshot.Access{"new": {}, "pinned": {}}}
	for i, entry := range entries(600, 4000) {
		for _, policy := range []string{"new", "pinned"}[:1+i%2] {
			run := &catalog.Run{Runner: "coding", Command: []string{"echo", policy, "<&>"}}
			grants.Tools = append(grants.Tools, must(snapshot.NewGrant(catalog.Definition{Tool: entry.Tool, Run: run}, policy)))
		}
	}
	files := must(snapshot.EncodeGrants(grants, new(snapshot.Packer)))
	if len(files) < 3 {
		t.Fatalf("the grants are in %d files, and so not in several parts", len(files))
	}
	got := must(snapshot.DecodeGrants(files.Read))
	for _, tools := range [][]snapshot.Grant{grants.Tools, got.Tools} {
		slices.SortFunc(tools, func(a, b snapshot.Grant) int { return strings.Compare(a.Digest, b.Digest) })
	}
	if !reflect.DeepEqual(&grants, got) {
		t.Error("the grants have changed")
	}
}
