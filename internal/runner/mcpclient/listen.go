package mcpclient

import (
	"bufio"
	"bytes"
	"net/http"
	"time"
)

// listen opens the stream on which a server sends what belongs to no request, unless that is
// open or the server has none. The TypeScript SDK sends its questions there by default.
func (s *streamable) listen(revision string) {
	if s.session == "" || !s.listening.CompareAndSwap(false, true) {
		return
	}
	r, opened := request{ID: -1, revision: revision}, make(chan struct{})
	go func() {
		response, err := s.send(s.open, http.MethodGet, r, nil, "")
		if close(opened); err != nil {
			s.listening.Store(isRefusal(err))
			return
		}
		defer s.listening.Store(false)
		defer response.Body.Close()
		events := eventReader{reader: bufio.NewReader(response.Body), maxBytes: maxHandshakeBytes}
		for data := new(bytes.Buffer); events.next(data) == nil; {
			s.receive(r, data.Bytes())
		}
	}()
	// A question that comes before the stream is open would be lost, but some servers hold back its headers.
	select {
	case <-opened:
	case <-time.After(noticeTimeout):
	}
}
