package redact

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/call"
)

// Setting is a variable or a file that a runner's processes are given.
type Setting struct {
	// Name is $NAME, or the file's path.
	Name, Value string
	FromSecret  bool
}

func (s Setting) label() string { return "[" + s.Name + "]" }

// Environment is what a runner's processes are given. Most of it is no secret, and even a Secret
// often holds an address or a user's name, so how much is removed depends on where a text is going.
type Environment []Setting

// minPartLength keeps values such as "true" and "8080" from being removed all over a message.
const minPartLength = 6

// FromFailure removes every value from the output of a process that failed, which often prints its settings.
func (e Environment) FromFailure(failure call.Result) call.Result {
	var values []Value
	for _, s := range e {
		// A server may quote only one line of a key, the token of "Bearer token", or the password of a URL.
		parts := strings.FieldsFunc(s.Value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;:@&?="'`, r) })
		for _, part := range append(parts, strings.TrimSpace(s.Value)) {
			if len(part) >= minPartLength {
				values = append(values, Value{Text: part, Label: s.label()})
			}
		}
	}
	r := ForFailures(values)
	failure.Content, failure.Notes = slices.Clone(failure.Content), slices.Clone(failure.Notes)
	for i := range failure.Content {
		block := &failure.Content[i]
		block.Head, block.Tail = r.Text(block.Head), r.Text(block.Tail)
	}
	for i, note := range failure.Notes {
		failure.Notes[i] = e.FromProse(note)
	}
	return failure
}

// FromProse removes the credentials and each line of each Secret. It is for a text that goes into a status or a log, which more people can read.
func (e Environment) FromProse(text string) string {
	values := e.credentials()
	for _, s := range e {
		for line := range strings.Lines(s.Value) {
			if s.FromSecret {
				values = append(values, Value{Text: strings.TrimSpace(line), Label: s.label(), Signs: 1})
			}
		}
	}
	return ForResults(values).Text(text)
}

// ForReplies removes only what looks like a credential.
func (e Environment) ForReplies() Redactor { return ForResults(e.credentials()) }

var (
	// namedCredential matches the password of a URL, or a value whose name suggests a secret, as in a variable, a query, YAML or JSON.
	namedCredential = regexp.MustCompile(`(?i)://[^/:@\s]*:([^@\s]+)@|(?:token|secret|passw(?:or)?d|key|authorization)"?\s*[:=]\s*["']?(?:bearer |basic )?([^\s"',;&]+)`)
	// randomText matches a token or a line of a private key, if it also has digits and letters of both cases.
	randomText  = regexp.MustCompile(`[\w+/-]{32,}`)
	certificate = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END`)
)

func (e Environment) credentials() (values []Value) {
	for _, s := range e {
		for _, match := range namedCredential.FindAllStringSubmatch(s.Name+"="+s.Value, -1) {
			if text := match[1] + match[2]; isCredential(text, s.FromSecret) {
				values = append(values, Value{Text: text, Signs: 1})
			}
		}
		if !s.FromSecret {
			continue
		}
		// The n of a line break in JSON is no part of the next line, and a reply without it would not be JSON.
		lines := strings.ReplaceAll(certificate.ReplaceAllString(s.Value, ""), `\n`, "\n")
		for _, text := range randomText.FindAllString(lines, -1) {
			if strings.ContainsFunc(text, unicode.IsDigit) && text != strings.ToLower(text) && text != strings.ToUpper(text) {
				values = append(values, Value{Text: text, Signs: 1})
			}
		}
	}
	return values
}

// isCredential tells one from what else such names have: a file, a number, or a word such as a SORT_KEY.
func isCredential(text string, fromSecret bool) bool {
	if _, err := os.Stat(text); err == nil || IsCommonWord(text) {
		return false
	}
	return strings.ContainsFunc(text, unicode.IsLetter) && (fromSecret || strings.ContainsFunc(text, unicode.IsDigit))
}
