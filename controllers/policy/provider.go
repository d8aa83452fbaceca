package policy

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// allowedHosts are chosen by whoever installs the operator. Without them, whoever can write a policy
// could aim the operator at anything that its pod reaches.
type allowedHosts []string

func (hosts allowedHosts) check(address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return err
	}
	name, port := strings.ToLower(u.Hostname()), u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	allows := func(entry string) bool {
		pattern := strings.ToLower(strings.TrimSpace(entry))
		if host, onlyPort, err := net.SplitHostPort(pattern); err == nil {
			if onlyPort != port {
				return false
			}
			pattern = host
		}
		if suffix, wild := strings.CutPrefix(pattern, "*."); wild {
			return strings.HasSuffix(name, "."+suffix)
		}
		return name != "" && name == strings.Trim(pattern, "[]")
	}
	if !slices.ContainsFunc(hosts, allows) {
		return fmt.Errorf("the operator may not call %s: its installer can add that to --embedding-hosts", u.Host)
	}
	return nil
}

// providerKey returns the key for a provider that the operator may call. It takes only a Secret
// that was labelled for that use: otherwise a policy could send any Secret of its namespace.
func (o *operator) providerKey(ctx context.Context, namespace string, spec *v1alpha1.Embeddings) (string, error) {
	ref := spec.APIKey
	if err := o.embeddingHosts.check(spec.URL); err != nil || ref == nil {
		return "", err
	}
	var secret corev1.Secret
	if err := o.store.ConfigMaps.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("read the provider's key: %w", err)
	}
	if _, labelled := secret.Labels[v1alpha1.ProviderKeyLabel]; !labelled {
		return "", fmt.Errorf("there is no Secret %q with the label %s", ref.Name, v1alpha1.ProviderKeyLabel)
	}
	key := strings.TrimSpace(string(secret.Data[ref.Key]))
	if key == "" {
		return "", fmt.Errorf("the Secret %q has no key %q", ref.Name, ref.Key)
	}
	return key, nil
}
