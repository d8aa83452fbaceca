package server

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
)

func TestEachRefusalIsAuditedUnderTheVerifiedName(t *testing.T) {
	p := startReady(t)
	ticket := p.operator.Sign(p.ticketFor(p.token, "chat"))
	p.postWith(t.Context(), ticket, p.token, shell("true"))
	p.postWith(t.Context(), ticket, "", shell("true"))
	p.postWith(t.Context(), ticket, p.issuer.Sign(identitytest.ClaimsFor("other", "uid-2")), shell("true"))
	p.postWith(t.Context(), ticket, p.token, `{"tool":"shell","session":"another"}`)

	log, err := os.ReadFile(filepath.Join(p.outside, "audit"))
	check(t, err)
	var got []string
	for line := range strings.Lines(string(log)) {
		var r call.Record
		check(t, json.Unmarshal([]byte(line), &r))
		got = append(got, fmt.Sprint(r.Status, ":", r.Policy, ":", r.PodUID, ":", r.Session))
	}
	if want := []string{"ok:coding:uid-1:chat", "unauthenticated:::", "forbidden:other:uid-2:", "badRequest:coding:uid-1:chat"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
