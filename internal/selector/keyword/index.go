// Package keyword scores tools for a query with field-weighted BM25.
//
// Whatever does not depend on the query, synonyms included, is worked out when
// the index is built, so a query costs one addition for each posting of its words.
package keyword

import (
	"math"
	"slices"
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

// BM25's k1 and b, at their usual values.
const (
	saturation = 1.2
	lengthNorm = 0.75
)

// posting is what one term gives to one document's score.
type posting struct {
	doc   int32
	score float32
}

// Index is safe for concurrent use.
type Index struct {
	vocabulary *vocabulary
	// postings has a list for each term.
	postings [][]posting
}

// NewIndex indexes count documents.
func NewIndex(count int, document func(i int) Document) *Index {
	x := &Index{vocabulary: newVocabulary()}
	texts := readTexts(x.vocabulary, count, document)
	related := x.vocabulary.finish()
	x.postings = weigh(texts.frequencies(len(related)), related, count)
	return x
}

// Score adds each document's score for the query to scores.
func (x *Index) Score(query string, scores []float32) {
	for _, s := range x.vocabulary.parse(query) {
		for _, posting := range x.postings[s.term] {
			scores[posting.doc] += s.weight * posting.score
		}
	}
}

// texts holds the terms of each field of each document.
type texts [][fieldCount][]term

func readTexts(v *vocabulary, count int, document func(i int) Document) texts {
	t := make(texts, count)
	var s splitter
	for doc := range t {
		for field, parts := range document(doc) {
			for _, part := range parts {
				for _, w := range s.split(part) {
					if learnt := v.learn(s.text(w)); learnt.weight > 0 {
						t[doc][field] = append(t[doc][field], learnt.term)
					}
				}
			}
		}
	}
	return t
}

// averageLengths averages each field's length over the documents that have it. Counting the others would make the
// few tools with examples or keywords look too long.
func (t texts) averageLengths() (average [fieldCount]float32) {
	for field := range average {
		var total, documents int
		for doc := range t {
			length := len(t[doc][field])
			total, documents = total+length, documents+min(length, 1)
		}
		average[field] = float32(total) / float32(max(documents, 1))
	}
	return average
}

// frequencies returns, for each term, its weighted frequency in each document that has it.
func (t texts) frequencies(termCount int) [][]posting {
	lists, average := make([][]posting, termCount), t.averageLengths()
	for doc := range t {
		for field, terms := range t[doc] {
			weight := fieldWeights[field] / (1 - lengthNorm + lengthNorm*float32(len(terms))/average[field])
			for _, term := range terms {
				if list := lists[term]; len(list) == 0 || list[len(list)-1].doc != int32(doc) {
					lists[term] = append(list, posting{doc: int32(doc)})
				}
				lists[term][len(lists[term])-1].score += weight
			}
		}
	}
	return lists
}

// weigh turns frequencies into BM25 scores. A document that has only a related term gets part of the score, and
// adds that part to the document frequency. So a rare synonym cannot outrank the common word itself.
func weigh(frequencies [][]posting, related [][]term, count int) [][]posting {
	weighed := make([][]posting, len(frequencies))
	// position is a document's index in merged plus one, or 0 if it is not there.
	position := make([]int32, count)
	var merged []posting
	merge := func(list []posting, weight float32) {
		for _, p := range list {
			if position[p.doc] == 0 {
				merged = append(merged, posting{doc: p.doc})
				position[p.doc] = int32(len(merged))
			}
			best := &merged[position[p.doc]-1].score
			*best = max(*best, weight*p.score/(saturation+p.score))
		}
	}
	for t, own := range frequencies {
		merged = merged[:0]
		merge(own, 1)
		for _, other := range related[t] {
			merge(frequencies[other], relatedWeight)
		}
		documents := float64(len(own)) + relatedWeight*float64(len(merged)-len(own))
		idf := float32(math.Log(1 + (float64(count)-documents+0.5)/(documents+0.5)))
		for i, p := range merged {
			merged[i].score, position[p.doc] = p.score*idf, 0
		}
		weighed[t] = slices.Clone(merged)
	}
	return weighed
}
