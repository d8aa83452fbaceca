package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// feature is work that is timed in the ordinary setup, over MCP and over HTTP.
type feature struct {
	name string
	// task is called for each contender, so that it can keep what belongs to one deployment.
	task func() task
	// query goes on the URL, streams asks for output as it comes, and maxClients is set where more would be refused, or take too long.
	query      string
	streams    bool
	maxClients int
	// A floor is a task for the same gateway, a request to the mock, or a command line.
	floorTask    task
	floorRequest *mockCall
	floorCommand []string
}

// mockCall is a request to the mock's REST API, and a text that its reply must have.
type mockCall struct{ method, path, body, want string }

// The inputs of the features, which are files in the suite's directory.
const (
	logFile, logLines         = "build.log", 16<<20/logLineBytes - 1
	lineFile                  = "line.log"
	smallJSON, smallRecords   = "small.json", 8
	mediumJSON, mediumRecords = "medium.json", recordsPerMB
	largeJSON, largeRecords   = "large.json", 10 * recordsPerMB
)

func featureInputs() snapshot.Files {
	return snapshot.Files{
		logFile: logOf(logLines), lineFile: logOf(1),
		smallJSON: encode(records(smallRecords)), mediumJSON: encode(records(mediumRecords)), largeJSON: encode(records(largeRecords)),
	}
}

func (s *suite) features() []feature {
	always := func(work task) func() task { return func() task { return work } }
	list := func(count int) string { return fmt.Sprintf(`{"count":%d}`, count) }
	printing := func(file string) string { return fmt.Sprintf(`{"file":%s}`, encode(s.input(file))) }
	trimmed := func(count int) func() task {
		return always(toolCall{trimmedTool, list(count), recordTitle(count - 1)}.run)
	}
	lineNumber, recordFilter := logLines*9/10, fmt.Sprintf(".items[] | select(.id == %d)", largeRecords*9/10)
	return []feature{
		{name: "rest", task: always(eachOf(echoCall(restEchoTool))), floorRequest: &mockCall{http.MethodPost, echoPath, `{"text":"hello"}`, echoPrefix}},
		{
			name: "rest-100KB-argument", task: always(largeArgumentCall(restEchoTool).run),
			floorRequest: &mockCall{http.MethodPost, echoPath, largeArgumentCall("").arguments, wholeDocument},
		},
		{name: "20-rules", task: underRules, floorTask: eachOf(echoCall(echo.Name))},
		{name: "second-model", task: always(eachOf(echoCall(echo.Name))), query: "?model=" + secondModel, floorTask: eachOf(echoCall(echo.Name))},
		{name: "jq", task: trimmed(smallRecords), floorCommand: []string{"jq", trimmingFilter, s.input(smallJSON)}},
		{name: "jq-1MB", task: trimmed(mediumRecords), floorCommand: []string{"jq", trimmingFilter, s.input(mediumJSON)}},
		{
			name: "1MB-json-cut", task: always(checked(recordsTool, list(mediumRecords), isCutJSON)),
			floorRequest: &mockCall{http.MethodGet, recordsPath + strconv.Itoa(mediumRecords), "", recordTitle(0)},
		},
		{
			name:         "read-line-of-16MiB",
			task:         readKept(printTool, printing(logFile), fmt.Sprintf(`"offset":%d`, lineNumber), strings.TrimSpace(logLine(lineNumber-1))),
			floorCommand: []string{"sed", fmt.Sprintf("%dq;d", lineNumber), s.input(logFile)},
		},
		{
			name:         "read-match-of-16MiB",
			task:         readKept(printTool, printing(logFile), fmt.Sprintf(`"pattern":"step %06d"`, lineNumber), strings.TrimSpace(logLine(lineNumber))),
			floorCommand: []string{"grep", "-c", fmt.Sprintf("step %06d", lineNumber), s.input(logFile)},
		},
		{
			name:         "read-record-of-10MB",
			task:         readKept(recordsTool, list(largeRecords), fmt.Sprintf(`"jq":%q`, recordFilter), recordTitle(largeRecords*9/10)),
			floorCommand: []string{"jq", recordFilter, s.input(largeJSON)}, maxClients: 4,
		},
		{name: "job", task: always(startAndWait), maxClients: snapshot.DefaultJobs, floorCommand: []string{"sh", "-c", jobScript}},
		{name: "stream", task: always(toolCall{printTool, printing(lineFile), "step 000000"}.run), streams: true, floorCommand: piped("cat", s.input(lineFile))},
		{
			name: "stream-16MiB", task: always(toolCall{printTool, printing(logFile), fmt.Sprintf("step %06d", logLines-1)}.run),
			streams: true, floorCommand: piped("cat", s.input(logFile)),
		},
	}
}

