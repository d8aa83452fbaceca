// Package signer reads the keys that verify the cluster's service-account tokens.
package signer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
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

// Source asks the API server and the issuer for the signer, at most once a period.
type Source struct {
	api    rest.Interface
	issuer *http.Client
	Period time.Duration

	mu       sync.Mutex
	last     Signer
	fetched  time.Time
	fetching bool

	// Only the one fetch that is under way uses these. issuerKeys are the last that the issuer gave.
	issuerKeys    []json.RawMessage
	issuerFailing bool
}

// New returns a Source that asks every period, or every 30 seconds if that is zero.
func New(mgr manager.Manager, period time.Duration) (*Source, error) {
	api, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	issuer := &http.Client{Timeout: issuerTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	s := &Source{api: api.RESTClient(), issuer: issuer, Period: cmp.Or(period, 30*time.Second)}
	return s, mgr.Add(s)
}

// Get waits only for the first answer. After that it returns the last one, as
// keys outlive any outage, and a new session must not wait for a slow issuer.
func (s *Source) Get(ctx context.Context) (Signer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetched.IsZero() {
		first, err := s.fetch(ctx)
		if err != nil {
			return Signer{}, fmt.Errorf("read the cluster's service-account keys: %w", err)
		}
		s.last, s.fetched = first, time.Now()
	} else if time.Since(s.fetched) >= s.Period && !s.fetching {
		s.fetching, s.fetched = true, time.Now()
		go s.refresh(context.WithoutCancel(ctx))
	}
	return s.last, nil
}

func (s *Source) refresh(ctx context.Context) {
	fresh, err := s.fetch(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fetching = false
	if err != nil {
		log.FromContext(ctx).Error(err, "cannot refresh the cluster's service-account keys; keeping the last ones")
		return
	}
	s.last = fresh
}

// NeedLeaderElection is false, since every replica checks tokens.
func (*Source) NeedLeaderElection() bool { return false }

// Start keeps the keys fresh on a replica that is seldom asked for them.
func (s *Source) Start(ctx context.Context) error {
	// Whoever needs the keys reports that they cannot be read.
	wait.UntilWithContext(ctx, func(ctx context.Context) { _, _ = s.Get(ctx) }, s.Period)
	return nil
}

func (s *Source) fetch(ctx context.Context) (Signer, error) {
	var document discoveryDocument
	var set keySet
	// This document's jwks_uri is often an address that no pod can reach.
	err := errors.Join(s.read(ctx, discoveryPath, &document), s.read(ctx, "/openid/v1/jwks", &set))
	if apierrors.IsNotFound(err) {
		return Signer{}, errors.New("the API server publishes none: its --service-account-issuer must be an https URL")
	} else if err != nil {
		return Signer{}, err
	}
	if document.Issuer == "" || len(set.Keys) == 0 {
		return Signer{}, errors.New("the API server names no issuer, or no key")
	}
	if keys, err := fetchIssuerKeys(ctx, s.issuer, document.Issuer); err == nil {
		s.issuerKeys, s.issuerFailing = keys, false
	} else if !s.issuerFailing {
		s.issuerFailing = true
		log.FromContext(ctx).Info("cannot ask the token issuer for its keys, which only EKS is known to need", "error", err.Error())
	}
	// API servers may list the same keys in different orders.
	set.Keys = append(set.Keys, s.issuerKeys...)
	slices.SortFunc(set.Keys, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
	keys, err := json.Marshal(set)
	if err != nil {
		return Signer{}, err
	}
	verifier, err := identity.NewVerifier(document.Issuer, keys)
	return Signer{document.Issuer, keys, verifier}, err
}

const discoveryPath = "/.well-known/openid-configuration"

type discoveryDocument struct {
	Issuer  string `json:"issuer"`
	KeysURL string `json:"jwks_uri"`
}

type keySet struct {
	Keys []json.RawMessage `json:"keys"`
}

const (
	requestTimeout = 10 * time.Second
	// issuerTimeout is short, since a cluster may have no route to its issuer.
	issuerTimeout = 3 * time.Second
)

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
