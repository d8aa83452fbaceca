package servers

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const secretWords = `key|token|secret|pass|pwd|credential|auth|cookie|session|signature|private|dsn|bearer`

var (
	// placeholder is a variable as clients write it: ${NAME}, ${input:id}, {env:NAME}, $NAME or <NAME>.
	placeholder = regexp.MustCompile(`\$\{[^}]*\}|\{(?:env|file):[^}]*\}|^\$[A-Za-z_]\w*$|<[\w -]+>`)
	secretName  = regexp.MustCompile(`(?i)` + secretWords + `|(^|[_-])(pat|pin|pw|p)$`)
	// secretInside is a URL's user, a named credential within a longer text, or a UUID.
	secretInside = regexp.MustCompile(`(?i)://[^/]*@|(` + secretWords + `)\w*\\?["']?\s*[:=]|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	longRun      = regexp.MustCompile(`[A-Za-z0-9]{16,}`)
	// setting is a value that cannot be a credential, whatever its name.
	setting = regexp.MustCompile(`^(?i:|true|false|[01])$`)
	// harmless is a number, some words, a version, a path, or a URL with no query.
	harmless = regexp.MustCompile(`^([0-9.]{1,10}|[a-z_,-]+(-[0-9])?|[A-Z_]+|[./][\w./-]*|[a-z]+://[\w.:/-]+|[a-z]+/[a-z+-]+|[0-9-]{10})$`)
)

// isSecret reports whether a value, of the flag or variable with that name, shows signs of being a credential or is for the user to give.
func isSecret(name, value string) bool {
	isRandom := func(run string) bool {
		return strings.ContainsFunc(run, unicode.IsDigit) || len(run) > 24 || strings.ContainsFunc(run[1:], unicode.IsUpper) && strings.ContainsFunc(run, unicode.IsLower)
	}
	return !setting.MatchString(value) && (secretName.MatchString(name) || placeholder.MatchString(value) ||
		secretInside.MatchString(value) || slices.ContainsFunc(longRun.FindAllString(value, -1), isRandom))
}

// isPlain reports whether a variable's or a header's value can be printed. Since
// credentials are usually given in these, one that is in doubt goes in the Secret.
func isPlain(name, value string) bool {
	return setting.MatchString(value) || harmless.MatchString(value) && !isSecret(name, value)
}
