package call

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAStalledClientIsDropped(t *testing.T) {
	ended := make(chan error)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		transfer := NewTransfer(w, r, 50*time.Millisecond)
		var err error
		if transfer.Upload {
			_, err = transfer.WriteTo(io.Discard)
		} else {
			err = transfer.Send(rand.Reader, 1<<40)
		}
		_, _ = transfer.Close()
		ended <- err
	}))
	defer server.Close()
	for request, want := range map[string]string{
		"GET / HTTP/1.1\r\nHost: a\r\n\r\n":                         "the download was cut off",
		"PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nabc": "the upload was cut off or stalled",
	} {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, request)
		if err := <-ended; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", request, err)
		}
		_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.Copy(io.Discard, conn); err != nil {
			t.Errorf("%q: the connection was not closed: %v", request, err)
		}
	}
}
