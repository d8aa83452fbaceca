// Package redact removes a runner's secrets from what its servers say.
package redact

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// minSecretLength keeps a value such as the 2 of "?v=2" from being removed all over a reply.
	minSecretLength = 4
	// minLikelyLength keeps a setting, such as an organization's name, from being removed from good results.
	minLikelyLength = 8
)

// Marker stands for a secret in a reply. It is unlike ordinary text, so that a call which would write it back can be refused.
const Marker = "[redacted by Toolcrib]"

// Value is a text that may be a secret.
type Value struct {
	Text string
	// Label takes its place. The default is Marker.
	Label string
	// Signs counts the reasons to think it a secret, up to two: that it came from a Secret, and that its name suggests one.
	Signs int
}

// Redactor holds the texts to remove, longest first, so that one which holds another is removed whole.
type Redactor []replacement

type replacement struct{ secret, label []byte }

// ForResults removes only the likely secrets, since removing a setting would spoil a good result.
func ForResults(values []Value) Redactor { return newRedactor(values, false) }

// ForFailures removes all the values, since a server that fails quotes what it did not like.
func ForFailures(values []Value) Redactor { return newRedactor(values, true) }

func newRedactor(values []Value, isFailure bool) (r Redactor) {
	for _, value := range values {
		label := []byte(cmp.Or(value.Label, Marker))
		for _, secret := range secretsIn(value.Text, isFailure) {
			// These are settings, and JSON is no longer JSON without them.
			if secret == "true" || secret == "false" || secret == "null" {
				continue
			}
			if len(secret) >= minSecretLength && (isFailure || value.Signs == 2 || value.Signs == 1 && len(secret) >= minLikelyLength) {
				quoted, _ := json.Marshal(secret) // A string always encodes.
				for _, form := range []string{secret, url.QueryEscape(secret), string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(secret, "/", `\/`)} {
					r = append(r, replacement{[]byte(form), label})
				}
			}
		}
	}
	slices.SortStableFunc(r, func(a, b replacement) int {
		return cmp.Or(len(b.secret)-len(a.secret), bytes.Compare(a.secret, b.secret))
	})
	return slices.CompactFunc(r, func(a, b replacement) bool { return bytes.Equal(a.secret, b.secret) })
}

// commonWord matches what a reply is likely to hold for its own reasons, such as admin, true, en-US or 2024.
var commonWord = regexp.MustCompile(`^([A-Za-z_-]{1,12}|[0-9]{1,5})$`)

// IsCommonWord reports whether removing a text would be likely to spoil a result.
func IsCommonWord(text string) bool { return commonWord.MatchString(text) }

// secretsIn returns a value and the parts of it that a server may quote: the
// token of "Bearer token", the value of each "name=value", and a Basic password.
func secretsIn(value string, isFailure bool) []string {
	secrets := []string{value}
	var inner []string
	scheme, token, _ := strings.Cut(value, " ")
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		inner = append(inner, cmp.Or(password, user))
	}
	for _, part := range strings.FieldsFunc(value, func(r rune) bool { return r == ';' || r == ',' }) {
		_, afterScheme, _ := strings.Cut(strings.TrimSpace(part), " ")
		_, afterName, _ := strings.Cut(part, "=")
		secrets, inner = append(secrets, afterScheme), append(inner, strings.Trim(afterName, `" `))
	}
	if !isFailure {
		// Removing the password admin from /admin/users would spoil the reply, and give the password away too.
		inner = slices.DeleteFunc(inner, IsCommonWord)
	}
	return append(secrets, inner...)
}

func (r Redactor) replace(data []byte) []byte {
	for _, each := range r {
		if bytes.Contains(data, each.secret) {
			data = bytes.ReplaceAll(data, each.secret, each.label)
		}
	}
	return data
}

// Text returns a text without the secrets.
func (r Redactor) Text(text string) string { return string(r.replace([]byte(text))) }

// Error returns an error without the secrets. One that quotes none keeps its chain.
func (r Redactor) Error(err error) error {
	if text := r.Text(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// Stream returns a stream without the secrets. It holds back only what may be the start of one, so events pass as they come.
func (r Redactor) Stream(source io.ReadCloser) io.ReadCloser {
	if len(r) == 0 {
		return source
	}
	return &stream{ReadCloser: source, redactor: r}
}

// unfinished returns how many bytes at the end of data could be the start of a secret.
func (r Redactor) unfinished(data []byte) (size int) {
	for _, each := range r {
		for n := min(len(each.secret)-1, len(data)); n > size; n-- {
			if data[len(data)-n] == each.secret[0] && bytes.HasSuffix(data, each.secret[:n]) {
				size = n
			}
		}
	}
	return size
}

type stream struct {
	io.ReadCloser
	redactor Redactor
	// pending starts with ready bytes that have been checked.
	pending []byte
	ready   int
	err     error
}

func (s *stream) Read(into []byte) (int, error) {
	for s.ready == 0 && s.err == nil && len(into) > 0 {
		var n int
		n, s.err = s.ReadCloser.Read(into)
		s.pending = s.redactor.replace(append(s.pending, into[:n]...))
		if s.ready = len(s.pending); !errors.Is(s.err, io.EOF) {
			s.ready -= s.redactor.unfinished(s.pending)
		}
	}
	n := copy(into, s.pending[:s.ready])
	s.pending, s.ready = slices.Delete(s.pending, 0, n), s.ready-n
	if s.ready > 0 {
		return n, nil
	}
	return n, s.err
}
