package selector

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/toolcrib/toolcrib/internal/selector/remote"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// vectors are the embeddings of a catalogue's tools, in its order.
type vectors struct {
	// byTool holds nil for a tool that has no vector yet.
	byTool     []remote.Vector
	norms      []float32
	dimensions int
	missing    int
}

func loadVectors(cfg snapshot.Embeddings, c *snapshot.Catalogue) vectors {
	v := vectors{byTool: make([]remote.Vector, len(c.Tools)), norms: make([]float32, len(c.Tools))}
	for i := range c.Tools {
		vector := remote.Vector(c.Vectors[vectorKey(cfg, embeddedText(cfg, &c.Tools[i]))])
		norm := vector.Norm()
		if norm == 0 || v.dimensions != 0 && len(vector) != v.dimensions {
			v.missing++
			continue
		}
		v.byTool[i], v.norms[i], v.dimensions = vector, norm, len(vector)
	}
	return v
}

// fuseEmbeddings averages each tool's keyword score and its likeness to the query.
func (s *Selector) fuseEmbeddings(ctx context.Context, query string, scores []float32, report *Report) error {
	vector, err := s.queryVector(ctx, query, report)
	if err != nil {
		return s.applyOnError(ctx, Embeddings, err, report)
	}
	if s.vectors.missing > 0 {
		report.degrade(fmt.Sprintf("%d of %d tools have no vector yet", s.vectors.missing, len(scores)))
	}
	similarity := s.vectors.similarities(vector)
	// The scaled keyword score nears 1 only when it is well above the score of one rare word, so that a single
	// chance match cannot outweigh the embeddings.
	best := slices.Max(scores)
	scale := best + float32(math.Log(float64(len(scores)+1)))/2
	for i, score := range scores {
		if s.vectors.byTool[i] != nil {
			scores[i] = (score/scale + similarity[i]) / 2
		} else if score > 0 {
			scores[i] = score / best
		}
	}
	return nil
}

// similarities gives 1 to the tool that is most similar to the query, and 0 to those at or below the average.
// Models put their cosines in different ranges, so only the differences matter.
func (v *vectors) similarities(query remote.Vector) []float32 {
	similarity := make([]float32, len(v.byTool))
	var sum, best float32
	for i, vector := range v.byTool {
		if vector != nil {
			similarity[i] = max(0, float32(query.Dot(vector))/v.norms[i])
			sum, best = sum+similarity[i], max(best, similarity[i])
		}
	}
	// The average includes an imaginary tool with no similarity, so that the best is always above it.
	average := sum / float32(len(v.byTool)-v.missing+1)
	for i, value := range similarity {
		similarity[i] = 0
		if value > average {
			similarity[i] = (value - average) / (best - average)
		}
	}
	return similarity
}

func (s *Selector) queryVector(ctx context.Context, query string, report *Report) (remote.Vector, error) {
	if s.vectors.dimensions == 0 {
		err := &remote.Failure{Kind: noVectors, Summary: "has not embedded the tools yet"}
		s.observe(Embeddings, err, 0)
		return nil, err
	}
	cfg := *s.discovery.Embeddings
	text := cfg.QueryPrefix + remote.CutTokens(query, maxServiceQuery)
	key := vectorKey(cfg, text) + strconv.Itoa(s.vectors.dimensions)
	return s.options.Memory.vector(ctx, key, func() (vector remote.Vector, err error) {
		err = s.callService(Embeddings, cfg.Service, func(to remote.Endpoint) error {
			embedded, usage, err := remote.Embed(ctx, to, cfg, []string{text})
			report.Usage.Embeddings = usage
			if err != nil {
				return err
			}
			vector = embedded[0]
			if len(vector) != s.vectors.dimensions {
				return &remote.Failure{Kind: remote.BadReply, Summary: fmt.Sprintf(
					"sent a vector of %d dimensions, and the tools' have %d", len(vector), s.vectors.dimensions)}
			}
			return nil
		})
		return vector, err
	})
}
