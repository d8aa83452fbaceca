package policy

import (
	"context"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/outbound"
)

// providerKey returns the key for a provider that the operator may call.
func (o *operator) providerKey(ctx context.Context, namespace string, spec *v1alpha1.Embeddings) (string, error) {
	if err := outbound.Hosts(o.embeddingHosts).Check(spec.URL, "--embedding-hosts"); err != nil || spec.APIKey == nil {
		return "", err
	}
	return outbound.ReadSecret(ctx, o.store.ConfigMaps.Live, namespace, spec.APIKey)
}
