package remote

import (
	"context"
	"math"
	"slices"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// maxDimensions is twice the size of the largest common models' vectors.
const maxDimensions = 8192

// Vector is an embedding, scaled so that its largest component is ±127, with
// one int8 in each byte. Only its direction has a meaning.
type Vector []byte

// Dot returns the dot product of two vectors of one length.
func (v Vector) Dot(other Vector) int {
	other = other[:len(v)]
	var sum int32
	for i, component := range v {
		sum += int32(int8(component)) * int32(int8(other[i]))
	}
	return int(sum)
}

// Norm returns the vector's Euclidean length.
func (v Vector) Norm() float32 { return float32(math.Sqrt(float64(v.Dot(v)))) }

type embedRequest struct {
	Model      string   `json:"model,omitempty"`
	Input      []string `json:"input"`
	Dimensions int      `json:"dimensions,omitempty"`
}

// embedReply is OpenAI's reply, in Data, or Ollama's, in Embeddings.
type embedReply struct {
	Data            []indexedEmbedding `json:"data"`
	Usage           wireUsage          `json:"usage"`
	Embeddings      [][]*float32       `json:"embeddings"`
	PromptEvalCount float64            `json:"prompt_eval_count"`
}

type indexedEmbedding struct {
	// Index is left out by some servers, and by others only when it is 0.
	Index int `json:"index"`
	// A component is null where the server computed a NaN.
	Embedding []*float32 `json:"embedding"`
}

// Embed returns one vector for each text, in one request.
func Embed(ctx context.Context, to Endpoint, cfg snapshot.Embeddings, texts []string) ([]Vector, Usage, error) {
	var reply embedReply
	request := embedRequest{Model: cfg.Model, Input: texts, Dimensions: cfg.Dimensions}
	if err := to.Post(ctx, request, &reply, len(texts)); err != nil {
		return nil, Usage{}, err
	}
	if cfg.API == "Ollama" {
		reply.Data, reply.Usage.Input = make([]indexedEmbedding, len(reply.Embeddings)), reply.PromptEvalCount
		for i, embedding := range reply.Embeddings {
			reply.Data[i].Embedding = embedding
		}
	}
	if len(reply.Data) == 0 {
		// Ollama's older /api/embeddings answers this way, with HTTP 200, as LM Studio does on any unknown route.
		return nil, Usage{}, badReply("no vectors; the api OpenAI is for /v1/embeddings, and Ollama for /api/embed (not /api/embeddings)")
	}
	vectors, err := checkedVectors(reply.Data, len(texts), cfg.Dimensions)
	return vectors, reply.Usage.usage(), err
}

// checkedVectors orders and quantises a reply's embeddings. dimensions is 0 if any length will do.
func checkedVectors(data []indexedEmbedding, want, dimensions int) ([]Vector, error) {
	if !slices.ContainsFunc(data, func(e indexedEmbedding) bool { return e.Index != 0 }) {
		for i := range data {
			data[i].Index = i
		}
	}
	embeddings, err := arrange(data, want, func(e indexedEmbedding) (int, []*float32) { return e.Index, e.Embedding })
	if err != nil {
		return nil, err
	}
	vectors := make([]Vector, want)
	for i, embedding := range embeddings {
		if dimensions == 0 {
			dimensions = min(len(embedding), maxDimensions)
		}
		if len(embedding) != dimensions {
			return nil, badReply("a vector of %d dimensions, not %d", len(embedding), dimensions)
		}
		if vectors[i], err = quantise(embedding); err != nil {
			return nil, err
		}
	}
	return vectors, nil
}

func quantise(embedding []*float32) (Vector, error) {
	var largest float64
	for _, component := range embedding {
		if component == nil {
			return nil, badReply("a vector that holds null")
		}
		largest = max(largest, math.Abs(float64(*component)))
	}
	if largest == 0 {
		return nil, badReply("a vector that is empty or all zeros")
	}
	vector := make(Vector, len(embedding))
	for i, component := range embedding {
		vector[i] = byte(int8(math.Round(float64(*component) / largest * math.MaxInt8)))
	}
	return vector, nil
}
