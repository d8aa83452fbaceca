package selector_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func embeddingsAt(service *selectortest.Service) *snapshot.Embeddings {
	return &snapshot.Embeddings{Service: snapshot.Service{URL: service.URL, Model: "m", Timeout: time.Minute}}
}

func decisionsAt(service *selectortest.Service) *snapshot.DecisionModel {
	return &snapshot.DecisionModel{Service: snapshot.Service{URL: service.URL, Timeout: time.Minute}, Threshold: 0.5}
}

// embedded returns a snapshot whose tools have been embedded by the service.
func embedded(t *testing.T, service *selectortest.Service, tools ...v1alpha1.ToolSpec) *snapshot.Snapshot {
	t.Helper()
	snap := compileFor(t, 32768, tools...)
	c, cfg := &snap.Catalogue, embeddingsAt(service)
	var err error
	if c.Vectors, err = selector.EmbedCatalogue(t.Context(), *cfg, "", c.Tools, nil); err != nil {
		t.Fatal(err)
	}
	c.Settings.Discovery.Embeddings = cfg
	service.Requests()
	return snap
}

func textsSent(service *selectortest.Service) (texts []string) {
	for _, request := range service.Requests() {
		texts = append(texts, request.Input...)
	}
	return texts
}

func TestOneEditCostsOneEmbedding(t *testing.T) {
	service, tools := selectortest.NewService(t), selectortest.Office()
	known, cfg := embedded(t, service, tools...).Catalogue.Vectors, *embeddingsAt(service)
	tools[2].Description, tools[3].Priority = strings.Repeat("Très long. ", 300), "Low"
	entries := compileFor(t, 8192, tools[1:]...).Catalogue.Tools
	if kept, missing := selector.KnownVectors(cfg, entries, known); len(kept) != 4 || missing != 1 {
		t.Errorf("%d known and %d missing, want 4 and 1", len(kept), missing)
	}
	vectors, err := selector.EmbedCatalogue(t.Context(), cfg, "", entries, known)
	if sent := textsSent(service); err != nil || len(vectors) != 5 || len(sent) != 1 || len(sent[0]) > 1024 {
		t.Errorf("%d vectors after sending %q: %v", len(vectors), sent, err)
	}
	moved, renamed := cfg, cfg
	moved.URL, renamed.Model = cfg.URL+"/v2", "another"
	_, afterMove := selector.KnownVectors(moved, entries, vectors)
	_, afterRename := selector.KnownVectors(renamed, entries, vectors)
	if afterMove != 0 || afterRename != 5 {
		t.Errorf("a new URL costs %d embeddings and a new model %d, want 0 and 5", afterMove, afterRename)
	}
}

func TestVectorsOfAnotherLengthAreReplaced(t *testing.T) {
	service, tools := selectortest.NewService(t), selectortest.Office()
	known := embedded(t, service, tools[1:]...).Catalogue.Vectors
	for key := range known {
		known[key] = []byte{1, 2}
	}
	vectors, err := selector.EmbedCatalogue(t.Context(), *embeddingsAt(service), "", compileFor(t, 8192, tools...).Catalogue.Tools, known)
	for _, vector := range vectors {
		if len(vector) == 2 {
			t.Error("an old vector was kept")
		}
	}
	if err != nil || len(vectors) != len(tools) {
		t.Errorf("%d vectors: %v", len(vectors), err)
	}
}

