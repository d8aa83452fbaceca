package runner

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// smallModel is an 8K model's share of its window.
const smallModel = 1024

func (f *fixture) forSmallModel(session string, c call.Invocation) call.Result {
	f.t.Helper()
	c.Caller, c.MaxTokens = call.Caller{Policy: policy, Session: session}, smallModel
	result, err := f.Call(f.t.Context(), &c, call.NoEvents)
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f *fixture) kept(command string) call.Result {
	f.t.Helper()
	return f.forSmallModel("a", call.Invocation{Tool: "shell", Arguments: []byte(commandOf(command))})
}

func (f *fixture) read(q call.Query) call.Result {
	f.t.Helper()
	result := f.forSmallModel("a", call.Invocation{Query: &q})
	if text, truncated := result.Text(smallModel); truncated {
		f.t.Errorf("%+v: the page does not fit: %s", q, text)
	}
	return result
}

func TestTheMiddleOfAJobsOutputIsKept(t *testing.T) {
	f := withJobs(t, snapshot.Limits{KillAfterOutput: 1 << 20}, place{})
	id := f.startJob("a", "read; seq 200000")
	kept := f.forSmallModel("a", call.Invocation{Tool: "job", Arguments: []byte(`{"id":"` + id + `","input":"\n","wait":60}`)}).Kept
	want(t, f.read(call.Query{ID: kept, Pattern: `^(100000|180000|200000)$|were kept`}), call.OK, "100000: 100000\n", "Of 1288895 bytes", ": 200000\n")
}

func TestAnyLineOfALongLogTakesOneMoreCall(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool)
	id := f.kept(`seq -f 'line %.0f of the log' 50000; printf '\033[31mbroken\033[0m\n' >&2`).Kept
	want(t, f.read(call.Query{ID: id, Offset: 31234}), call.OK, "line 31234 of the log\nline 31235", "[lines 31234 to ", " of 50002; for more, use offset")
	want(t, f.read(call.Query{ID: id, Pattern: `e 2500[01] `}), call.OK, "25000: line 25000 of the log\n25001: line 25001 of the log\n")
	want(t, f.read(call.Query{ID: id, Pattern: `000 `, Offset: 49000}), call.OK, "49000: line 49000 of the log\n50000: ")
	want(t, f.read(call.Query{ID: id, Pattern: `7 of`}), call.OK, "5000 lines match; for more")
	want(t, f.read(call.Query{ID: id, Pattern: `absent`}), call.OK, "no match in lines 1 to 50002")
	want(t, f.read(call.Query{ID: id, JQ: `.[-2:][]`}), call.OK, "[stderr]\nbroken\n")
	want(t, f.read(call.Query{ID: id, Offset: 60000}), call.OK, "the last line is 50002")
	want(t, f.read(call.Query{ID: id, Pattern: `(`}), call.InvalidArguments, "missing closing )")
	want(t, f.read(call.Query{ID: id, JQ: `.items`}), call.InvalidArguments, "an array of its lines")
}

func TestWhateverIsCutIsKept(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool)
	if result := f.kept(`seq 100`); result.Kept != "" {
		t.Error("a result that fits was kept")
	}
	// The first is under keepOutput. In the second, only the two streams together are over it.
	want(t, f.read(call.Query{ID: f.kept(`seq 2000`).Kept, Offset: 1000}), call.OK, "1000\n1001\n")
	want(t, f.read(call.Query{ID: f.kept(`seq 10000; seq 10000 >&2`).Kept, Pattern: `^5000$`}), call.OK, "5000: 5000\n15001: 5000\n")

	id := f.kept(`seq -s ' ' 50000`).Kept
	want(t, f.read(call.Query{ID: id}), call.OK, "1 2 3 ", "for more, use jq .[0][")
	want(t, f.read(call.Query{ID: id, Pattern: " 30000 "}), call.OK, "29999 30000 30001")
	want(t, f.read(call.Query{ID: id, JQ: ".[0][-11:]"}), call.OK, "49999 50000\n")
}

const printRecords = `printf '{"items":['; seq -f '{"id":%.0f,"name":"a record"},' 9999 | tr -d '\n'; echo '{"id":12345678901234567890}],"next":null}'`

func TestAnyRecordOfLongJSONTakesOneMoreCall(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, shellTool)
	result := f.kept(printRecords)
	text, _ := result.Text(smallModel)
	if !strings.Contains(text, `"}],"next":null}`+"\n") || !strings.Contains(text, `{"items":[10000 of {"id":number,"name":string}],"next":null}`) {
		t.Errorf("got %s", text)
	}
	id := result.Kept
	want(t, f.read(call.Query{ID: id, JQ: `.items[] | select(.id == 7777)`}), call.OK, `{"id":7777,"name":"a record"}`)
	want(t, f.read(call.Query{ID: id, JQ: `.items[-1].id`}), call.OK, "12345678901234567890")
	want(t, f.read(call.Query{ID: id, JQ: `.items`}), call.OK, `"a record"}]`, "[10000 of {")
	want(t, f.read(call.Query{ID: id, JQ: `.items[].id`, Offset: 5000}), call.OK, "5000\n5001\n", "repeat this with offset")
	want(t, f.read(call.Query{ID: id, Pattern: `\b7777\b`}), call.OK, `"id": 7777,`)
}

