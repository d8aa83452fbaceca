package policy

import (
	"context"
	"errors"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/outbound"
)

// EmbeddingsServer is the installation's own embedding service, for the policies that name none.
type EmbeddingsServer struct{ URL, Model string }

// complete returns the policy, or a copy of it whose embeddings name the server.
func (s EmbeddingsServer) complete(policy *v1alpha1.ToolTierPolicy) *v1alpha1.ToolTierPolicy {
	if d := policy.Spec.Discovery; d == nil || d.Embeddings == nil || d.Embeddings.URL != "" {
		return policy
	}
	policy = policy.DeepCopy()
	policy.Spec.Discovery.Embeddings.URL, policy.Spec.Discovery.Embeddings.Model = s.URL, s.Model
	return policy
}

// providerKey returns the key for a provider that the operator may call.
func (o *operator) providerKey(ctx context.Context, namespace string, spec *v1alpha1.Embeddings) (string, error) {
	switch {
	case spec.URL == "":
		return "", errors.New("give discovery.embeddings a url, or install the chart with embeddings.server.enabled=true")
	case spec.URL == o.embeddingsServer.URL && spec.APIKey == nil:
		return "", nil
	}
	if err := outbound.Hosts(o.embeddingHosts).Check(spec.URL, "the chart's embeddings.allowedHosts (--embedding-hosts)"); err != nil || spec.APIKey == nil {
		return "", err
	}
	return outbound.ReadSecret(ctx, o.store.ConfigMaps.Live, namespace, spec.APIKey)
}
