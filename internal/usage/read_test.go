package usage_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/usage"
)

func reader(t testing.TB) *fixture {
	return newTeam(t, v1alpha1.ToolTierPolicySpec{}, tool("read", 1), tool("edit", 1))
}

func TestALogGivesTheSameHoweverItWasSaved(t *testing.T) {
	clean := logLine("a", "read") + logLine("a", "read") + logLine("b{", "edit") + logLine("b{", "read")
	prefixed := func(prefix string) string { return strings.ReplaceAll(clean, `{"time"`, prefix+`{"time"`) }
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := []usage.ToolUse{{Name: "read", Sessions: 2, Calls: 3}, {Name: "edit", Sessions: 1, Calls: 1}}
	m := reader(t)
	for name, text := range map[string]string{
		"clean":              clean,
		"CRLF":               strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"no last line end":   strings.TrimSpace(clean),
		"blank lines":        strings.ReplaceAll(clean, "\n", "\n\n\n \n"),
		"BOM":                "\ufeff" + clean,
		"joined with BOMs":   prefixed("\ufeff"),
		"UTF-16":             wide,
		"kubectl's prefixes": prefixed("[pod/a/toolcrib-gateway] 2030-05-10T12:00:00.123456789Z "),
		"a node's file":      prefixed("2030-05-10T12:00:00Z stderr F "),
		"Loki's labels":      prefixed(`2030-05-10T12:00:00Z {pod="a"} `),
		"colours":            strings.ReplaceAll(prefixed("\x1b[32mpod\x1b[0m "), "\n", "\x1b[0m\n"),
		"spaces":             strings.NewReplacer(`{"time`, `{ "time`, `":`, `": `).Replace(clean),
		"foreign lines":      prefixed("\xff\x00 tool_call\n" + `{"event":"tool_call","tool":"edit"}` + "\n[1]\n"),
		"very long lines":    prefixed(strings.Repeat("x", 200_000) + logLine("c", "edit")),
		"a long last line":   clean + strings.Repeat("x", 64<<10),
	} {
		log := m.read(usage.Filter{}, text)
		if diff := cmp.Diff(want, log.Used()); diff != "" || log.Totals().Damaged > 0 {
			t.Errorf("%s: %+v\n%s", name, log.Totals(), diff)
		}
	}
}

func TestWhichLinesAreCounted(t *testing.T) {
	window := func(n int) func(*call.LogLine) { return func(l *call.LogLine) { l.ContextWindow = n } }
	whole := logLine("z", "read")
	log := reader(t).read(usage.Filter{Since: today.AddDate(0, 0, -1), MinWindow: 8192, MaxWindow: 9000}, strings.Join([]string{
		logLine("a", "read", func(l *call.LogLine) { l.Via = "call_tool" }),
		logLine("a", "read", func(l *call.LogLine) { l.Status = "timeout" }),
		logLine("a", "read", window(9000)),
		logLine("b", "discover_tools"),
		logLine("b", "call_tool"),
		logLine("b", "invented"),
		logLine("b", "edit", func(l *call.LogLine) { l.Status = "unknownTool" }),
		logLine("c", "edit", func(l *call.LogLine) { l.Policy = "other" }),
		logLine("c", "edit", func(l *call.LogLine) { l.Time = today.AddDate(0, 0, -2) }),
		logLine("c", "edit", window(8191)),
		logLine("c", "edit", window(9001)),
		logLine(call.ManualSession, "edit"),
		whole[:len(whole)-10] + "\n",
		"starting\n",
	}, ""))
	want := usage.Totals{
		Lines: 14, Damaged: 1, FirstDamage: "unexpected end of JSON input", OtherPolicies: []string{"other"},
		Filtered: 4, Calls: 7, Discoveries: 1, Unknown: 3, Sessions: 3, First: today, Last: today,
	}
	if diff := cmp.Diff(want, log.Totals()); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]usage.ToolUse{{Name: "read", Sessions: 2, Calls: 3, Failed: 1, Indirect: 1}}, log.Used()); diff != "" {
		t.Error(diff)
	}
}

func TestAFailedReadIsAnError(t *testing.T) {
	broken := errors.New("connection reset")
	log := reader(t).read(usage.Filter{}, "")
	if err := log.Read(io.MultiReader(strings.NewReader(logLine("a", "read")), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v, want the reader's error", err)
	}
}

func TestMemoryDoesNotGrowWithLines(t *testing.T) {
	var text strings.Builder
	for i := range 30_000 {
		text.WriteString(logLine(fmt.Sprint(i%10), fmt.Sprint("invented-", i)))
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	m := reader(t)
	before := heap()
	log := m.read(usage.Filter{}, text.String())
	if grown := heap() - before; grown > 200<<10 || log.Totals().Calls != 30_000 {
		t.Errorf("%d bytes of log left %d on the heap, with %+v", text.Len(), grown, log.Totals())
	}
}

func FuzzRead(f *testing.F) {
	f.Add(`{"event":"tool_call","contextWindow":`)
	f.Add("} {a} {\r" + logLine("b", "edit"))
	m := reader(f)
	f.Fuzz(func(t *testing.T, junk string) {
		log := usage.NewLog(usage.Filter{Policy: "team"}, m.revision)
		if err := log.Read(iotest.HalfReader(strings.NewReader("start\n" + junk + "\n" + logLine("a", "read")))); err != nil || len(log.Used()) == 0 {
			t.Errorf("the call after the junk was lost: %v, %+v", err, log.Totals())
		}
	})
}

func BenchmarkRead(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		text.WriteString("[pod/agent/toolcrib-gateway] " + logLine(fmt.Sprint(i/20), "read"))
	}
	m := reader(b)
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		m.read(usage.Filter{}, text.String())
	}
}
