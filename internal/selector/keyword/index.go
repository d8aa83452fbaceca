// Package keyword scores tools for a query with field-weighted BM25.
package keyword

import (
	"math"
	"sync"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Field is a part of a tool's text, with a weight of its own.
type Field int

// The fields of a tool.
const (
	Name Field = iota
	Keywords
	Description
	Examples
	Group
	ParameterNames
	ParameterText
	fieldCount
)

// Document is the text of one tool.
type Document [fieldCount][]string

var fieldWeights = [fieldCount]float32{
	Name: 2, Keywords: 2, Description: 1, Examples: 1, Group: 1, ParameterNames: 0.5, ParameterText: 0.4,
}

// BM25's usual constants.
const (
	saturation = 1.2
	lengthNorm = 0.75
)

type termID int32

const noTerm termID = -1

// posting is what one term adds to one document's score.
type posting struct {
	doc    int32
	impact float32
}

// Index is immutable, and safe for concurrent use.
type Index struct {
	words    map[string]termID
	stems    map[string]termID
	postings [][]posting
	scratch  sync.Pool
}

// NewIndex indexes count documents.
func NewIndex(count int, document func(i int) Document) *Index {
	x := &Index{words: map[string]termID{}, stems: map[string]termID{}}
	x.scratch.New = func() any { return new(splitter) }
	var s splitter
	terms := make([][fieldCount][]termID, count)
	var total, having [fieldCount]float32
	for i := range terms {
		for field, texts := range document(i) {
			for _, text := range texts {
				for _, w := range s.split(text) {
					if id := x.intern(s.text(w)); id != noTerm {
						terms[i][field] = append(terms[i][field], id)
					}
				}
			}
			total[field] += float32(len(terms[i][field]))
			having[field] += float32(min(1, len(terms[i][field])))
		}
	}
	for doc := range terms {
		for field, ids := range terms[doc] {
			weight := fieldWeights[field] / (1 - lengthNorm + lengthNorm*float32(len(ids))*having[field]/total[field])
			for _, id := range ids {
				list := x.postings[id]
				if len(list) == 0 || list[len(list)-1].doc != int32(doc) {
					list = append(list, posting{doc: int32(doc)})
				}
				list[len(list)-1].impact += weight
				x.postings[id] = list
			}
		}
	}
	for _, list := range x.postings {
		rarity := float32(math.Log(1 + (float64(count-len(list))+0.5)/(float64(len(list))+0.5)))
		for i, p := range list {
			list[i].impact = rarity * p.impact / (saturation + p.impact)
		}
	}
	return x
}

func (x *Index) intern(text []byte) termID {
	if id, ok := x.words[string(text)]; ok {
		return id
	}
	word, id := string(text), noTerm
	if !stopWords[word] {
		stem := stemOf(word)
		var ok bool
		if id, ok = x.stems[stem]; !ok {
			id = termID(len(x.postings))
			x.stems[stem], x.postings = id, append(x.postings, nil)
		}
	}
	x.words[word] = id
	return id
}

func stemOf(word string) string {
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

// Score adds each document's score for the query to scores.
func (x *Index) Score(query string, scores []float32) {
	s := x.scratch.Get().(*splitter)
	defer x.scratch.Put(s)
	for _, w := range s.split(query) {
		id, ok := x.words[string(s.text(w))]
		if !ok {
			id, ok = x.stems[stemOf(string(s.text(w)))]
		}
		if ok && id != noTerm {
			for _, p := range x.postings[id] {
				scores[p.doc] += p.impact
			}
		}
	}
}
