package redact

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

func TestASecretIsRemovedHoweverTheBodyIsSplit(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"abac", "a", "ab", "aba", "c", "x\n"})).Draw(t, "text"), "")
		wrap := rapid.SampledFrom([]func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader}).Draw(t, "reader")
		body := ForFailures([]Value{{Text: "abac"}}).Stream(io.NopCloser(wrap(strings.NewReader(text))))
		if got, err := io.ReadAll(iotest.OneByteReader(body)); err != nil || string(got) != strings.ReplaceAll(text, "abac", Marker) {
			t.Fatalf("got %q and %v", got, err)
		}
	})
}

func TestRepliesLoseCredentialsAndKeepSettings(t *testing.T) {
	const random = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj"
	for _, c := range []struct {
		Setting
		quoted  string
		removed bool
	}{
		{Setting{"$GITHUB_TOKEN", "ghp_abcdefghijkl", true}, "ghp_abcdefghijkl", true},
		{Setting{"$API_KEY", "sk-1234abcd", false}, "sk-1234abcd", true},
		{Setting{"$DATABASE", "postgres://app:hunter2pass@db/app", false}, "hunter2pass", true},
		{Setting{"$HEADERS", `{"Authorization": "Bearer ntn_1234abcd"}`, true}, "ntn_1234abcd", true},
		{Setting{"/keys/config.yaml", "user: a\npassword: s3cret-word\n", true}, "s3cret-word", true},
		{Setting{"/keys/id", "-----BEGIN PRIVATE KEY-----\n" + random + "\n-----END PRIVATE KEY-----\n", true}, random, true},

		{Setting{"/keys/ca", "-----BEGIN CERTIFICATE-----\n" + random + "\n-----END CERTIFICATE-----\n", true}, random, false},
		{Setting{"/keys/account.json", `{"type": "service_account", "project_id": "acme-123456"}`, true}, `"service_account" acme-123456`, false},
		{Setting{"$TENANT", "1b4e28ba-2fa1-11d2-883f-0016d3cca427", true}, "1b4e28ba-2fa1-11d2-883f-0016d3cca427", false},
		{Setting{"$PGPASSWORD", "postgres", true}, "postgres", false},
		{Setting{"$PARTITION_KEY", "customer_account_id", false}, "customer_account_id", false},
		{Setting{"$PROJECT_KEY", "123456789", true}, "123456789", false},
		{Setting{"$SSH_KEY", "redact_test.go", true}, "redact_test.go", false},
	} {
		want := c.quoted
		if c.removed {
			want = Marker
		}
		if got := (Environment{c.Setting}).ForReplies().Text(c.quoted); got != want {
			t.Errorf("%s: got %q, want %q", c.Name, got, want)
		}
	}
}

func TestAKeyFromAJSONFileLeavesAReplyValid(t *testing.T) {
	const key = `"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSj\n-----END PRIVATE KEY-----\n"`
	got := Environment{{"/keys/account.json", `{"private_key": ` + key + `}`, true}}.ForReplies().Text(key)
	if !json.Valid([]byte(got)) || strings.Contains(got, "MIIE") {
		t.Errorf("got %s", got)
	}
}
