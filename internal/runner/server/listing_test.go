package server

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func TestOnlyTheOperatorGetsAListingEvenFromAPodWithACertificate(t *testing.T) {
	dir, operator := t.TempDir(), sessiontest.NewKey()
	trusting := writeCertificate(t, dir)
	p := start(t, dir)
	callers := p.issuer.Callers()
	callers.OperatorKey = string(session.PublicKeyOf(operator))
	files, err := snapshot.EncodeCallers(callers)
	check(t, errors.Join(err, files.Write(p.mount)))

	request := listing.Request{Address: p.address(), PodKey: session.PublicKeyOf(p.key)}
	eventually(t, "a listing", func() bool {
		_, request.Known, err = listing.Fetch(t.Context(), request, operator)
		return err == nil
	})
	if _, _, err := listing.Fetch(t.Context(), request, operator); !errors.Is(err, listing.ErrUnchanged) {
		t.Errorf("a second request gave %v", err)
	}
	if _, _, err := listing.Fetch(t.Context(), request, sessiontest.NewKey()); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("another key gave %v", err)
	}

	ticket, err := session.Ticket{Key: "a", PodKey: request.PodKey}.Sign(operator)
	check(t, err)
	get, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url+listing.Path, nil)
	check(t, err)
	get.Header.Set(session.TicketHeader, ticket)
	response, err := trusting.Do(get)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Errorf("a session's ticket gave %s", response.Status)
	}
}
