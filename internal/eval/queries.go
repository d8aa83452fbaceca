// Package eval measures how well tools are chosen for labelled queries: the
// rankers, the ways of sending tools from turn to turn, and a real model's use of them.
package eval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const maxGrade = 100

// Query is a request, with the tools that would serve it.
type Query struct {
	Text string
	// Grades maps each relevant tool to its relevance, which is 1 unless the file gives another.
	Grades map[string]float64
}

// ParseQueries reads JSON lines of {query, relevant: [name], grades?: {name: number}}.
func ParseQueries(data []byte) ([]Query, error) {
	text, err := manifest.DecodeText(data)
	if err != nil {
		return nil, err
	}
	var queries []Query
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		query, err := parseQuery(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		queries = append(queries, query)
	}
	if len(queries) == 0 {
		return nil, errors.New("there are no queries")
	}
	return queries, nil
}

func parseQuery(line []byte) (Query, error) {
	const form = `write {"query": "...", "relevant": ["tool_name"]} on each line`
	var written struct {
		Query    string             `json:"query"`
		Relevant []string           `json:"relevant"`
		Grades   map[string]float64 `json:"grades"`
	}
	if err := json.Unmarshal(line, &written); err != nil {
		return Query{}, fmt.Errorf("%w: %s", err, form)
	}
	if strings.TrimSpace(written.Query) == "" || len(written.Relevant) == 0 {
		return Query{}, fmt.Errorf("query or relevant is empty: %s", form)
	}
	query := Query{Text: written.Query, Grades: map[string]float64{}}
	for _, name := range written.Relevant {
		grade, graded := written.Grades[name]
		if !graded {
			grade = 1
		}
		if grade <= 0 || grade > maxGrade {
			return Query{}, fmt.Errorf("the grade of the relevant tool %q is %g, and must be above 0 and at most %d", name, grade, maxGrade)
		}
		query.Grades[name] = grade
	}
	return query, nil
}

// Relabel changes the queries' labels to the names that the snapshot shows, following renames and then folds. It
// returns the labels that name no tool. They stay, and count as misses.
func Relabel(queries []Query, snap *snapshot.Snapshot, renamed map[string]string) (unknown []string) {
	shownAs, unknownLabels := map[string]string{}, map[string]bool{}
	for i := range snap.Catalogue.Tools {
		tool := &snap.Catalogue.Tools[i]
		shownAs[tool.Name] = cmp.Or(tool.FoldInto.Tool, tool.Name)
	}
	for i, query := range queries {
		queries[i].Grades = map[string]float64{}
		for label, grade := range query.Grades {
			name := cmp.Or(shownAs[label], shownAs[renamed[label]])
			if name == "" {
				name, unknownLabels[label] = label, true
			}
			queries[i].Grades[name] = max(queries[i].Grades[name], grade)
		}
	}
	return slices.Sorted(maps.Keys(unknownLabels))
}

// Sample returns count queries, evenly spaced, or all of them if count is 0.
func Sample(queries []Query, count int) []Query {
	if count == 0 || count >= len(queries) {
		return queries
	}
	sample := make([]Query, count)
	for i := range sample {
		sample[i] = queries[i*len(queries)/count]
	}
	return sample
}
