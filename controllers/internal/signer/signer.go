// Package signer reads the keys that verify the cluster's service-account tokens.
package signer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/toolcrib/toolcrib/internal/identity"
)

// +kubebuilder:rbac:roleName=cluster,urls=/.well-known/openid-configuration;/openid/v1/jwks,verbs=get

// Signer is what verifies the cluster's service-account tokens.
type Signer struct {
	Issuer string
	Keys   json.RawMessage
	*identity.Verifier
}

// Source asks the API server for the signer, at most once a period.
type Source struct {
	api    rest.Interface
	Period time.Duration

	mu      sync.Mutex
	last    Signer
	fetched time.Time
}

// New returns a Source that asks every period, or every 30 seconds if that is zero.
func New(mgr manager.Manager, period time.Duration) (*Source, error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return &Source{api: api.RESTClient(), Period: cmp.Or(period, 30*time.Second)}, nil
}

// Get falls back on the last answer, as keys outlive any outage.
func (s *Source) Get(ctx context.Context) (Signer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.fetched) < s.Period {
		return s.last, nil
	}
	fresh, err := s.fetch(ctx)
	switch {
	case err == nil:
		s.last = fresh
	case s.fetched.IsZero():
		return Signer{}, fmt.Errorf("read the cluster's service-account keys: %w", err)
	default:
		log.FromContext(ctx).Error(err, "cannot refresh the cluster's service-account keys; keeping the last ones")
	}
	s.fetched = time.Now()
	return s.last, nil
}

func (s *Source) fetch(ctx context.Context) (Signer, error) {
	var discovery struct {
		Issuer string `json:"issuer"`
	}
	var set keySet
	// The document's jwks_uri often points outside the cluster; the API server has the same keys.
	err := errors.Join(s.read(ctx, "/.well-known/openid-configuration", &discovery), s.read(ctx, "/openid/v1/jwks", &set))
	if apierrors.IsNotFound(err) {
		return Signer{}, errors.New("the API server publishes none: its --service-account-issuer must be an https URL")
	} else if err != nil {
		return Signer{}, err
	}
	if discovery.Issuer == "" || len(set.Keys) == 0 {
		return Signer{}, errors.New("the API server names no issuer, or no key")
	}
	// API servers may list the same keys in different orders.
	slices.SortFunc(set.Keys, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
	keys, err := json.Marshal(set)
	if err != nil {
		return Signer{}, err
	}
	verifier, err := identity.NewVerifier(discovery.Issuer, keys)
	return Signer{discovery.Issuer, keys, verifier}, err
}

type keySet struct {
	Keys []json.RawMessage `json:"keys"`
}

const requestTimeout = 10 * time.Second

func (s *Source) read(ctx context.Context, path string, document any) error {
	data, err := s.api.Get().AbsPath(path).Timeout(requestTimeout).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(data, document)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
