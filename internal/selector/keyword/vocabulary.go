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
	// kinWeight is what a synonym, a longer or shorter form or a misspelling counts for.
	kinWeight = 0.5
	// minPrefix is the shortest stem that is taken as kin to those that start with it, as repo is to repository.
	minPrefix = 4
	// maxSuffix is how much longer the other stem may be.
	maxSuffix = 6
	// maxForms is the most stems that may start with an abbreviation. It also keeps
	// names such as tool1 to tool9999 from each taking on all the postings of "tool".
	maxForms = 16
	// maxNeighbours is the most stems that a misspelt one is compared with.
	maxNeighbours = 512
	// minMisspelt is the shortest stem that is corrected. Shorter ones are too often one letter from another word.
	minMisspelt = 6
)

// term numbers a stem.
type term int32

// sense is what a word stands for in a query. A stop word has no weight.
type sense struct {
	term   term
	weight float32
}

// vocabulary has the words of a catalogue and of the lexicon.
type vocabulary struct {
	// words spares stemming for every word that has been seen.
	words map[string]sense
	stems map[string]term
	// written has, in order, the stems that the catalogue itself uses.
	written []string
	stemmer stemmer
}

func newVocabulary() *vocabulary {
	v := &vocabulary{words: map[string]sense{}, stems: map[string]term{}}
	for word := range strings.FieldsSeq(stopWords) {
		v.words[word] = sense{}
	}
	return v
}

// learn returns the sense of a word, which it adds if it is new.
func (v *vocabulary) learn(text []byte) sense {
	if known, ok := v.words[string(text)]; ok {
		return known
	}
	word := string(text)
	stem := v.stemmer.stem(word)
	t, ok := v.stems[stem]
	if !ok {
		t = term(len(v.stems))
		v.stems[stem] = t
	}
	learnt := sense{term: t, weight: 1}
	if asciiClasses[word[0]] == digit {
		learnt.weight = vagueWeight
	}
	v.words[word] = learnt
	return learnt
}

// finish adds the lexicon once the catalogue has been learnt, and returns each term's kin.
func (v *vocabulary) finish() [][]term {
	v.written = slices.Sorted(maps.Keys(v.stems))
	for word := range strings.FieldsSeq(vagueWords) {
		v.words[word] = sense{term: v.learn([]byte(word)).term, weight: vagueWeight}
	}
	var groups [][]term
	for words := range synonyms() {
		group := make([]term, len(words))
		for i, word := range words {
			group[i] = v.learn([]byte(word)).term
		}
		groups = append(groups, group)
	}
	kin := make([][]term, len(v.stems))
	for _, group := range groups {
		for _, t := range group {
			kin[t] = append(kin[t], group...)
		}
	}
	for stem, t := range v.stems {
		kin[t] = v.appendForms(kin[t], stem)
	}
	return kin
}

// appendForms appends the catalogue's terms that are a stem's beginning, or that begin with it.
func (v *vocabulary) appendForms(forms []term, stem string) []term {
	if len(stem) < minPrefix || asciiClasses[stem[0]] != lower {
		return forms
	}
	for size := max(minPrefix, len(stem)-maxSuffix); size < len(stem); size++ {
		if t, ok := v.stems[stem[:size]]; ok && int(t) < len(v.written) && v.family(stem[:size]) != nil {
			forms = append(forms, t)
		}
	}
	for _, longer := range v.family(stem) {
		if longer != stem && len(longer)-len(stem) <= maxSuffix {
			forms = append(forms, v.stems[longer])
		}
	}
	return forms
}

// appendCorrections appends the catalogue's terms that are one slip from a stem.
// People seldom get the first two letters wrong.
func (v *vocabulary) appendCorrections(corrections []term, stem string) []term {
	if len(stem) < minMisspelt || asciiClasses[stem[0]] != lower {
		return corrections
	}
	for _, other := range v.startingWith(stem[:2], maxNeighbours) {
		if oneSlipApart(stem, other) {
			corrections = append(corrections, v.stems[other])
		}
	}
	return corrections
}

// family returns the catalogue's stems that start with one, unless it is too common a start to mean anything.
func (v *vocabulary) family(stem string) []string {
	if family := v.startingWith(stem, maxForms+1); len(family) <= maxForms {
		return family
	}
	return nil
}

// startingWith returns at most limit of the catalogue's stems that have a prefix.
func (v *vocabulary) startingWith(prefix string, limit int) []string {
	from, _ := slices.BinarySearch(v.written, prefix)
	to := from
	for to < min(len(v.written), from+limit) && strings.HasPrefix(v.written[to], prefix) {
		to++
	}
	return v.written[from:to]
}

// oneSlipApart reports whether a letter was added, dropped or changed, or two were swapped.
func oneSlipApart(a, b string) bool {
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
