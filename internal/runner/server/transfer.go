package server

import (
	"encoding/base64"
	"net/http"

	"github.com/toolcrib/toolcrib/internal/call"
)

func (s *server) serveTransfer(w http.ResponseWriter, r *http.Request) {
	transfer := call.NewTransfer(w, r, call.StallTimeout)
	result, err := s.transfer(w, r, transfer)
	if replied, _ := transfer.Close(); !replied {
		s.reply(w, result, err, false)
	}
}

func (s *server) transfer(w http.ResponseWriter, r *http.Request, transfer *call.Transfer) (call.Result, error) {
	caller, err := s.identify(r)
	if err != nil {
		return s.turnAway(caller, err)
	}
	invocation, err := base64.StdEncoding.DecodeString(r.Header.Get(call.InvocationHeader))
	if err != nil {
		return s.turnAway(caller, call.Errorf(call.BadRequest, "cannot read the header %s: %v", call.InvocationHeader, err))
	}
	// The gateway learns that the pod is there, however long the workspace's setup takes.
	w.WriteHeader(http.StatusProcessing)
	return s.run(r, caller, invocation, transfer, call.NoEvents)
}
