package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// defaultBatch is the most that text-embeddings-inference takes by default.
	defaultBatch = 32
	// shortText fits every model, so its refusal is not about size.
	shortText = 128
)

// EmbedAll embeds texts in as many requests as the service needs. It halves a
// batch that is refused as too large, and a text that is refused on its own.
// With an error, it returns the vectors of the texts before the one that failed.
func EmbedAll(ctx context.Context, to Endpoint, cfg snapshot.Embeddings, texts []string) ([]Vector, error) {
	texts = slices.Clone(texts)
	vectors := make([]Vector, 0, len(texts))
	largest := cmp.Or(cfg.BatchSize, defaultBatch)
	size, wasCut := largest, false
	for len(vectors) < len(texts) {
		batch := texts[len(vectors):min(len(vectors)+size, len(texts))]
		embedded, _, err := Embed(ctx, to, cfg, batch)
		switch {
		case err == nil && len(vectors) > 0 && len(embedded[0]) != len(vectors[0]):
			return vectors, badReply("vectors of %d and then of %d dimensions", len(vectors[0]), len(embedded[0]))
		case err == nil:
			vectors = append(vectors, embedded...)
			if wasCut { // That text was the trouble, and the batch's size was not.
				size, wasCut = largest, false
			}
		case !mayBeTooLarge(err):
			return vectors, err
		case len(batch) > 1:
			size = len(batch) / 2
		case len(batch[0]) > shortText:
			batch[0], size, wasCut = Cut(batch[0], len(batch[0])/2), 1, true
		default:
			return vectors, err
		}
	}
	return vectors, nil
}

// mayBeTooLarge knows how servers refuse a size: OpenAI and vLLM with 400,
// text-embeddings-inference with 413 or 422, and llama.cpp with 400 or 500.
func mayBeTooLarge(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && slices.Contains([]int{
		http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusInternalServerError,
	}, failure.Status)
}
