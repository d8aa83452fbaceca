package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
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
// batch that may be too large, and a text that the service says is too long.
// Any other failure ends it at once, so that the caller can back off.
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
			if wasCut { // One text was too long, so full batches can be sent again.
				size, wasCut = largest, false
			}
		case !mayBeTooLarge(err):
			return vectors, err
		case len(batch) > 1:
			size = len(batch) / 2
		case len(batch[0]) > shortText && saysTooLarge(err):
			batch[0], size, wasCut = Cut(batch[0], len(batch[0])/2), 1, true
		default:
			return vectors, err
		}
	}
	return vectors, nil
}

// mayBeTooLarge reports whether a smaller batch could succeed. Services word
// their limits on a batch in many ways, so any 400 or 422 is worth a try.
func mayBeTooLarge(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && (failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity || saysTooLarge(err))
}

// aboutSize matches how OpenAI, vLLM, Ollama, text-embeddings-inference and llama.cpp refuse a long text.
var aboutSize = regexp.MustCompile(`(?i)too (large|big)|(input|text|prompt) is too long|too many tokens|\d+ tokens|context (length|size|window)`)

// saysTooLarge reports whether the service names size as the cause. llama.cpp
// does so with a 500, which otherwise means that the service is failing.
func saysTooLarge(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && (failure.Status == http.StatusRequestEntityTooLarge || aboutSize.MatchString(failure.Detail) &&
		slices.Contains([]int{http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}, failure.Status))
}