func TestAServersTextAndStructureAreKept(t *testing.T) {
	f := stdioFixture(t, snapshot.Limits{})
	id := f.forSmallModel("a", call.Invocation{Tool: "long"}).Kept
	want(t, f.read(call.Query{ID: id, JQ: `.[0] | length`}), call.OK, "2097160")
	id = f.forSmallModel("a", call.Invocation{Tool: "echo", Arguments: []byte(`{"sort":{"by":[` + strings.Repeat("1,", 5000) + `2]}}`)}).Kept
	want(t, f.read(call.Query{ID: id, JQ: `.sort.by | add`}), call.OK, "5002")
	want(t, f.read(call.Query{ID: id}), call.OK, "one\ntwo\n[structured content]\n{\n")
}

func TestOnlyItsSessionReadsAResult(t *testing.T) {
	state := t.TempDir()
	f := newFixture(t, snapshot.RunnerConfig{}, place{state: state}, shellTool)
	query := call.Query{ID: f.kept(`seq 2000`).Kept}
	unknown := call.UnknownResult().Notes[0]
	want(t, f.forSmallModel("b", call.Invocation{Query: &query}), call.InvalidArguments, unknown)
	f.grant()
	want(t, f.read(query), call.InvalidArguments, unknown)
	f.grant(shellTool)
	want(t, f.read(query), call.OK)
	f.ResetSession("a")
	want(t, f.read(query), call.InvalidArguments, unknown)
	if left, _ := filepath.Glob(filepath.Join(state, "results-*", "*")); len(left) > 0 {
		t.Errorf("the session left %v", left)
	}
}

func TestACachedResultCanBeReadByWhoeverGetsIt(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, readOnly(define("log", catalog.Run{Script: "seq 50000", Cache: forAnHour})))
	for _, session := range []string{"a", "b"} {
		f.forSmallModel(session, call.Invocation{Tool: "log"})
		result := f.forSmallModel(session, call.Invocation{Tool: "log"})
		if !result.Cached {
			t.Errorf("%s: the second call ran", session)
		}
		want(t, f.forSmallModel(session, call.Invocation{Query: &call.Query{ID: result.Kept, Offset: 25000}}), call.OK, "25000\n")
	}
}

func TestAFilterIsContained(t *testing.T) {
	f := newFixture(t, snapshot.RunnerConfig{Limits: snapshot.Limits{Memory: 192 << 20}}, place{}, shellTool)
	id := f.kept(`seq 2000`).Kept
	want(t, f.read(call.Query{ID: id, JQ: `[repeat("x" * 1000000)]`}), call.MemoryLimit, "too much memory")
	want(t, f.read(call.Query{ID: id, JQ: `repeat(1)`}), call.OK, "1\n1\n", "for more")
	want(t, f.read(call.Query{ID: id, JQ: `[env, $ENV]`}), call.OK, "[{},{}]")
	for _, filter := range []string{`input`, `import "a" as a; .`, `.[`} {
		want(t, f.read(call.Query{ID: id, JQ: filter}), call.InvalidArguments, "not a valid jq filter")
	}
	f.SetLimits(snapshot.Limits{Timeout: 300 * time.Millisecond})
	want(t, f.read(call.Query{ID: id, JQ: `until(false; .)`}), call.Timeout, "stopped after 300ms")
}

func TestAToolsFilterTrimsItsResults(t *testing.T) {
	filtered := func(name, script, filter string) catalog.Definition {
		return define(name, catalog.Run{Script: script, JQ: filter})
	}
	last := filtered("last", printRecords+"; echo slow >&2", ".items[-2] | {id}")
	f := newFixture(t, snapshot.RunnerConfig{}, place{}, last, filtered("ids", printRecords, `.items[] | "the record \(.id)"`),
		filtered("failing", `echo '{"message":"not found"}'; exit 1`, "{id}"), filtered("unsuited", `echo '{"secret":1}'`, ".[0].id | ltrimstr(1) | error"))
	if text, _ := f.call("last", "").Text(0); text != "{\"id\":9999}\n[stderr]\nslow\n" {
		t.Errorf("got %.200q", text)
	}
	want(t, f.read(call.Query{ID: f.call("ids", "").Kept, Pattern: "5000|name"}), call.OK, "5000: the record 5000\n")
	want(t, f.call("failing", ""), call.Failed, "not found")
	want(t, f.call("unsuited", ""), call.Failed, "The call itself ran", "jq filter failed")
	if !slices.Contains(grantOf(last).Needs, "jq") {
		t.Error("an older runner would skip the filter")
	}

	f = stdioFixture(t, snapshot.Limits{})
	f.grant(taking(`"id":{"type":"integer"}`, define("echo", catalog.Run{MCPTool: "echo", JQ: ".id + 1"})))
	if result := f.call("echo", `{"id":7}`); result.Structured != nil || call.TextOf(result.Content) != "8\n" || len(result.Content) != 2 {
		t.Errorf("got %+v", result)
	}
}