func TestEmbeddingsFindWhatKeywordsCannot(t *testing.T) {
	service := selectortest.NewService(t)
	snap, options := embedded(t, service, selectortest.Office()...), selector.Options{Memory: selector.NewMemory()}
	s := newSelector(t, snap, options)
	found := find(t, s, "umbrella")
	if wantNames(t, found.Names, "get_weather"); found.Degraded || found.Usage.Embeddings.InputTokens != 1 {
		t.Errorf("got %+v", found.Report)
	}
	wantNames(t, find(t, s, "changeset remote").Names, "git_push git_log")
	wantNames(t, find(t, s, "zebra").Names, "")
	service.Requests()

	// After a reload, and from many callers at once, a query still costs one request at most.
	reloaded := newSelector(t, snap, options)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for _, query := range []string{"umbrella", "manuscript"} {
				if _, err := reloaded.Select(t.Context(), turn{Query: query}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	wantNames(t, textsSent(service), "manuscript")

	for i := range 600 {
		find(t, s, fmt.Sprint("query ", i))
	}
	service.Requests()
	find(t, s, "query 599")
	find(t, s, "umbrella")
	wantNames(t, textsSent(service), "umbrella")
}

func TestMissingVectorsDegrade(t *testing.T) {
	service := selectortest.NewService(t)
	snap := embedded(t, service, selectortest.Office()...)
	snap.Catalogue.Vectors = embedded(t, service, selectortest.Office()[1:]...).Catalogue.Vectors
	found := find(t, newSelector(t, snap, selector.Options{}), "read_file umbrella")
	if !slices.Contains(found.Names, "get_weather") || found.Names[0] != "read_file" || found.DegradedReason != "1 of 6 tools have no vector yet" {
		t.Errorf("got %v, %+v", found.Names, found.Report)
	}
	service.Requests()
	snap.Catalogue.Vectors = nil
	found = find(t, newSelector(t, snap, selector.Options{}), "weather")
	if wantNames(t, found.Names, "get_weather"); !found.Degraded || len(service.Requests()) > 0 {
		t.Errorf("with no vectors: %+v", found.Report)
	}
}

func TestDecisionModelKeepsWhatIsRelevant(t *testing.T) {
	service, snap := selectortest.NewService(t), compileFor(t, 32768, selectortest.Office()...)
	snap.Catalogue.Settings.Discovery.DecisionModel = decisionsAt(service)
	s := newSelector(t, snap, selector.Options{})
	found := find(t, s, "send a changeset")
	wantNames(t, found.Names, "git_log git_push")
	if len(service.Requests()) != 1 || found.Matches[0].Score != 0.9 || found.Usage.DecisionModel.InputTokens != 6 {
		t.Errorf("got %s", found.AppendJSON(nil))
	}
	wantNames(t, find(t, s, "git_log").Names, "git_log")

	snap.Catalogue.Settings.Discovery.DecisionModel.Candidates = 1
	service.Requests()
	discover(t, newSelector(t, snap, selector.Options{}), selector.DiscoverRequest{Query: "remote", Group: "git"})
	if sent := service.Requests()[0].Documents; len(sent) != 1 || !strings.HasPrefix(sent[0], "git push") {
		t.Errorf("sent %q", sent)
	}
}

func TestEmptyCatalogueCallsNoService(t *testing.T) {
	service := selectortest.NewService(t)
	snap := embedded(t, service)
	snap.Catalogue.Settings.Discovery.DecisionModel = decisionsAt(service)
	if found := find(t, newSelector(t, snap, selector.Options{}), "weather"); found.Degraded || len(service.Requests()) > 0 {
		t.Errorf("got %+v", found)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestFailingServiceIsNeverHidden(t *testing.T) {
	faults := map[string]http.HandlerFunc{
		"timeout":     hang,
		"unreachable": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"rateLimited": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"refused":     func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "private", http.StatusBadGateway) },
		"badReply":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"embedding":[1,2]}]}`) },
	}
	for outcome, fault := range faults {
		for _, name := range []string{selector.Embeddings, selector.DecisionModel} {
			t.Run(name+" "+outcome, func(t *testing.T) { testFault(t, name, outcome, fault) })
		}
	}
}

func testFault(t *testing.T, name, outcome string, fault http.HandlerFunc) {
	service := selectortest.NewService(t)
	snap := embedded(t, service, selectortest.Office()...)
	d := &snap.Catalogue.Settings.Discovery
	timeout := &d.Embeddings.Timeout
	if name == selector.DecisionModel {
		d.Embeddings, d.DecisionModel = nil, decisionsAt(service)
		timeout = &d.DecisionModel.Timeout
	}
	if outcome == "timeout" {
		*timeout = 20 * time.Millisecond
	}
	var log bytes.Buffer
	var observed []string
	s := newSelector(t, snap, selector.Options{
		Logger:  slog.New(slog.NewJSONHandler(&log, nil)),
		Observe: func(o selector.Observation) { observed = append(observed, o.Service, o.Outcome) },
	})
	service.Break(fault)
	found, plain := find(t, s, "push commits"), find(t, over(t, selectortest.Office()...), "push commits")
	wantNames(t, observed, name+" "+outcome)
	if !found.Degraded || strings.Contains(found.DegradedReason, "private") || bytes.Count(log.Bytes(), []byte("\n")) != 1 {
		t.Errorf("got %+v, and logged %s", found.Report, &log)
	}
	if wantNames(t, found.Names, "git_push git_log"); found.Matches[0].Score != plain.Matches[0].Score {
		t.Errorf("scored %v, and keywords score %v", found.Matches[0].Score, plain.Matches[0].Score)
	}

	d.FailOnError = true
	_, err := newSelector(t, snap, selector.Options{}).Select(t.Context(), turn{Query: "push commits"})
	wantError(t, err, call.ProviderFailed, found.DegradedReason)

	service.Break(nil)
	if *timeout = time.Minute; find(t, s, "push commits").Degraded {
		t.Error("the failure was remembered")
	}
}

func TestCancellationReachesTheServiceButNotOtherCallers(t *testing.T) {
	service := selectortest.NewService(t)
	s := newSelector(t, embedded(t, service, selectortest.Office()...), selector.Options{})
	arrived, ended := make(chan struct{}), make(chan struct{})
	service.Break(func(w http.ResponseWriter, r *http.Request) {
		service.Break(nil)
		close(arrived)
		hang(w, r)
		close(ended)
	})
	ctx, cancel := context.WithCancel(t.Context())
	var leaver sync.WaitGroup
	leaver.Go(func() {
		_, err := s.Discover(ctx, selector.DiscoverRequest{Query: "umbrella"})
		wantError(t, err, call.Unavailable, "the request ended")
	})
	<-arrived
	time.AfterFunc(20*time.Millisecond, cancel)
	wantNames(t, find(t, s, "umbrella").Names, "get_weather")
	<-ended
	leaver.Wait()
}

func TestARotatedKeyIsUsed(t *testing.T) {
	service, dir := selectortest.NewService(t), t.TempDir()
	snap := embedded(t, service, selectortest.Office()...)
	snap.Catalogue.Settings.Discovery.Embeddings.KeyFile = snapshot.EmbeddingsKeyFile
	s := newSelector(t, snap, selector.Options{KeyDir: dir})
	if found := find(t, s, "weather"); !strings.Contains(found.DegradedReason, "key that is not mounted") {
		t.Errorf("with no key: %+v", found.Report)
	}
	for _, key := range []string{"old", "new"} {
		if err := os.WriteFile(filepath.Join(dir, snapshot.EmbeddingsKeyFile), []byte(key+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		find(t, s, key)
		if got := service.Requests()[0].Authorization; got != "Bearer "+key {
			t.Errorf("sent %q", got)
		}
	}
}
