package selector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/selector/remote"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// The services that a ranking may use, as an Observation names them.
const (
	Embeddings    = "embeddings"
	DecisionModel = "decisionModel"
)

var serviceNames = map[string]string{Embeddings: "the embedding service", DecisionModel: "the decision model"}

const (
	defaultTimeout = 5 * time.Second
	// maxServiceQuery is how many tokens of a query a service is sent. Small models take 512.
	maxServiceQuery = 480
)

// These failures are found before any request is sent.
const (
	noKey     remote.Kind = "noKey"
	noVectors remote.Kind = "noVectors"
)

// Observation is one use of a service, for metrics.
type Observation struct {
	// Service is Embeddings or DecisionModel.
	Service string
	// Outcome is ok, cancelled, unreachable, timeout, rateLimited, refused, badReply, noKey or noVectors.
	Outcome  string
	Duration time.Duration
}

// Report says how the services took part in an answer.
type Report struct {
	// Degraded says that the answer was made without a service that the policy names.
	Degraded       bool   `json:"degraded,omitempty"`
	DegradedReason string `json:"degradedReason,omitempty"`
	Usage          Usage  `json:"usage,omitzero"`
}

// Usage is the tokens that the services charged for an answer. They do not count against the view's budget.
type Usage struct {
	Embeddings    remote.Usage `json:"embeddings,omitzero"`
	DecisionModel remote.Usage `json:"decisionModel,omitzero"`
}

func (r *Report) degrade(reason string) {
	if r.Degraded {
		reason = r.DegradedReason + "; " + reason
	}
	r.Degraded, r.DegradedReason = true, reason
}

func timeoutOf(service snapshot.Service) time.Duration {
	return cmp.Or(service.Timeout, defaultTimeout)
}

// callService makes one request of a service, and records its outcome.
func (s *Selector) callService(name string, service snapshot.Service, request func(remote.Endpoint) error) error {
	start := time.Now()
	key, err := s.readKey(service)
	if err == nil {
		err = request(remote.Endpoint{URL: service.URL, Key: key, Timeout: timeoutOf(service)})
	}
	s.observe(name, err, time.Since(start))
	return err
}

// readKey reads the file each time, because its Secret may be rotated.
func (s *Selector) readKey(service snapshot.Service) (string, error) {
	if service.KeyFile == "" {
		return "", nil
	}
	key, err := os.ReadFile(filepath.Join(s.options.KeyDir, service.KeyFile))
	if err != nil {
		return "", &remote.Failure{Kind: noKey, Summary: "needs a key that is not mounted", Detail: err.Error()}
	}
	return string(key), nil
}

func (s *Selector) observe(service string, err error, took time.Duration) {
	outcome := "ok"
	if failure, ok := errors.AsType[*remote.Failure](err); ok {
		outcome = string(failure.Kind)
		s.options.Logger.Warn("ranking service failed",
			"event", "service_failed", "service", service, "outcome", outcome, "error", failure.Error())
	} else if err != nil {
		outcome = "cancelled"
	}
	s.options.Observe(Observation{Service: service, Outcome: outcome, Duration: took})
}

// applyOnError handles a service's error as the policy's onError says. It returns nil if ranking may go on.
func (s *Selector) applyOnError(ctx context.Context, service string, err error, report *Report) error {
	failure, ok := errors.AsType[*remote.Failure](err)
	if !ok {
		return call.Errorf(call.Unavailable, "the request ended before %s answered: %v", serviceNames[service], context.Cause(ctx))
	}
	reason := fmt.Sprintf("%s %s", serviceNames[service], failure.Summary)
	if s.discovery.FailOnError {
		return call.Errorf(call.ProviderFailed, "%s", reason)
	}
	report.degrade(reason)
	return nil
}
