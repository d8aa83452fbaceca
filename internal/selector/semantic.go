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
	// of is nil for a tool that has no vector yet.
	of         []remote.Vector
	norms      []float32
	dimensions int
	missing    int
}

func loadVectors(cfg snapshot.Embeddings, c *snapshot.Catalogue) vectors {
	v := vectors{of: make([]remote.Vector, len(c.Tools)), norms: make([]float32, len(c.Tools))}
	for i := range c.Tools {
		vector := remote.Vector(c.Vectors[vectorKey(cfg, embeddedText(cfg, &c.Tools[i]))])
		norm := vector.Norm()
		if norm == 0 || v.dimensions != 0 && len(vector) != v.dimensions {
			v.missing++
			continue
		}
		v.of[i], v.norms[i], v.dimensions = vector, norm, len(vector)
	}
	return v
}

// fuseEmbeddings averages each tool's keyword score and its likeness to the query.
func (s *Selector) fuseEmbeddings(ctx context.Context, query string, scores []float32, report *Report) error {
	vector, err := s.queryVector(ctx, query, report)
	if err != nil {
		return s.survive(ctx, Embeddings, err, report)
	}
	if s.vectors.missing > 0 {
		report.degrade(fmt.Sprintf("%d of %d tools have no vector yet", s.vectors.missing, len(scores)))
	}
	likeness := s.borrowScores()
	defer s.scores.Put(likeness)
	s.vectors.compare(vector, *likeness)
	// The best keyword score nears 1 only as it passes that of one rare word,
	// so that a lone chance match cannot outvote the embeddings.
	best := slices.Max(scores)
	scale := best + float32(math.Log(float64(len(scores)+1)))/2
	for i, score := range scores {
		if s.vectors.of[i] != nil {
			scores[i] = (score/scale + (*likeness)[i]) / 2
		} else if score > 0 {
			scores[i] = score / best
		}
	}
	return nil
}

// compare gives 1 to the tool that is most like the query, and 0 to those that
// are no more like it than the average tool. Models put their cosines in
// different ranges, so only the differences say anything.
func (v *vectors) compare(query remote.Vector, likeness []float32) {
	var sum, best float32
	for i, vector := range v.of {
		if vector != nil {
			likeness[i] = max(0, float32(query.Dot(vector))/v.norms[i])
			sum, best = sum+likeness[i], max(best, likeness[i])
		}
	}
	// As if one more tool had nothing in common with the query, so that the best is above the average.
	average := sum / float32(len(v.of)-v.missing+1)
	for i, like := range likeness {
		if likeness[i] = 0; like > average {
			likeness[i] = (like - average) / (best - average)
		}
	}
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
		err = s.consult(Embeddings, cfg.Service, func(to remote.Endpoint) error {
			embedded, usage, err := remote.Embed(ctx, to, cfg, []string{text})
			if report.Usage.Embeddings = usage; err != nil {
				return err
			}
			if vector = embedded[0]; len(vector) != s.vectors.dimensions {
				return &remote.Failure{Kind: remote.BadReply, Summary: fmt.Sprintf(
					"sent a vector of %d dimensions, and the tools' have %d", len(vector), s.vectors.dimensions)}
			}
			return nil
		})
		return vector, err
	})
}
