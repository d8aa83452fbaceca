package policy_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/policy"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// provider is an embedding service that counts what it is asked.
type provider struct {
	*httptest.Server
	requests, texts atomic.Int64
	key             atomic.Value
	// fault, when set, answers instead.
	fault atomic.Pointer[http.HandlerFunc]
}

func newProvider(t *testing.T) *provider {
	p := &provider{}
	p.Server = httptest.NewServer(p)
	t.Cleanup(p.Close)
	return p
}

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.requests.Add(1)
	p.key.Store(r.Header.Get("Authorization"))
	body, _ := io.ReadAll(r.Body)
	if fault := p.fault.Load(); fault != nil {
		(*fault)(w, r)
		return
	}
	var request struct{ Input []string }
	_ = json.Unmarshal(body, &request)
	var data []map[string]any
	for i, text := range request.Input {
		p.texts.Add(1)
		data = append(data, map[string]any{"index": i, "embedding": []int{1, 2, 3, 4, 5, 6, 7, len(text)}})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

func (p *provider) fail(fault http.HandlerFunc) { p.fault.Store(&fault) }

// embeddingWith makes the policy use a provider that the operator may call.
func embeddingWith(t *testing.T, key *v1alpha1.SecretKey) (*fixture, *provider) {
	t.Helper()
	t.Parallel()
	return prepareEmbedding(t, key)
}

func prepareEmbedding(t *testing.T, key *v1alpha1.SecretKey) (*fixture, *provider) {
	t.Helper()
	f, p := prepare(t, "grep", "jq"), newProvider(t)
	f.options.EmbeddingHosts = []string{p.Listener.Addr().String()}
	f.Edit(f.policy, func() {
		f.policy.Spec.Discovery = &v1alpha1.Discovery{Embeddings: &v1alpha1.Embeddings{ModelService: v1alpha1.ModelService{URL: p.URL, Model: "mini", APIKey: key}}}
	})
	return f, p
}

func (f *fixture) waitEmbedded(reason, message string) {
	f.t.Helper()
	f.Eventually(func() error {
		f.Must(f.Get(f.policy))
		c := meta.FindStatusCondition(f.policy.Status.Conditions, v1alpha1.ConditionEmbedded)
		if c == nil {
			return errors.New("there is no Embedded condition")
		}
		return errors.Join(want("the reason", c.Reason, reason), want(c.Message+" naming "+message, strings.Contains(c.Message, message), true))
	})
}

func hasVectors(count int) func(*snapshot.Snapshot) error {
	return func(s *snapshot.Snapshot) error {
		return want("the number of vectors", len(s.Catalogue.Vectors), count)
	}
}

func TestEachTextIsEmbeddedOnceAcrossRestarts(t *testing.T) {
	f, p := embeddingWith(t, nil)
	f.start()
	f.waitMount("default", hasVectors(2))

	f.restart()
	pod, view := newAgent("agent", 16000)
	f.Create(pod)
	f.waitMount(view, hasVectors(2))
	f.Must(want("the texts embedded", p.texts.Load(), 2))

	f.describe("grep", "Edited.")
	f.waitRevision(2)
	f.waitMount("default", hasVectors(2))
	f.waitEmbedded("Embedded", "")
	f.Must(want("the texts embedded after an edit", p.texts.Load(), 3))

	f.Edit(f.policy, func() { f.policy.Spec.Discovery = nil })
	f.waitMount("default", hasVectors(0))
	f.Eventually(func() error { return want("the vector slots", len(f.configMaps(".vectors-")), 0) })
	f.waitHistory(1, 2)
}

func TestAHangingProviderDelaysNeitherPublishingNorRevocation(t *testing.T) {
	f, p := embeddingWith(t, nil)
	release := make(chan struct{})
	p.fail(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			w.WriteHeader(http.StatusServiceUnavailable)
		case <-r.Context().Done():
		}
	})
	f.start()
	f.waitRevision(1)
	f.Eventually(func() error { return want("the requests", p.requests.Load(), 1) })
	f.delete(f.tool("jq"))
	f.waitGranted("agents:echo grep")
	f.waitRevision(2)
	f.waitEmbedded("Embedding", "1 tool")

	close(release)
	f.waitEmbedded("Failed", "503")
	p.fault.Store(nil)
	f.waitMount("default", hasVectors(1))
}

func TestVectorsTooLargeForTheSlotsLeaveKeywordsAndHoldUpNoEdit(t *testing.T) {
	narrow(t, &snapshot.VectorSeries, 0)
	f, _ := prepareEmbedding(t, nil)
	f.start()
	f.waitEmbedded("TooLarge", "dimensions")
	f.describe("grep", "Edited.")
	s := f.waitRevision(2)
	f.Must(errors.Join(describes("Edited.")(s), hasVectors(0)(s),
		want("Embedded being false", meta.IsStatusConditionFalse(f.policy.Status.Conditions, v1alpha1.ConditionEmbedded), true)))
	contains(t, strings.Join(f.policy.Status.Warnings, "\n"), "only keywords")
}

func TestOnlyAllowedHostsAreCalled(t *testing.T) {
	f, allowed := embeddingWith(t, nil)
	other := newProvider(t)
	allowed.fail(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	f.start()
	f.waitEmbedded("Failed", "307")

	f.Edit(f.policy, func() { f.policy.Spec.Discovery.Embeddings.URL = other.URL })
	f.waitEmbedded("Failed", "embeddings.allowedHosts")
	f.Must(want("the requests to a host that is not allowed", other.requests.Load(), 0))
}

func TestOnlyALabelledSecretIsSent(t *testing.T) {
	f, p := embeddingWith(t, &v1alpha1.SecretKey{Name: "key", Key: "token"})
	f.AllowProviderKeys()
	secret := &corev1.Secret{ObjectMeta: f.named("key"), StringData: map[string]string{"token": "sesame\n"}}
	f.Create(secret)
	f.start()
	f.waitEmbedded("Failed", v1alpha1.ProviderKeyLabel)
	f.Must(want("the requests", p.requests.Load(), 0))

	f.Edit(secret, func() { secret.Labels = map[string]string{v1alpha1.ProviderKeyLabel: "true"} })
	f.waitMount("default", hasVectors(2))
	f.Must(want[any]("the key", p.key.Load(), "Bearer sesame"))
}

func TestEmbeddingsWithNoURLUseTheInstallationsServer(t *testing.T) {
	t.Parallel()
	f, p := prepare(t, "grep", "jq"), newProvider(t)
	f.Edit(f.policy, func() { f.policy.Spec.Discovery = &v1alpha1.Discovery{Embeddings: &v1alpha1.Embeddings{}} })
	f.start()
	f.Eventually(func() error {
		err := f.Get(f.policy)
		if c := meta.FindStatusCondition(f.policy.Status.Conditions, v1alpha1.ConditionEmbedded); c == nil || !strings.Contains(c.Message, "embeddings.server.enabled") {
			return errors.Join(err, errors.New("the status does not name the chart's value"))
		}
		return nil
	})

	f.options.EmbeddingsServer = policy.EmbeddingsServer{URL: p.URL, Model: "mini"}
	f.restart()
	f.waitMount("default", func(s *snapshot.Snapshot) error {
		service := s.Catalogue.Settings.Discovery.Embeddings
		return errors.Join(want("the vectors", len(s.Catalogue.Vectors), 2), want("the URL", service.URL, p.URL), want("the model", service.Model, "mini"))
	})
}
