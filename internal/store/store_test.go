package store_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newPolicy() *v1alpha1.ToolTierPolicy {
	return &v1alpha1.ToolTierPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "agents", UID: "1"},
		Spec:       v1alpha1.ToolTierPolicySpec{RevisionHistoryLimit: 2},
	}
}

// descriptions returns texts that hardly compress.
func descriptions(count, length int) []string {
	random := rand.NewChaCha8([32]byte{})
	texts := make([]string, count)
	for i := range texts {
		data := make([]byte, length/2)
		_, _ = random.Read(data)
		texts[i] = fmt.Sprintf("%x", data)
	}
	return texts
}

// revisionOf has a tool for each description that is not empty.
func revisionOf(descriptions ...string) *compile.Revision {
	data := []byte(`{"formatVersion":1,"budgetPercent":25}` + "\n")
	for i, text := range descriptions {
		if text != "" {
			data = fmt.Appendf(data, `{"resource":"t%05d","definition":{"name":"t%05[1]d","description":%q}}`+"\n", i, text)
		}
	}
	return must(compile.DecodeRevision(data, nil))
}

func configMaps(t *testing.T, c client.Client) []corev1.ConfigMap {
	var list corev1.ConfigMapList
	if err := c.List(t.Context(), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func TestAnEditWritesAFewPartsHoweverManyToolsThereAre(t *testing.T) {
	for _, count := range []int{100, 3000} {
		c, policy, texts := fake.NewFakeClient(), newPolicy(), descriptions(count, 800)
		s := store.New(c, c)
		first := must(s.Append(t.Context(), policy, revisionOf(texts...))).Latest()
		if count == 3000 && len(first.Parts) < 4 {
			t.Errorf("2 MiB are in %d parts", len(first.Parts))
		}
		middle := texts[count/2]
		for _, edit := range []func(){
			func() { texts[0] = "changed" },
			func() { texts[count/2] = "" },
			func() { texts[count/2] = middle + " is back" },
			func() { texts = append(texts, "added") },
		} {
			edit()
			before, revision := len(configMaps(t, c)), revisionOf(texts...)
			record := must(s.Append(t.Context(), policy, revision)).Latest()
			if written := len(configMaps(t, c)) - before; written > 3 {
				t.Errorf("an edit among %d tools made %d ConfigMaps", count, written)
			}
			if !slices.Equal(must(s.Read(t.Context(), policy, record)).Encode(), revision.Encode()) {
				t.Errorf("revision %d came back changed", record.Number)
			}
		}
	}
}

func TestAReaderFetchesAndDecodesOnlyWhatChanged(t *testing.T) {
	var fetches atomic.Int64
	c := interceptor.NewClient(fake.NewFakeClient(), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			fetches.Add(1)
			return c.Get(ctx, key, o)
		},
	})
	s, policy, texts := store.New(c, c), newPolicy(), descriptions(3000, 800)
	reader := s.Reader(policy)
	first := must(reader.Read(t.Context(), must(s.Append(t.Context(), policy, revisionOf(texts...))).Latest()))
	texts[1500] = "changed"
	edited := revisionOf(texts...)
	record := must(s.Append(t.Context(), policy, edited)).Latest()
	fetches.Store(0)
	second := must(reader.Read(t.Context(), record))
	if !slices.Equal(second.Encode(), edited.Encode()) || second.Tools[1500].Definition.Description != "changed" {
		t.Error("the second revision came back changed")
	}
	if fetches.Load() > 2 || second.Tools[1501] != first.Tools[1501] {
		t.Errorf("fetched %d parts of %d, or decoded a tool again", fetches.Load(), len(record.Parts))
	}
}

func TestEveryPartFitsAConfigMap(t *testing.T) {
	c, policy := fake.NewFakeClient(), newPolicy()
	s, revision := store.New(c, c), revisionOf(slices.Concat([]string{"small"}, descriptions(1, 3<<20), descriptions(3, 700<<10))...)
	record := must(s.Append(t.Context(), policy, revision)).Latest()
	for _, configMap := range configMaps(t, c) {
		if size := len(configMap.BinaryData["part.zst"]); size > snapshot.MaxFileBytes {
			t.Errorf("%s holds %d bytes", configMap.Name, size)
		}
	}
	if got := must(s.Read(t.Context(), policy, record)); got.Digest != revision.Digest {
		t.Error("the revision came back changed")
	}
}

func TestAStaleCacheChangesNoNumber(t *testing.T) {
	live, policy := fake.NewFakeClient(), newPolicy()
	neverUpdated := fake.NewFakeClient()
	cached := interceptor.NewClient(live, interceptor.Funcs{
		Get: func(ctx context.Context, _ client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			return neverUpdated.Get(ctx, key, o)
		},
		List: func(ctx context.Context, _ client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
			return neverUpdated.List(ctx, list)
		},
	})
	s := store.New(cached, live)
	var numbers []int64
	for _, text := range []string{"a", "a", "b", "a"} {
		numbers = append(numbers, must(s.Append(t.Context(), policy, revisionOf(text))).Latest().Number)
	}
	if !slices.Equal(numbers, []int64{1, 1, 2, 3}) {
		t.Errorf("the numbers are %v", numbers)
	}
}

func TestOfTwoWritersOnlyOneGetsANumber(t *testing.T) {
	c, policy := fake.NewFakeClient(), newPolicy()
	rival, ours := revisionOf("rival"), revisionOf("ours")
	overtaken := interceptor.NewClient(c, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			if strings.Contains(o.GetName(), ".part.") {
				must(store.New(c, c).Append(ctx, policy, rival))
			}
			return c.Create(ctx, o)
		},
	})
	s := store.New(overtaken, c)
	if _, err := s.Append(t.Context(), policy, ours); !apierrors.IsAlreadyExists(err) {
		t.Fatalf("got %v, want a lost race", err)
	}
	history := must(s.Append(t.Context(), policy, ours))
	if len(history) != 2 || history[0].Digest != rival.Digest || history[1].Digest != ours.Digest {
		t.Errorf("the history is %+v", history)
	}
}

func TestAReplacedPartOrALaterFormatIsUnreadable(t *testing.T) {
	c, policy := fake.NewFakeClient(), newPolicy()
	s := store.New(c, c)
	record := must(s.Append(t.Context(), policy, revisionOf("true"))).Latest()
	part := configMaps(t, c)[0]
	part.BinaryData["part.zst"] = snapshot.Compress(revisionOf("false").Encode())
	if err := c.Update(t.Context(), &part); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Read(t.Context(), policy, record); !errors.Is(err, store.ErrUnreadable) {
		t.Errorf("got %v", err)
	}
	record.FormatVersion++
	if _, err := s.Read(t.Context(), policy, record); !errors.Is(err, store.ErrUnreadable) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("for a later format, got %v", err)
	}
}

func TestFind(t *testing.T) {
	a, b := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	history := store.History{{Number: 2, Digest: a}, {Number: 7, Digest: b}, {Number: 8, Digest: a}}
	for reference, want := range map[string]string{
		"2": "2", a: "8", b[:19]: "7",
		"3": "which holds 2, 7 to 8", "0": "not in the history", b[:18]: "at least 12 digits", "latest": "write its number",
	} {
		record, err := history.Find(reference)
		if err == nil && fmt.Sprint(record.Number) != want || err != nil && (len(want) == 1 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %d, %v; want %s", reference, record.Number, err, want)
		}
	}
}
