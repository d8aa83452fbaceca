package cli

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// showProgress keeps one line of a terminal up to date with status, until stop
// is called. Quick work shows nothing, and neither does anything but a terminal.
func showProgress(w io.Writer, status func() string) (stop func()) {
	if !newPalette(w).on {
		return func() {}
	}
	const clearLine = "\r\x1b[K"
	done := make(chan struct{})
	var painter sync.WaitGroup
	painter.Go(func() {
		for {
			select {
			case <-time.After(300 * time.Millisecond):
				fmt.Fprint(w, clearLine+status())
			case <-done:
				fmt.Fprint(w, clearLine)
				return
			}
		}
	})
	return func() {
		close(done)
		painter.Wait()
	}
}

// timed is the status of work that waits on a service: what it is, and the time so far.
func timed(work string) func() string {
	start := time.Now()
	return func() string { return fmt.Sprintf("%s (%s)", work, time.Since(start).Truncate(time.Second)) }
}
