package runner

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// minSecretLength keeps values such as "true" and "8080" from being removed all over a message.
const minSecretLength = 6

// newRedactor replaces the values of variables, and the content of the files in dirs, with their
// names. A runner cannot tell which variables came from Secrets, so it takes all but the usual ones.
func newRedactor(env, dirs []string) *strings.Replacer {
	names := map[string]string{}
	add := func(name, value string) {
		// A server may quote only one line of a key, the token of "Bearer token", or the password of a URL.
		parts := strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;:@&?="'`, r) })
		for _, secret := range append(parts, strings.TrimSpace(value)) {
			if len(secret) >= minSecretLength {
				names[secret] = "[" + name + "]"
			}
		}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		// A proxy's address can hold a password.
		if usual := passesLocally(name) && !strings.Contains(value, "@"); !usual && !slices.Contains(process.Unattended, variable) {
			add("$"+name, value)
		}
	}
	files := []string{podspec.ServiceAccountToken}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // What the runner cannot read, its server cannot quote.
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	for _, file := range files {
		content, _ := os.ReadFile(file)
		add(file, string(content))
	}
	// The longest goes first, so that one which starts with another is removed whole.
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, secret, names[secret])
	}
	return strings.NewReplacer(pairs...)
}