// timeFeatures times what does not depend on the catalogue's size.
func (s *suite) timeFeatures(ctx context.Context) {
	if s.size != s.sizes[0] {
		return
	}
	for _, f := range s.features() {
		for _, clients := range s.clients {
			clients = min(clients, cmp.Or(f.maxClients, clients))
			s.timeFeature(ctx, "mcp/", f, clients, func(d *deployment, query string, work task) contender {
				g := d.mcp(ctx)
				if g.URL += query; f.streams {
					g.Call = callWithProgress
				}
				return g.do(work)
			})
			s.timeFeature(ctx, "http/", f, clients, func(d *deployment, query string, work task) contender {
				if f.streams {
					return d.overHTTP(query, http.Header{"Accept": {eventStream}}, work)
				}
				return d.overHTTP(query, onlyJSON, work)
			})
		}
	}
	s.timeTransfers(ctx)
}

func (s *suite) timeFeature(ctx context.Context, prefix string, f feature, clients int, through func(d *deployment, query string, work task) contender) {
	contenders := each(s.ordinary, func(d *deployment) contender { return through(d, f.query, f.task()) })
	switch r := f.floorRequest; {
	case f.floorTask != nil:
		floor := through(s.ordinary[0], "", f.floorTask)
		floor.name = "floor: a plain call"
		contenders = append(contenders, floor)
	case r != nil:
		contenders = append(contenders, httpContender(mockFloor, 0, r.method, s.mock+r.path, func() request { return request{r.body, []string{r.want}} }))
	case clients == 1: // An executor is a process, so many of them would be a heavier client than ours has.
		if _, err := exec.LookPath(f.floorCommand[0]); err == nil {
			contenders = append(contenders, s.floor(f.floorCommand[0]+" alone", f.floorCommand...))
		}
	}
	s.compare(ctx, prefix+f.name, clients, contenders)
}

// afterFirst returns a task that its first client prepares, untimed.
func afterFirst(prepare func(context.Context, caller) (task, error)) task {
	var once sync.Once
	var work task
	var err error
	return func(ctx context.Context, call caller) (sample, error) {
		if once.Do(func() { work, err = prepare(ctx, call) }); err != nil {
			return sample{}, err
		}
		return work(ctx, call)
	}
}

// underRules first sees that the last rule denies a call, and so that all of them are in force.
func underRules() task {
	return afterFirst(func(ctx context.Context, call caller) (task, error) {
		if _, got, err := call(ctx, ruledTool, `{"text":"forbidden"}`); !strings.Contains(got.text, denialMessage) {
			return nil, errors.Join(err, errors.New("the rules did not deny a call"))
		}
		return eachOf(echoCall(ruledTool)), nil
	})
}

// readKept has a tool's result kept, and then times read_result with one more argument.
func readKept(tool, arguments, how, want string) func() task {
	return func() task {
		return afterFirst(func(ctx context.Context, call caller) (task, error) {
			_, got, err := call(ctx, tool, arguments)
			return toolCall{catalog.ReadResult, fmt.Sprintf(`{"id":%q,%s}`, got.kept, how), want}.run, err
		})
	}
}

func isCutJSON(got result) bool {
	value, _, _ := strings.Cut(got.text, "\n")
	return got.kept != "" && strings.Contains(value, recordTitle(0)) && json.Valid([]byte(value))
}

const jobScript = `echo ready; read word; echo "got $word"`

// startAndWait times two calls: one starts a job and waits for its prompt, and one answers it and waits for its end.
func startAndWait(ctx context.Context, call caller) (sample, error) {
	started, got, err := call(ctx, "start", fmt.Sprintf(`{"command":%q,"until":"ready"}`, jobScript))
	if err != nil {
		return started, err
	}
	ended, err := toolCall{"job", fmt.Sprintf(`{"id":%q,"input":"it\n"}`, got.job), "got it\n[Job " + got.job + " has ended"}.run(ctx, call)
	ended.took += started.took
	return ended, err
}

// timeViews times what is served from a view with Listed tools, and from a second model's.
func (s *suite) timeViews(ctx context.Context, clients int) {
	const deferred = `{"transport":"deferred"`
	query := unrepeated(s.queries)
	for _, r := range []struct {
		name, method, route string
		body                func() string
		want                string
	}{
		{"tools-listed", http.MethodGet, "tools", func() string { return "" }, echo.Name},
		{"tools-second-model", http.MethodGet, "tools?model=" + secondModel, func() string { return "" }, `"function"`},
		{"select-deferred", http.MethodPost, "select", func() string { return deferred + "}" }, `"defer_loading"`},
		{"discover-deferred", http.MethodPost, "discover", func() string {
			return fmt.Sprintf(`%s,"callId":"call","query":%s}`, deferred, encode(query()))
		}, `"tool_result"`},
	} {
		// Anthropic takes at most 10,000 tools, so the gateway rightly refuses to declare more.
		if r.name == "select-deferred" && s.size >= 10_000 {
			continue
		}
		s.compare(ctx, "http/"+r.name, clients, each(s.ordinary, func(d *deployment) contender {
			return d.route(r.method, r.route, func() request { return request{r.body(), []string{r.want}} })
		}))
	}
	for _, view := range []struct{ name, query string }{{"listed", ""}, {"second-model", "?model=" + secondModel}} {
		s.compare(ctx, "mcp/list-"+view.name, clients, each(s.ordinary, func(d *deployment) contender {
			g := d.mcp(ctx)
			// Every such view has discover_tools and call_tool.
			g.URL, g.listed = g.URL+view.query, 2
			return g.list()
		}))
	}
}
