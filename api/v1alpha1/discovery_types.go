package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Discovery says how tools are ranked for a query. Keyword ranking is always there.
type Discovery struct {
	// embeddings fuses an embedding model's ranking with the keywords'.
	// +optional
	Embeddings *Embeddings `json:"embeddings,omitempty"`

	// decisionModel scores the best candidates, and keeps those that it finds relevant.
	// +optional
	DecisionModel *DecisionModel `json:"decisionModel,omitempty"`

	// onError says what a failing service leads to: Keyword answers from
	// keywords and marks the answer degraded, and Fail returns an error.
	// +optional
	// +kubebuilder:validation:Enum=Keyword;Fail
	// +kubebuilder:default=Keyword
	OnError string `json:"onError,omitempty"`

	// usageBoost slightly favours the tools that a pod has used with success. It defaults to true.
	// +optional
	UsageBoost *bool `json:"usageBoost,omitempty"`
}

// ModelService is a model behind an HTTP endpoint.
type ModelService struct {
	// url is the whole address of the endpoint, such as http://tei.ml.svc/v1/embeddings.
	// Embeddings without one use the server that the chart's embeddings.server.enabled runs.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@]+(/.*)?$')",message="write an http or https URL with no user or password: put a key in apiKey"
	URL string `json:"url,omitempty"`

	// model is sent with each request.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Model string `json:"model,omitempty"`

	// apiKey is sent as a bearer key. The operator, which embeds the tools, reads
	// only a Secret with the label toolcrib.dev/provider-key. In a pod, only the
	// gateway can read it, and a change of this field applies to pods made after it.
	// +optional
	APIKey *SecretKey `json:"apiKey,omitempty"`

	// timeout bounds one query's request. It defaults to 5s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="write a positive duration with a unit, such as 30s or 10m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// Embeddings is an embedding service. The operator embeds each tool once, and
// calls only hosts that its installer allowed.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) || !has(self.model) && !has(self.apiKey) && !has(self.dimensions) && (!has(self.api) || self.api == 'OpenAI')",message="give a url, or leave out model, apiKey, api and dimensions to use the chart's embeddings server"
type Embeddings struct {
	ModelService `json:",inline"`

	// api is the endpoint's wire form: OpenAI for /v1/embeddings, Ollama for /api/embed.
	// +optional
	// +kubebuilder:validation:Enum=OpenAI;Ollama
	// +kubebuilder:default=OpenAI
	API string `json:"api,omitempty"`

	// dimensions asks a model that supports it for shorter vectors.
	// +optional
	// +kubebuilder:validation:Minimum=8
	// +kubebuilder:validation:Maximum=4096
	Dimensions int32 `json:"dimensions,omitempty"`

	// batchSize is the most texts in one request. It defaults to 32.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2048
	BatchSize int32 `json:"batchSize,omitempty"`

	// queryPrefix goes before each query, for models that expect one, such as "query: ".
	// +optional
	// +kubebuilder:validation:MaxLength=256
	QueryPrefix string `json:"queryPrefix,omitempty"`

	// documentPrefix goes before each tool's text, such as "passage: ".
	// +optional
	// +kubebuilder:validation:MaxLength=256
	DocumentPrefix string `json:"documentPrefix,omitempty"`
}

// DecisionModel is a service that gives each candidate a relevance probability.
// It sees only the query, the group and tool metadata.
//
// +kubebuilder:validation:XValidation:rule="has(self.url)",message="give the decision model's url"
type DecisionModel struct {
	ModelService `json:",inline"`

	// api is the endpoint's wire form: Rerank for Cohere, Jina, vLLM and
	// llama.cpp, TEI for text-embeddings-inference, or JEV.
	// +optional
	// +kubebuilder:validation:Enum=Rerank;TEI;JEV
	// +kubebuilder:default=Rerank
	API string `json:"api,omitempty"`

	// scores says what the server returns. It defaults to Probabilities, and a
	// score outside 0 to 1 is then an error.
	// +optional
	// +kubebuilder:validation:Enum=Probabilities;Logits
	Scores string `json:"scores,omitempty"`

	// thresholdPercent is the lowest probability that is kept. It defaults to 50
	// for JEV, and to 0 for rerankers, whose scores are not calibrated.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ThresholdPercent *int32 `json:"thresholdPercent,omitempty"`

	// candidates is how many of the best-ranked tools are scored. It defaults to 32.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	Candidates int32 `json:"candidates,omitempty"`
}
