package snapshot

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// Catalogue is what all the views of a policy share.
type Catalogue struct {
	// Tools is sorted by name.
	Tools    []Entry
	Settings Settings
	// Vectors maps the key of a tool's embedded text to its quantised embedding.
	Vectors map[string][]byte
}

// InputSchema returns the named tool's, or nil if there is no such tool.
func (c *Catalogue) InputSchema(name string) json.RawMessage {
	if i, found := slices.BinarySearchFunc(c.Tools, name, func(e Entry, name string) int { return cmp.Compare(e.Name, name) }); found {
		return c.Tools[i].InputSchema
	}
	return nil
}

// Entry is a tool as the model sees it at Full, fold hints included.
type Entry struct {
	catalog.Tool
	// Runner is empty for a tool that the agent implements itself.
	Runner string `json:"runner,omitempty"`
	// Digest names the definition that a call expects its runner to have.
	Digest string `json:"digest,omitempty"`
	// Transfers is Read or Write for a tool through which files can be downloaded or uploaded.
	Transfers catalog.Builtin `json:"transfers,omitempty"`
}

// Settings configure the gateway. They hold no secret, and are outside the revision's digest.
type Settings struct {
	// Runners lacks a runner that a tool names but that does not exist.
	Runners   map[string]Endpoint `json:"runners,omitempty"`
	Discovery Discovery           `json:"discovery,omitzero"`
	Users     *Users              `json:"users,omitempty"`
}

// Endpoint is the way to a runner.
type Endpoint struct {
	// URL has the name that resolves to all of the runner's pods. With https,
	// they have a certificate for that name. With http, each has a key of its own.
	URL string `json:"url"`
	// CABundle is the PEM that signs that certificate.
	CABundle string `json:"caBundle,omitempty"`
	// PerPod says that all the sessions of an agent's pod are one.
	PerPod   bool     `json:"perPod,omitempty"`
	Operator Operator `json:"operator,omitzero"`
}

// Operator is where a gateway asks for a session's pod.
type Operator struct {
	URL string `json:"url"`
	// Key is a session.PublicKey.
	Key string `json:"key"`
}

// Discovery says how tools are ranked.
type Discovery struct {
	Embeddings    *Embeddings    `json:"embeddings,omitempty"`
	DecisionModel *DecisionModel `json:"decisionModel,omitempty"`
	// FailOnError returns a provider's failure instead of answering from keywords.
	FailOnError  bool `json:"failOnError,omitempty"`
	NoUsageBoost bool `json:"noUsageBoost,omitempty"`
}

// Service is a model behind an HTTP endpoint.
type Service struct {
	URL     string        `json:"url"`
	Model   string        `json:"model,omitempty"`
	Timeout time.Duration `json:"timeout"`
	// KeyFile names the file, in the gateway's key directory, that holds the bearer key.
	KeyFile string `json:"keyFile,omitempty"`
}

// Embeddings is an embedding service.
type Embeddings struct {
	Service
	// API is "OpenAI" or "Ollama".
	API        string `json:"api"`
	Dimensions int    `json:"dimensions,omitempty"`
	BatchSize  int    `json:"batchSize,omitempty"`
	// Some models expect a prefix such as "query: " or "passage: ".
	QueryPrefix    string `json:"queryPrefix,omitempty"`
	DocumentPrefix string `json:"documentPrefix,omitempty"`
}

// DecisionModel is a service that gives each candidate a relevance probability.
type DecisionModel struct {
	Service
	// API is "Rerank", "TEI" or "JEV".
	API string `json:"api"`
	// Logits says that scores need a sigmoid to become probabilities.
	Logits     bool    `json:"logits,omitempty"`
	Threshold  float64 `json:"threshold"`
	Candidates int     `json:"candidates,omitempty"`
}

// The key files of the two services.
const (
	EmbeddingsKeyFile    = "embeddings"
	DecisionModelKeyFile = "decision-model"
)

// Snapshot is the verified content of an agent pod's mount.
type Snapshot struct {
	View
	Catalogue Catalogue
	// Others are the views of the pod's other models.
	Others []View
}
