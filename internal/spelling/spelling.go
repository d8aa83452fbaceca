// Package spelling finds what a misspelt name was meant to be.
package spelling

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Closest returns the choice that name is most likely a misspelling of, or "" if none is close. The first wins a
// tie.
func Closest(name string, choices []string) (best string) {
	name = strings.ToLower(name)
	length := utf8.RuneCountInString(name)
	least := 1 + length/3
	for _, choice := range choices {
		// Lengths alone rule out most choices, and all of them for a huge name.
		if gap := length - utf8.RuneCountInString(choice); max(gap, -gap) >= least {
			continue
		}
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(choice)); distance < least {
			best, least = choice, distance
		}
	}
	return best
}
