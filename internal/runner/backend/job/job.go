package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/results"
)

const (
	// killWait is longer than the pool takes to give up on a process that is stuck in the kernel.
	killWait = 15 * time.Second
	// inputWait is how long a job has to take its input.
	inputWait = 5 * time.Second
	// endOfInput is Ctrl-D. A terminal acts on it by itself, and for a pipe it is imitated.
	endOfInput = "\x04"
	// maxTerminalLine is where Linux cuts a line that is typed at a program which reads whole lines.
	maxTerminalLine = 4095
	maxTitle        = 60
)

// The reasons for stopping a job.
var (
	errKilled    = errors.New("killed on request")
	errEnded     = errors.New("a person ended the job")
	errWithdrawn = errors.New("the tool was withdrawn")
)

// job is a command that may outlast the call that started it.
type job struct {
	id, title  string
	session    *Session
	caller     call.Caller
	tool       string
	definition *catalog.Definition
	started    time.Time
	console    *process.Console
	limits     call.Limits
	store      *results.Store
	open       context.Context
	stop       context.CancelCauseFunc
	// known says that the model has been given the ID. The back end's mutex guards it.
	known bool

	// done is closed once ended and result are set, when no process is left.
	done   chan struct{}
	ended  time.Time
	result call.Result

	mu     sync.Mutex
	unread unread
	// watcher is the call that is waiting, if any.
	watcher *watcher
}

// title returns the start of a command, on one line.
func title(command string) string {
	text := strings.Join(strings.Fields(call.Plain(command)), " ")
	if start := fmt.Sprintf("%.*s", maxTitle, text); start != text {
		return start + "..."
	}
	return text
}

func (j *job) hasEnded() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (j *job) end(result call.Result) {
	// The output is in unread. Only the reason why a shell could not be run is here.
	result.Content = slices.DeleteFunc(result.Content, func(b call.Block) bool { return b.Kind == call.Stdout })
	if cause := context.Cause(j.open); result.Status == call.Cancelled && errors.Is(cause, errKilled) {
		result.Status, result.Notes = call.OK, nil
	} else if result.Status == call.Cancelled && errors.Is(cause, errWithdrawn) {
		result.Notes = []string{"The tool that started the job is no longer granted, so the job was ended."}
	} else if result.Status == call.Cancelled && errors.Is(cause, errEnded) {
		result.Notes = []string{"A person ended the job."}
	}
	j.stop(nil)
	j.result, j.ended = result, time.Now()
	close(j.done)
}

// state says how the job is, or how it ended.
func (j *job) state() string {
	if !j.hasEnded() {
		return fmt.Sprint("is running, for ", time.Since(j.started).Round(time.Second))
	}
	state := fmt.Sprint("ended after ", j.ended.Sub(j.started).Round(time.Second))
	if j.result.ExitCode != nil {
		state += fmt.Sprint(" with exit code ", *j.result.ExitCode)
	} else if j.result.Signal != "" {
		state += ", killed by " + j.result.Signal
	}
	return state
}

func (j *job) announcement() string {
	sentences := append([]string{fmt.Sprintf("Job %s (%s) %s.", j.id, j.title, j.state())}, j.result.Notes...)
	j.mu.Lock()
	defer j.mu.Unlock()
	if size := j.unread.Size(); size > 0 {
		sentences = append(sentences, fmt.Sprintf("It has %d bytes of output that you have not read.", size))
	}
	return strings.Join(sentences, " ")
}

// receive takes the command's output. It never waits for a reader.
func (j *job) receive(event call.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unread.Add(event.Output)
	if j.watcher != nil {
		j.watcher.receive(event)
	}
}

// watch makes a call the one that waits for the job, and shows it the output since the last look.
// It ends the wait of an earlier call, which a client may have given up on without saying so.
func (j *job) watch(until *regexp.Regexp, events call.Events) *watcher {
	w := &watcher{until: until, events: events, arrived: make(chan struct{}, 1), replaced: make(chan struct{})}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.watcher != nil {
		close(j.watcher.replaced)
	}
	j.watcher = w
	output := j.unread.Output()
	if output.Head != "" {
		w.receive(call.Event{Stream: call.Stdout, Output: output.Head})
	}
	if output.Tail != "" {
		w.receive(call.Event{Stream: call.Stdout, Output: output.Tail, Omitted: output.Omitted})
	}
	return w
}

// unwatch ends a wait. It reports false if a later call has replaced it.
func (j *job) unwatch(w *watcher) (current bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.watcher != w {
		return false
	}
	j.watcher = nil
	return true
}

// takeUnread returns the output since the last look, and starts afresh.
func (j *job) takeUnread() (taken unread) {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken, j.unread = j.unread, newUnread(j.store, j.limits)
	return taken
}

// send writes to the job's input, and returns a note if not all of it may have arrived.
func (j *job) send(input string) (note string) {
	console, last := j.console, false
	if !console.Terminal {
		input, last = strings.CutSuffix(input, endOfInput)
	}
	_ = console.Input.SetWriteDeadline(time.Now().Add(inputWait)) // If this fails, so does the write.
	sent, err := console.Input.WriteString(input)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Sprintf("The job is not reading its input: only the first %d of %d bytes were sent.", sent, len(input))
	case err != nil:
		return "The input was not sent, because the job or its input has ended."
	case last:
		_ = console.Input.Close()
	case console.Terminal:
		for line := range strings.SplitSeq(input, "\n") {
			if len(line) > maxTerminalLine {
				return fmt.Sprintf("A terminal may cut a line at %d bytes. Put a longer one in a file.", maxTerminalLine)
			}
		}
	}
	return ""
}
