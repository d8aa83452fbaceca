package compile

import (
	"cmp"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// The defaults of a policy's discovery.
const (
	defaultServiceTimeout   = 5 * time.Second
	defaultBatchSize        = 32
	defaultCandidates       = 32
	defaultThresholdPercent = 50
)

// Settings returns the configuration of a policy's gateways, with every default applied.
func Settings(p *v1alpha1.ToolTierPolicy, runners []v1alpha1.ToolRunner, operator snapshot.Operator) snapshot.Settings {
	settings := snapshot.Settings{Runners: map[string]snapshot.Endpoint{}, Users: Users(p, operator)}
	for i := range runners {
		if r := &runners[i]; r.Namespace == p.Namespace {
			settings.Runners[r.Name] = endpoint(r, operator)
		}
	}
	if d := p.Spec.Discovery; d != nil {
		settings.Discovery = snapshot.Discovery{
			Embeddings:    embeddings(d.Embeddings),
			DecisionModel: decisionModel(d.DecisionModel),
			FailOnError:   d.OnError == "Fail",
			NoUsageBoost:  d.UsageBoost != nil && !*d.UsageBoost,
		}
	}
	return settings
}

func endpoint(r *v1alpha1.ToolRunner, operator snapshot.Operator) snapshot.Endpoint {
	address := fmt.Sprintf("%s.%s.svc:%d", v1alpha1.RunnerWorkloadName(r.Name), r.Namespace, podspec.RunnerPort)
	e := snapshot.Endpoint{URL: "http://" + address, PerPod: r.Spec.Scope() == v1alpha1.ScopePod, Operator: operator}
	if r.Spec.TLS != nil {
		e.URL, e.CABundle = "https://"+address, r.Spec.TLS.CABundle
	}
	return e
}

func embeddings(spec *v1alpha1.Embeddings) *snapshot.Embeddings {
	if spec == nil {
		return nil
	}
	return &snapshot.Embeddings{
		Service:        service(spec.ModelService, snapshot.EmbeddingsKeyFile),
		API:            cmp.Or(spec.API, "OpenAI"),
		Dimensions:     int(spec.Dimensions),
		BatchSize:      cmp.Or(int(spec.BatchSize), defaultBatchSize),
		QueryPrefix:    spec.QueryPrefix,
		DocumentPrefix: spec.DocumentPrefix,
	}
}

func decisionModel(spec *v1alpha1.DecisionModel) *snapshot.DecisionModel {
	if spec == nil {
		return nil
	}
	// Rerank scores are not calibrated, so a threshold would drop most right answers.
	var percent int32
	if spec.ThresholdPercent != nil {
		percent = *spec.ThresholdPercent
	} else if spec.API == "JEV" {
		percent = defaultThresholdPercent
	}
	return &snapshot.DecisionModel{
		Service:    service(spec.ModelService, snapshot.DecisionModelKeyFile),
		API:        cmp.Or(spec.API, "Rerank"),
		Logits:     spec.Scores == "Logits",
		Threshold:  float64(percent) / 100,
		Candidates: cmp.Or(int(spec.Candidates), defaultCandidates),
	}
}

func service(spec v1alpha1.ModelService, keyFile string) snapshot.Service {
	s := snapshot.Service{URL: spec.URL, Model: spec.Model, Timeout: cmp.Or(duration(spec.Timeout), defaultServiceTimeout)}
	if spec.APIKey != nil {
		s.KeyFile = keyFile
	}
	return s
}
