// Package outbound guards the operator's requests to hosts that a policy names.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Hosts are chosen by whoever installs the operator. Without them, whoever can write a policy
// could aim the operator at anything that its pod reaches.
type Hosts []string

// Check refuses an address that is not among them, and names the flag that would add it. It never quotes the address, which may be a secret.
func (hosts Hosts) Check(address, flag string) error {
	u, err := url.Parse(address)
	if err != nil {
		return errors.New("the address is not a URL")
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
		return fmt.Errorf("the operator may not call %s: its installer can add that to %s", u.Host, flag)
	}
	return nil
}

// ReadSecret takes only a Secret that was labelled for the operator's use: otherwise a policy could send any Secret of its namespace.
func ReadSecret(ctx context.Context, live client.Reader, namespace string, ref *v1alpha1.SecretKey) (string, error) {
	var secret corev1.Secret
	if err := live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, &secret); client.IgnoreNotFound(err) != nil {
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
