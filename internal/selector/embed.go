package selector

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/toolcrib/toolcrib/internal/selector/remote"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// maxPassage is about 256 tokens of English, and under 512 of Chinese.
	maxPassage = 1024
	// batchTimeoutFactor multiplies a query's timeout to give a batch's.
	batchTimeoutFactor = 12
)

// EmbedCatalogue returns the vectors of tools, asking the service only for
// those that known lacks. With an error, it returns the vectors that it has.
func EmbedCatalogue(ctx context.Context, cfg snapshot.Embeddings, key string, tools []snapshot.Entry, known map[string][]byte) (map[string][]byte, error) {
	vectors, missing := splitKnown(cfg, tools, known)
	keys := slices.Sorted(maps.Keys(missing))
	texts := make([]string, len(keys))
	for i, key := range keys {
		texts[i] = missing[key]
	}
	to := remote.Endpoint{URL: cfg.URL, Key: key, Timeout: timeoutOf(cfg.Service) * batchTimeoutFactor}
	embedded, err := remote.EmbedAll(ctx, to, cfg, texts)
	kept := len(vectors)
	if len(embedded) > 0 {
		// Another length means that another model now answers to the same name.
		maps.DeleteFunc(vectors, func(_ string, old []byte) bool { return len(old) != len(embedded[0]) })
	}
	modelChanged := len(vectors) < kept
	for i, vector := range embedded {
		vectors[keys[i]] = vector
	}
	switch {
	case err != nil:
		return vectors, fmt.Errorf("%s %w", serviceNames[Embeddings], err)
	case modelChanged && len(known) > 0:
		again, err := EmbedCatalogue(ctx, cfg, key, tools, nil)
		if len(again) == 0 {
			again = vectors
		}
		return again, err
	}
	return vectors, nil
}

// KnownVectors returns the vectors in known that tools still need, and how many more they need.
func KnownVectors(cfg snapshot.Embeddings, tools []snapshot.Entry, known map[string][]byte) (kept map[string][]byte, missing int) {
	kept, texts := splitKnown(cfg, tools, known)
	return kept, len(texts)
}

// splitKnown returns the known vectors of tools, and the texts of the tools that have none. Both are keyed by
// vectorKey.
func splitKnown(cfg snapshot.Embeddings, tools []snapshot.Entry, known map[string][]byte) (kept map[string][]byte, missing map[string]string) {
	kept, missing = make(map[string][]byte, len(tools)), map[string]string{}
	for i := range tools {
		text := embeddedText(cfg, &tools[i])
		if key := vectorKey(cfg, text); len(known[key]) > 0 {
			kept[key] = known[key]
		} else {
			missing[key] = text
		}
	}
	return kept, missing
}

func embeddedText(cfg snapshot.Embeddings, tool *snapshot.Entry) string {
	return cfg.DocumentPrefix + remote.Cut(passage(tool.Tool), maxPassage)
}

// vectorKey identifies one model's embedding of a text. It includes the service's URL only when no model is named,
// so that moving a service does not embed everything again.
func vectorKey(cfg snapshot.Embeddings, text string) string {
	model := "model " + cfg.Model
	if cfg.Model == "" {
		model = "url " + cfg.URL
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", model, cfg.Dimensions, text))
	return hex.EncodeToString(sum[:16])
}
