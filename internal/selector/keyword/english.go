package keyword

import (
	_ "embed"
	"iter"
	"strings"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// stopWords carry the grammar of a sentence, and nothing of its subject.
const stopWords = `a an the and or but nor so if then than as of at by for from in into on onto to with about
	is are was were be been being am do does did doing has have had having could might must shall should will would can
	i me my mine myself we us our ours you your yours he him his she her it its they them their this that these those there
	s d ll m re ve don doesn didn isn aren what which whom whose how why please hi hello hey thanks thank also just very`

// vagueWords are common in any request, whatever it is for. They are rare in
// descriptions, so BM25 alone would take them for the most important words of a query.
const vagueWords = `able actually again all already another any anything around assist assistance available based because
	best better between both certain come currently detailed details each either else enough especially even ever
	every everything few following get give given go going good got great help helpful here however include including
	info information interested kind kindly know let like likely little look looking lot make many may maybe more most
	much named called need next no not now off okay one only other out over own particular per perhaps possible prefer
	provide quite rather really regarding related relevant right same see several since some someone something soon
	specific specifically still such sure t take tell thing think through today tomorrow too tool try two three under up upon
	use using various via want way well when where whether while who whole wish within without wonder yes yet`

//go:embed synonyms.txt
var synonymsFile string

// synonyms yields groups of words that can stand for each other.
func synonyms() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(synonymsFile) {
			if group := strings.Fields(line); len(group) > 0 && group[0] != "#" && !yield(group) {
				return
			}
		}
	}
}

// stemOf returns a word's Porter2 stem.
func stemOf(word string) string {
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}
