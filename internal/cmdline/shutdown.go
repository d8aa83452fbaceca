package cmdline

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// replyGrace is how long a stopping server waits for clients once no call is running.
const replyGrace = 2 * time.Second

// Shutdown stops a server once its calls have ended. It then waits only
// briefly for clients that are slow to send a request or to read a reply.
func Shutdown(server *http.Server, callsRunning func() bool) error {
	for {
		wasIdle := !callsRunning()
		ctx, cancel := context.WithTimeout(context.Background(), replyGrace)
		err := server.Shutdown(ctx)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if wasIdle && !callsRunning() {
			return server.Close()
		}
	}
}
