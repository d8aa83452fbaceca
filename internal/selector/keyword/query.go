package keyword

import (
	"cmp"
	"slices"
)

// parse returns each term of a query once, at the highest weight that it has there.
func (v *vocabulary) parse(query string) (terms []weightedTerm) {
	var s splitter
	words := s.split(query)
	for i, w := range words {
		if known, ok := v.words[string(s.text(w))]; ok {
			terms = append(terms, known)
		} else {
			terms = append(terms, v.guess(string(s.text(w)))...)
		}
		// "check out" also finds checkout.
		if i > 0 && words[i-1].end == w.start && !words[i-1].whole && !w.whole {
			terms = append(terms, v.words[string(s.text(word{start: words[i-1].start, end: w.end}))])
		}
	}
	terms = slices.DeleteFunc(terms, func(t weightedTerm) bool { return t.weight == 0 })
	slices.SortFunc(terms, func(a, b weightedTerm) int {
		return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(b.weight, a.weight))
	})
	return slices.CompactFunc(terms, func(a, b weightedTerm) bool { return a.term == b.term })
}

// guess returns the terms that an unknown word may stand for: its stem, or else corrected spellings, or else longer
// and shorter forms.
func (v *vocabulary) guess(word string) (terms []weightedTerm) {
	if startsDigit(word) {
		return nil
	}
	stem := stemOf(word)
	if t, ok := v.stems[stem]; ok {
		return []weightedTerm{{term: t, weight: 1}}
	}
	guesses := v.corrections(stem)
	if len(guesses) == 0 {
		guesses = v.appendForms(guesses, stem)
	}
	for _, t := range guesses {
		terms = append(terms, weightedTerm{term: t, weight: relatedWeight / float32(len(guesses))})
	}
	return terms
}
