package upstream

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	redacted = "[redacted]"
	// minSecretLength keeps a value such as the 2 of "?v=2" from being removed all over a reply.
	minSecretLength = 4
	// minLikelyLength keeps a setting, such as an organization's name, from being removed from good results.
	minLikelyLength = 8
)

// redactor holds the texts to remove, longest first, so that one which holds another is removed whole.
type redactor [][]byte

// redactor removes more from a refusal, where servers quote what they did not like.
func (c credentials) redactor(isRefusal bool) (r redactor) {
	var texts []string
	for _, value := range c.values {
		for _, secret := range secretsIn(value.text, isRefusal) {
			// These are settings, and JSON is no longer JSON without them.
			if secret == "true" || secret == "false" || secret == "null" {
				continue
			}
			if len(secret) >= minSecretLength && (isRefusal || value.signs == 2 || value.signs == 1 && len(secret) >= minLikelyLength) {
				quoted, _ := json.Marshal(secret) // A string always encodes.
				texts = append(texts, secret, url.QueryEscape(secret), string(quoted[1:len(quoted)-1]), strings.ReplaceAll(secret, "/", `\/`))
			}
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, text := range slices.Compact(texts) {
		r = append(r, []byte(text))
	}
	return r
}

// commonWord matches what a reply is likely to hold for its own reasons, such as admin, true, en-US or 2024.
var commonWord = regexp.MustCompile(`^([A-Za-z_-]{1,12}|[0-9]{1,5})$`)

// secretsIn returns a value and the parts of it that a server may quote: the
// token of "Bearer token", the value of each "name=value", and a Basic password.
func secretsIn(value string, isRefusal bool) []string {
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
	if !isRefusal {
		// Removing the password admin from /admin/users would spoil the reply, and give the password away too.
		inner = slices.DeleteFunc(inner, commonWord.MatchString)
	}
	return append(secrets, inner...)
}

func (r redactor) replace(data []byte) []byte {
	for _, secret := range r {
		if bytes.Contains(data, secret) {
			data = bytes.ReplaceAll(data, secret, []byte(redacted))
		}
	}
	return data
}

// error keeps the chain of an error that quotes nothing.
func (r redactor) error(err error) error {
	if text := string(r.replace([]byte(err.Error()))); text != err.Error() {
		return errors.New(text)
	}
	return err
}

func (r redactor) response(response *http.Response) {
	if len(r) == 0 {
		return
	}
	for name, values := range response.Header {
		// The session's ID has to go back as it came, and nothing shows it.
		for i := 0; i < len(values) && name != "Mcp-Session-Id"; i++ {
			values[i] = string(r.replace([]byte(values[i])))
		}
	}
	response.Body = &redactedBody{ReadCloser: response.Body, redactor: r}
}

// unfinished returns how many bytes at the end of data could be the start of a secret.
func (r redactor) unfinished(data []byte) (size int) {
	for _, secret := range r {
		for n := min(len(secret)-1, len(data)); n > size; n-- {
			if data[len(data)-n] == secret[0] && bytes.HasSuffix(data, secret[:n]) {
				size = n
			}
		}
	}
	return size
}

// redactedBody holds back only what may be the start of a secret, so a stream's events pass as they come.
type redactedBody struct {
	io.ReadCloser
	redactor
	// pending starts with ready bytes that have been checked.
	pending []byte
	ready   int
	err     error
}

func (b *redactedBody) Read(into []byte) (int, error) {
	for b.ready == 0 && b.err == nil && len(into) > 0 {
		var n int
		n, b.err = b.ReadCloser.Read(into)
		b.pending = b.replace(append(b.pending, into[:n]...))
		if b.ready = len(b.pending); !errors.Is(b.err, io.EOF) {
			b.ready -= b.unfinished(b.pending)
		}
	}
	n := copy(into, b.pending[:b.ready])
	b.pending, b.ready = slices.Delete(b.pending, 0, n), b.ready-n
	if b.ready > 0 {
		return n, nil
	}
	return n, b.err
}
