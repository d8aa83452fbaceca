package keyword

import (
	"maps"
	"slices"
	"strings"
)

const (
	// vagueWeight is what a vague word or a number counts for in a query.
	// A number there is nearly always an argument, and not a description.
	vagueWeight = 0.3
	// relatedWeight is what a synonym, a longer or shorter form or a misspelling counts for.
	relatedWeight = 0.5
	// minPrefix is the shortest stem that counts as related to the stems that start with it, as repo is to
	// repository.
	minPrefix = 4
	// maxSuffix is how much longer the other stem may be.
	maxSuffix = 6
	// maxForms is the most stems that an abbreviation may stand for. It keeps names such as tool1 to tool9999 from
	// each copying all the postings of "tool".
	maxForms = 16
	// maxNeighbours is the most stems that a misspelt one is compared with.
	maxNeighbours = 512
	// minMisspelt is the shortest stem that is corrected. Shorter ones are too often one letter from another word.
	minMisspelt = 6
)

// term is the number of a stem.
type term int32

// weightedTerm is what a word stands for in a query. A stop word has a weight of 0.
type weightedTerm struct {
	term   term
	weight float32
}

// vocabulary has the words of a catalogue and of the built-in word lists.
type vocabulary struct {
	// words caches the term of every word that has been seen, so that each is stemmed once.
	words map[string]weightedTerm
	stems map[string]term
	// catalogueStems are the stems that the catalogue itself uses, sorted.
	catalogueStems []string
}

func newVocabulary() *vocabulary {
	v := &vocabulary{words: map[string]weightedTerm{}, stems: map[string]term{}}
	for word := range strings.FieldsSeq(stopWords) {
		v.words[word] = weightedTerm{}
	}
	return v
}

// learn returns a word's term, and adds the word if it is new.
func (v *vocabulary) learn(text []byte) weightedTerm {
	if known, ok := v.words[string(text)]; ok {
		return known
	}
	word := string(text)
	stem := stemOf(word)
	t, ok := v.stems[stem]
	if !ok {
		t = term(len(v.stems))
		v.stems[stem] = t
	}
	learnt := weightedTerm{term: t, weight: 1}
	if startsDigit(word) {
		learnt.weight = vagueWeight
	}
	v.words[word] = learnt
	return learnt
}

// finish adds the built-in word lists after the catalogue's words, and returns the related terms of each term.
func (v *vocabulary) finish() [][]term {
	v.catalogueStems = slices.Sorted(maps.Keys(v.stems))
	for word := range strings.FieldsSeq(vagueWords) {
		v.words[word] = weightedTerm{term: v.learn([]byte(word)).term, weight: vagueWeight}
	}
	var groups [][]term
	for words := range synonyms() {
		group := make([]term, len(words))
		for i, word := range words {
			group[i] = v.learn([]byte(word)).term
		}
		groups = append(groups, group)
	}
	related := make([][]term, len(v.stems))
	for _, group := range groups {
		for _, t := range group {
			related[t] = append(related[t], group...)
		}
	}
	for stem, t := range v.stems {
		related[t] = v.appendForms(related[t], stem)
	}
	return related
}

// appendForms appends the catalogue's terms that are a prefix of stem, or that have it as a prefix.
func (v *vocabulary) appendForms(forms []term, stem string) []term {
	if len(stem) < minPrefix || !startsLower(stem) {
		return forms
	}
	for size := max(minPrefix, len(stem)-maxSuffix); size < len(stem); size++ {
		if t, ok := v.stems[stem[:size]]; ok && int(t) < len(v.catalogueStems) && v.completions(stem[:size]) != nil {
			forms = append(forms, t)
		}
	}
	for _, longer := range v.completions(stem) {
		if longer != stem && len(longer)-len(stem) <= maxSuffix {
			forms = append(forms, v.stems[longer])
		}
	}
	return forms
}

// corrections returns the catalogue's terms that are one typo away from a stem.
// People seldom get the first two letters wrong.
func (v *vocabulary) corrections(stem string) (corrections []term) {
	if len(stem) < minMisspelt || !startsLower(stem) {
		return corrections
	}
	for _, other := range v.startingWith(stem[:2], maxNeighbours) {
		if oneTypoApart(stem, other) {
			corrections = append(corrections, v.stems[other])
		}
	}
	return corrections
}

// completions returns the catalogue's stems that start with stem, or nil if there are too many to be useful.
func (v *vocabulary) completions(stem string) []string {
	if completions := v.startingWith(stem, maxForms+1); len(completions) <= maxForms {
		return completions
	}
	return nil
}

// startingWith returns at most limit of the catalogue's stems that have a prefix.
func (v *vocabulary) startingWith(prefix string, limit int) []string {
	from, _ := slices.BinarySearch(v.catalogueStems, prefix)
	to := from
	for to < min(len(v.catalogueStems), from+limit) && strings.HasPrefix(v.catalogueStems[to], prefix) {
		to++
	}
	return v.catalogueStems[from:to]
}

// oneTypoApart reports whether a letter was added, dropped or changed, or two were swapped.
func oneTypoApart(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	if len(a)-len(b) > 1 {
		return false
	}
	for b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	switch {
	case len(a) > len(b):
		return a[1:] == b
	case a == "":
		return false
	default:
		return a[1:] == b[1:] || a[0] == b[1] && a[1] == b[0] && a[2:] == b[2:]
	}
}
