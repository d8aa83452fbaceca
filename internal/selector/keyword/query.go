package keyword

import (
	"cmp"
	"slices"
)

// parser turns one query into terms.
type parser struct {
	vocabulary *vocabulary
	splitter   splitter
	stemmer    stemmer
	terms      []weightedTerm
}

// parse returns each term of a query once, at the highest weight that it has there.
func (p *parser) parse(query string) []weightedTerm {
	words := p.splitter.split(query)
	for i, w := range words {
		if known, ok := p.vocabulary.words[string(p.splitter.text(w))]; ok {
			p.add(known)
		} else {
			p.guess(string(p.splitter.text(w)))
		}
		// "check out" also finds checkout.
		if i > 0 && words[i-1].end == w.start && !words[i-1].whole && !w.whole {
			p.add(p.vocabulary.words[string(p.splitter.text(word{start: words[i-1].start, end: w.end}))])
		}
	}
	slices.SortFunc(p.terms, func(a, b weightedTerm) int {
		return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(b.weight, a.weight))
	})
	return slices.CompactFunc(p.terms, func(a, b weightedTerm) bool { return a.term == b.term })
}

func (p *parser) add(s weightedTerm) {
	if s.weight > 0 {
		p.terms = append(p.terms, s)
	}
}

// guess adds the terms that an unknown word may stand for: its stem, or else corrected spellings, or else longer
// and shorter forms.
func (p *parser) guess(word string) {
	if asciiClasses[word[0]] == digit {
		return
	}
	stem := p.stemmer.stem(word)
	if t, ok := p.vocabulary.stems[stem]; ok {
		p.add(weightedTerm{term: t, weight: 1})
		return
	}
	guesses := p.vocabulary.corrections(stem)
	if len(guesses) == 0 {
		guesses = p.vocabulary.appendForms(guesses, stem)
	}
	for _, t := range guesses {
		p.add(weightedTerm{term: t, weight: relatedWeight / float32(len(guesses))})
	}
}
