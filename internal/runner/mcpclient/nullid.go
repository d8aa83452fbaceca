package mcpclient

import "github.com/modelcontextprotocol/go-sdk/jsonrpc"

// nullIDErrors works out which requests a stdio server's errors with no ID
// answer. Those are the ones left when the server has answered all the others.
type nullIDErrors struct {
	// candidates are the unanswered requests that were sent before the latest error.
	candidates map[int64]bool
	count      int
	latest     *ServerError
}

// probeID is the ID of the ping that follows such an error.
const probeID = -1

func (s *stdio) receiveNullID(err *ServerError) {
	if err.Code == jsonrpc.CodeMethodNotFound {
		// A server that could read the method could read the ID, so this answers a notification.
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n := &s.nullID
	for id, w := range s.waiting {
		if !w.sent {
			continue
		}
		if n.candidates == nil {
			// Some servers wrongly answer notifications with other errors too. They
			// answer in order, so a request that is not at fault ends before the ping.
			n.candidates = map[int64]bool{probeID: true}
			s.sendNotice(request{ID: probeID, Method: methodPing}.encode())
		}
		n.candidates[id] = true
	}
	n.count, n.latest = n.count+1, err
	s.settleNullID()
}

// settleNullID fails the candidates once there is an error for each. Its caller holds the lock.
func (s *stdio) settleNullID() {
	if len(s.nullID.candidates) > s.nullID.count {
		return
	}
	for id := range s.nullID.candidates {
		if w := s.waiting[id]; w != nil {
			delete(s.waiting, id)
			w.outcome <- outcome{err: s.nullID.latest}
		}
	}
	s.nullID = nullIDErrors{}
}
