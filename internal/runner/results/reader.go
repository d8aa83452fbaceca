package results

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
)

// A filter can loop or allocate without end, and a pattern can be slow, so a result is read by a copy of this
// program, which is supervised like any command.
const (
	readerArgument = "toolcrib-read-result"
	readerTimeout  = 20 * time.Second
	readerMemory   = 1 << 30
)

// request is the reader's standard input.
type request struct {
	Files Files
	Query call.Query
	// Room is for a page. Without it, the reader prints all of the filter's output.
	Room *room
}

// canRead records that this program calls RunIfRequested.
var canRead bool

// RunIfRequested never returns in a process that was started as a supervisor or a reader, and returns at once in any
// other. A program that has a runner calls it first in main, and a test in TestMain.
func RunIfRequested() {
	supervisor.RunIfRequested()
	if len(os.Args) != 2 || os.Args[1] != readerArgument {
		canRead = true
		return
	}
	var r request
	out := bufio.NewWriter(os.Stdout)
	err := json.NewDecoder(os.Stdin).Decode(&r)
	if err == nil {
		err = r.answer(out)
	}
	if err = errors.Join(err, out.Flush()); err != nil {
		fmt.Fprintf(os.Stderr, "%.300v", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Page answers the call's Query from a result's files.
func Page(ctx context.Context, pool *process.Pool, c *call.Invocation, files Files) call.Result {
	page, err := read(ctx, pool, c, request{Files: files, Query: *c.Query, Room: newRoom(int(c.Limits.KeepOutput), c.MaxTokens)})
	if err != nil {
		if page.Status == call.Failed {
			page.Status = call.InvalidArguments
		}
		return call.Notef(page.Status, "%v", err)
	}
	return call.Result{Status: call.OK, Content: []call.Block{{Kind: call.Text, Output: page.Stdout}}}
}

// Filter returns what a jq filter makes of a result's files. The whole of a long output goes to the call's Overflow.
func Filter(ctx context.Context, pool *process.Pool, c *call.Invocation, files Files, filter string) (call.Output, error) {
	exit, err := read(ctx, pool, c, request{Files: files, Query: call.Query{JQ: filter}})
	return exit.Stdout, err
}

func read(ctx context.Context, pool *process.Pool, c *call.Invocation, r request) (process.Result, error) {
	program, err := supervisor.OwnExecutable()
	if !canRead {
		// The copy would run the whole program again.
		err = errors.New("main or TestMain must call results.RunIfRequested first")
	}
	if err != nil {
		return process.Result{Status: call.Failed}, err
	}
	limits := process.Limits(c.Limits)
	limits.Timeout, limits.Memory = min(limits.Timeout, readerTimeout), min(pool.MemoryLimit(limits.Memory), readerMemory)
	if r.Room != nil {
		limits.KillAfterOutput = 0
	}
	input, _ := json.Marshal(r) // Strings and numbers always encode.
	exit := pool.Run(ctx, process.Command{
		Args: []string{program, readerArgument}, Stdin: string(input), Owner: c.Caller.Session, Limits: limits,
		// Go collects its garbage before the limit is near, and the race detector does not delay the exit.
		Env:      []string{fmt.Sprint("GOMEMLIMIT=", limits.Memory/4*3), "GOMAXPROCS=2", "GORACE=atexit_sleep_ms=0"},
		Overflow: call.Overflow{Stdout: c.Overflow.Stdout},
	})
	switch exit.Status {
	case call.OK:
		return exit, nil
	case call.Timeout:
		err = fmt.Errorf("the filter or pattern was stopped after %s", limits.Timeout)
	case call.MemoryLimit:
		err = errors.New("the filter was stopped for using too much memory")
	case call.OutputLimit:
		err = fmt.Errorf("the filter was stopped for giving more than %d bytes", limits.KillAfterOutput)
	default:
		// Only the first line of a crash is of use to a model.
		reason, _, _ := strings.Cut(exit.Stderr.Head+strings.Join(exit.Notes, " "), "\n")
		err = fmt.Errorf("cannot read the result: %.300s", reason)
	}
	return exit, err
}
