package keyword

import "strings"

// stopWords carry the grammar of a sentence, and nothing of its subject.
var stopWords = setOf(`a an the and or but nor so if then than as of at by for from in into on onto to with about
	is are was were be been being am do does did doing has have had having can could may might must shall should will would
	i me my mine myself we us our ours you your yours he him his she her it its they them their this that these those there
	s t d ll m re ve don doesn didn isn aren what which whom whose how why please hi hello hey thanks thank also just very`)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
