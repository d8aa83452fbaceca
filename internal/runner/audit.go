package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const (
	// A line's arguments are bounded, or a few calls could rotate earlier lines out of the log.
	maxAuditBytes = 64 << 10
	// maxRecent calls are remembered after their end, with arguments of up to maxRecentBytes.
	maxRecent      = 256
	maxRecentBytes = 2 << 10
	maxIDLength    = 64
)

// audit is the log of calls, and the table of those that are running or have lately ended.
type audit struct {
	runner string

	writing sync.Mutex
	out     io.Writer

	mu      sync.Mutex
	running map[*entry]struct{}
	// recent is a ring, and ended counts the calls that have been put in it.
	recent []call.Record
	ended  int
}

// entry is a call in the table.
type entry struct {
	table  *audit
	record call.Record
	cancel context.CancelCauseFunc
	// isCurrent reports whether the call's last decision still holds.
	isCurrent func() bool
}

type entryKey struct{}

func entryOf(ctx context.Context) *entry { return ctx.Value(entryKey{}).(*entry) }

func (e *entry) update(change func(*call.Record)) {
	e.table.mu.Lock()
	defer e.table.mu.Unlock()
	change(&e.record)
}

var errCancelled = errors.New("a person cancelled the call")

// track writes one line for each call, however it ends.
func (a *audit) track(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	e := &entry{table: a, record: a.newRecord(c.Caller), cancel: cancel}
	e.record.ID, e.record.Tool = c.ID, c.Tool
	if !isPlainID(c.ID) {
		e.record.ID = rand.Text()
	}
	switch {
	case c.Query != nil:
		e.record.Tool = catalog.ReadResult
	case c.Resource != "":
		e.record.Via = "resources/read"
	case c.Transfer != nil:
		e.record.Via = call.ViaFiles
	}
	a.mu.Lock()
	a.running[e] = struct{}{}
	a.mu.Unlock()

	result, err := next.Call(context.WithValue(ctx, entryKey{}, e), c, events)

	record := e.record
	if errors.Is(context.Cause(ctx), errCancelled) && (err != nil || result.Status == call.Cancelled) {
		result.Status, record.Reason, err = call.Cancelled, errCancelled.Error(), nil
		result = result.WithNote("A person cancelled this call.")
	}
	if c.Granted != nil {
		record.Digest = c.Digest
	}
	record.Status, record.ExitCode, record.Job, record.Cached = call.Outcome(result.Status, err), result.ExitCode, result.Job, result.Cached
	record.DurationMs = float64(time.Since(record.Time).Microseconds()) / 1000
	a.write(&record)
	a.remember(e, record)
	return result, err
}

// trackJob puts a job in the table beside the call that starts it, so that a person can see it and end it.
func (a *audit) trackJob(ctx context.Context, id, command string, stop func()) (ended func(call.Result)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := &entry{table: a, record: entryOf(ctx).record, cancel: func(error) { stop() }}
	e.record.Event, e.record.ID, e.record.Time, e.record.Job, e.record.Command = call.JobEvent, rand.Text(), time.Now(), id, command
	a.running[e] = struct{}{}
	return func(result call.Result) {
		record := e.record
		record.Status, record.ExitCode = string(result.Status), result.ExitCode
		record.DurationMs = float64(time.Since(record.Time).Microseconds()) / 1000
		a.remember(e, record)
	}
}

// isPlainID reports whether an ID, which the caller chose, can be shown and typed.
func isPlainID(id string) bool {
	return id != "" && len(id) <= maxIDLength && !strings.ContainsFunc(id, func(r rune) bool {
		return (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
}

func (a *audit) newRecord(caller call.Caller) call.Record {
	return call.Record{
		Time: time.Now(), Event: call.AuditEvent, Runner: a.runner, Policy: caller.Policy, Namespace: caller.Namespace, ServiceAccount: caller.ServiceAccount,
		User: caller.User.Name, UserID: caller.User.ID,
		Pod: caller.PodName, PodUID: caller.Pod, Session: caller.SessionName, SessionID: caller.Session,
	}
}

func (a *audit) write(record *call.Record) {
	record.Time = record.Time.UTC()
	if a.out == nil {
		return
	}
	line, _ := json.Marshal(record, jsontext.AllowInvalidUTF8(true)) // With that option, a record always encodes.
	line = append(rules.Visible(line), '\n')
	a.writing.Lock()
	defer a.writing.Unlock()
	_, _ = a.out.Write(line) // A log that cannot be written must not fail a call that has already run.
}

func (a *audit) remember(e *entry, record call.Record) {
	if len(record.Arguments) > maxRecentBytes {
		record.Arguments, record.ArgumentsCut = nil, true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, e)
	if len(a.recent) < maxRecent {
		a.recent = append(a.recent, record)
	} else {
		a.recent[a.ended%maxRecent] = record
	}
	a.ended++
}

// auditArguments returns what the log may hold of the arguments.
func auditArguments(arguments *schema.Node, settings snapshot.Audit) (text []byte, cut bool) {
	if !settings.Arguments {
		return nil, false
	}
	redacted := rules.Redact(arguments, settings.Redact)
	if text = rules.Visible(redacted.Marshal()); len(text) <= maxAuditBytes {
		return text, false
	}
	rules.Shorten(redacted, maxAuditBytes/8) // An escape takes six bytes for one.
	return rules.Visible(redacted.Marshal()), true
}

// AuditRefusal logs a request that never became a call. caller has what was verified of it.
func (r *Runner) AuditRefusal(caller call.Caller, err error) {
	record, refusal := r.audit.newRecord(caller), call.AsError(err)
	record.Status, record.Reason = string(refusal.Code), refusal.Message
	r.audit.write(&record)
}

// Calls returns the calls and jobs that are in the runner, which have no Status, and those that have lately ended, the oldest first.
func (r *Runner) Calls() []call.Record {
	r.audit.mu.Lock()
	defer r.audit.mu.Unlock()
	records := slices.Clone(r.audit.recent)
	for e := range r.audit.running {
		records = append(records, e.record)
	}
	slices.SortFunc(records, func(a, b call.Record) int { return a.Time.Compare(b.Time) })
	return records
}

// Cancel ends the call or job with that ID, and reports whether there was one.
func (r *Runner) Cancel(id string) (found bool) {
	r.audit.mu.Lock()
	defer r.audit.mu.Unlock()
	for e := range r.audit.running {
		if e.record.ID == id {
			e.cancel(errCancelled)
			found = true
		}
	}
	return found
}
