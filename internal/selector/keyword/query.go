package keyword

import (
	"cmp"
	"slices"
)

// parser turns queries into terms, one at a time, reusing its buffers.
type parser struct {
	vocabulary *vocabulary
	splitter   splitter
	stemmer    stemmer
	senses     []sense
	guesses    []term
}

// parse returns each term of a query once, at the highest weight that it has there.
func (p *parser) parse(query string) []sense {
	p.senses = p.senses[:0]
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
	slices.SortFunc(p.senses, func(a, b sense) int {
		if a.term != b.term {
			return int(a.term - b.term)
		}
		return cmp.Compare(b.weight, a.weight)
	})
	return slices.CompactFunc(p.senses, func(a, b sense) bool { return a.term == b.term })
}

func (p *parser) add(s sense) {
	if s.weight > 0 {
		p.senses = append(p.senses, s)
	}
}

// guess adds what a word that the catalogue does not have may stand for.
func (p *parser) guess(word string) {
	if asciiClasses[word[0]] == digit {
		return
	}
	stem := p.stemmer.stem(word)
	if t, ok := p.vocabulary.stems[stem]; ok {
		p.add(sense{term: t, weight: 1})
		return
	}
	if p.guesses = p.vocabulary.appendCorrections(p.guesses[:0], stem); len(p.guesses) == 0 {
		p.guesses = p.vocabulary.appendForms(p.guesses, stem)
	}
	for _, t := range p.guesses {
		p.add(sense{term: t, weight: kinWeight / float32(len(p.guesses))})
	}
}
