package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/call"
)

// terminalOf returns a way to ask the person who runs the command, or nil if they are not at a terminal.
// It also returns where to log calls.
func terminalOf(cmd *cobra.Command, inputIsTaken bool) (ask call.AskFunc, log io.Writer) {
	if in, isFile := cmd.InOrStdin().(*os.File); inputIsTaken || !isFile || !isTerminal(in) || !isTerminal(cmd.ErrOrStderr()) {
		return nil, cmd.ErrOrStderr()
	}
	p := newPrompt(cmd.InOrStdin(), cmd.ErrOrStderr())
	return p.ask, p.log
}

// prompt asks one question at a time.
type prompt struct {
	out io.Writer
	log *heldLog
	// lines starts to read at the first question, since a read would stop a process in the background.
	lines func() <-chan string
	// turn holds the number of the next question, while none is being asked.
	turn chan int
}

func newPrompt(in io.Reader, out io.Writer) *prompt {
	p := &prompt{out: out, log: &heldLog{out: out, released: sync.Cond{L: new(sync.Mutex)}}, turn: make(chan int, 1)}
	p.turn <- 1
	p.lines = sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			for scanner := bufio.NewScanner(in); scanner.Scan(); {
				lines <- scanner.Text()
			}
		}()
		return lines
	})
	return p
}

// ask takes only the question's own number for a yes, so that an answer meant for a call that has gone cannot approve the next.
func (p *prompt) ask(ctx context.Context, question call.Question) (call.Answer, error) {
	var number int
	select {
	case number = <-p.turn:
		defer func() { p.turn <- number + 1 }()
	case <-ctx.Done():
		return call.Answer{}, ctx.Err()
	}
	defer p.log.hold()()
	fmt.Fprintf(p.out, "\n%s", printableLines(question.Message))
	for {
		fmt.Fprintf(p.out, "Type y%d to approve it, or n to deny it: ", number)
		select {
		case <-ctx.Done():
			fmt.Fprintln(p.out, "\nThe question is withdrawn.")
			return call.Answer{}, ctx.Err()
		case line, open := <-p.lines():
			switch line = strings.ToLower(strings.TrimSpace(line)); {
			case !open:
				return call.Answer{Action: call.Cancel}, nil
			case line == fmt.Sprint("y", number):
				return call.Answer{Action: call.Accept}, nil
			case strings.HasPrefix(line, "n"):
				return call.Answer{Action: call.Decline}, nil
			}
		}
	}
}

// Past maxHeldBytes of log, a call waits for the answer.
const maxHeldBytes = 1 << 20

// heldLog keeps its lines back while a question is on the screen. Another call's arguments could scroll it away, and pass for it.
type heldLog struct {
	out      io.Writer
	released sync.Cond
	holding  bool
	held     []byte
}

func (l *heldLog) Write(line []byte) (int, error) {
	l.released.L.Lock()
	defer l.released.L.Unlock()
	for len(l.held) >= maxHeldBytes {
		l.released.Wait()
	}
	if !l.holding {
		return l.out.Write(line)
	}
	l.held = append(l.held, line...)
	return len(line), nil
}

func (l *heldLog) hold() (release func()) {
	l.released.L.Lock()
	defer l.released.L.Unlock()
	l.holding = true
	return func() {
		l.released.L.Lock()
		defer l.released.L.Unlock()
		_, _ = l.out.Write(l.held) // There is nowhere else to report a failure.
		l.holding, l.held = false, nil
		l.released.Broadcast()
	}
}
