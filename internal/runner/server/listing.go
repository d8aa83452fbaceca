package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/session"
)

// serveListing tells the operator what the runner's server offers. A server can take
// minutes to start, so the work outlasts a request, and a later one gets its outcome.
func (s *server) serveListing(w http.ResponseWriter, r *http.Request) {
	if !s.isFromOperator(r) {
		http.Error(w, "that is not a request from the operator to this pod", http.StatusForbidden)
		return
	}
	select {
	case outcome := <-s.startListing():
		s.isListing.Store(false)
		outcome.write(w, r.Header.Get("If-None-Match"))
	case <-time.After(listing.Wait):
		w.WriteHeader(http.StatusAccepted)
	case <-r.Context().Done():
	}
}

func (s *server) isFromOperator(r *http.Request) bool {
	callers := s.callers.Load()
	if callers == nil || !isEncrypted(r) {
		return false
	}
	ticket, err := s.tickets.verify(r.Header.Get(session.TicketHeader), callers.operator)
	return err == nil && ticket.Listing
}

// listingOutcome is an encoded listing, or why there is none.
type listingOutcome struct {
	body []byte
	err  error
}

// startListing lists the server, unless the outcome of the last attempt has yet to be received.
func (s *server) startListing() <-chan listingOutcome {
	if s.isListing.CompareAndSwap(false, true) {
		go func() {
			var body []byte
			listed, err := s.runner.List(context.Background())
			if err == nil {
				body, err = json.Marshal(listed)
			}
			s.listings <- listingOutcome{body, err}
		}()
	}
	return s.listings
}

func (o listingOutcome) write(w http.ResponseWriter, known string) {
	switch tag := strconv.Quote(catalog.Digest(o.body)); {
	case errors.Is(o.err, listing.ErrPending):
		w.WriteHeader(http.StatusAccepted)
	case o.err != nil:
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, o.err.Error()) // It fails only when the operator has gone.
	case tag == known:
		w.WriteHeader(http.StatusNotModified)
	default:
		w.Header().Set("ETag", tag)
		_, _ = w.Write(o.body)
	}
}
