package catalog

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
)

// SafeParameterName returns a name that every provider takes for a parameter:
// at most 64 ASCII letters, digits and underscores, with no digit first. It
// returns such a name unchanged. A name that loses letters gains a hash, which
// keeps it distinct from similar names.
func SafeParameterName(name string) string {
	const longest, hashLength = 64, 7
	lossy := false
	safe := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			lossy = true
		} else if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, strings.TrimSuffix(name, "]"))
	if safe == "" || unicode.IsDigit(rune(safe[0])) {
		safe = "_" + safe
	}
	if lossy || len(safe) > longest {
		sum := sha256.Sum256([]byte(name))
		safe = fmt.Sprintf("%s_%x", safe[:min(len(safe), longest-hashLength)], sum[:3])
	}
	return safe
}
