package call

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// TransferPath is the runner's route for a call that moves a file. The request
// has what Path takes in InvocationHeader, as base64, and an upload as
// its body. The runner answers 102 at once, and 100 when the call has passed
// every check, so until then the call can be sent again. The reply is a file if
// it has FileHeader, and otherwise as on Path.
const (
	TransferPath     = "/v2/transfer"
	InvocationHeader = "Toolcrib-Invocation"
	FileHeader       = "Toolcrib-File"
)

// StallTimeout is how long a transfer waits for its client to send or take more.
const StallTimeout = time.Minute

const (
	copyBufferBytes = 256 << 10
	// lingerTimeout lets a client that is still sending read why its upload was refused.
	lingerTimeout = time.Second
)

// Transfer makes a call of Read or Write move a whole file, as the body of an
// HTTP reply or request. No model reads the result of such a call.
type Transfer struct {
	// Upload is false for a download.
	Upload bool

	w          http.ResponseWriter
	body       io.Reader
	connection *http.ResponseController
	stall      time.Duration

	// reading is held during a Read, for Close to wait for.
	reading sync.Mutex
	mu      sync.Mutex
	// stopped keeps a goroutine that outlasts the request from touching its connection.
	stopped, received, sending bool
	cutOff                     error
}

var errStopped = errors.New("the transfer was stopped")

// NewTransfer returns an upload for a PUT, and otherwise a download. Close it before replying.
func NewTransfer(w http.ResponseWriter, r *http.Request, stall time.Duration) *Transfer {
	return &Transfer{Upload: r.Method == http.MethodPut, w: w, body: r.Body, connection: http.NewResponseController(w), stall: stall}
}

// Read reads the upload. It returns io.EOF only if all of it has come.
func (t *Transfer) Read(p []byte) (int, error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	started := time.Now()
	if err := t.extend(t.connection.SetReadDeadline); err != nil {
		return 0, err
	}
	n, err := t.body.Read(p)
	if err == nil {
		return n, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped && errors.Is(err, os.ErrDeadlineExceeded) && time.Since(started) < t.stall {
		return n, errStopped
	}
	if t.received = errors.Is(err, io.EOF); !t.received {
		t.cutOff = Errorf(BadRequest, "the upload was cut off or stalled, so the file was not changed: %v", err)
		return n, t.cutOff
	}
	// The server goes on reading to notice a hang-up, and would take a deadline for one.
	_ = t.connection.SetReadDeadline(time.Time{})
	return n, err
}

// WriteTo copies the upload to w.
func (t *Transfer) WriteTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{t}, make([]byte, copyBufferBytes))
}

// Send replies with size bytes of file. The reply states that size, so a client can tell if it is cut short.
func (t *Transfer) Send(file io.Reader, size int64) error {
	t.mu.Lock()
	t.sending = true
	t.mu.Unlock()
	header := t.w.Header()
	header.Set(FileHeader, "true")
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.FormatInt(size, 10))
	t.w.WriteHeader(http.StatusOK)
	sent, err := io.CopyBuffer(download{t}, io.LimitReader(file, size), make([]byte, min(size+1, copyBufferBytes)))
	if err == nil && sent < size {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return &Error{Code: Unavailable, MayHaveRun: true, Message: "the download was cut off: " + err.Error()}
	}
	return nil
}

type download struct{ *Transfer }

func (d download) Write(p []byte) (int, error) {
	if err := d.extend(d.connection.SetWriteDeadline); err != nil {
		return 0, err
	}
	return d.w.Write(p)
}

func (t *Transfer) extend(setDeadline func(time.Time) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return errStopped
	}
	return setDeadline(time.Now().Add(t.stall))
}

// StopWith ends the transfer when ctx ends, even while it waits for its client, unless release is called first.
func (t *Transfer) StopWith(ctx context.Context) (release func() bool) {
	return context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.stopped && t.sending {
			_ = t.connection.SetWriteDeadline(time.Now())
		}
		t.stop()
	})
}

func (t *Transfer) stop() {
	if !t.stopped && t.Upload && !t.received {
		_ = t.connection.SetReadDeadline(time.Now().Add(lingerTimeout))
	}
	t.stopped = true
}

// Close reports whether Send has begun the reply, and any fault of the client's in sending an upload.
func (t *Transfer) Close() (replied bool, cutOff error) {
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	// The server would end a Read that outlasts the handler, and then wait for the client with no deadline.
	t.reading.Lock()
	defer t.reading.Unlock()
	if t.Upload && !t.received {
		t.w.Header().Set("Connection", "close")
	}
	return t.sending, t.cutOff
}
