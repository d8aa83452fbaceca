package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

const router, worker = "qwen3.5:2b", "anthropic/claude-sonnet-4-5"

func routerAndWorker(number int64, routerWindow int32) revision {
	return revision{
		number: number, others: []v1alpha1.Model{{Name: router, ContextWindow: routerWindow}, {Name: worker}},
		tiers: []v1alpha1.Tier{{Name: "small", Full: []v1alpha1.ToolName{"echo"}, Others: "Hidden"}, {Name: "large", MinContextWindow: 100_000, Others: "Full"}},
	}
}

func TestEachModelHasItsOwnToolsFormatAndSizeOfResults(t *testing.T) {
	f, r := startEmpty(t, returning(printed(strings.Repeat("A line of output.\n", 2000)))), routerAndWorker(1, 4096)
	f.load(r)
	files := r.files(t)
	for model, isLarge := range map[string]bool{router: false, worker: true} {
		query := "?model=" + url.QueryEscape(model)
		tools := f.do(http.MethodGet, "/v1/tools", "", ModelHeader, model).body
		if !bytes.Equal(tools, files[snapshot.ModelFile(model, snapshot.ToolsFile)]) || bytes.Contains(tools, []byte("input_schema")) != isLarge {
			t.Errorf("%s gets %s", model, tools)
		}
		if selected := f.post("/v1/select"+query, "").body; bytes.Contains(selected, []byte("input_schema")) != isLarge {
			t.Errorf("%s selects %s", model, selected)
		}
		if listed := f.post("/mcp"+query, `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`).body; bytes.Contains(listed, []byte("unzip")) != isLarge {
			t.Errorf("%s lists %s", model, listed)
		}
		if reply := f.reply(`{"name": "echo"}`, ModelHeader, model); reply.Truncated == isLarge || !isLarge && call.EstimateTokens(reply.Text) > 4096/8 {
			t.Errorf("%s gets %d bytes", model, len(reply.Text))
		}
		result := f.post("/mcp"+query, `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}}`).body
		if len(result) > 30_000 != isLarge {
			t.Errorf("%s gets %d bytes over MCP", model, len(result))
		}
		if events := f.events(); events[len(events)-1].Model != model {
			t.Errorf("%s is logged as %+v", model, events[len(events)-1])
		}
	}
	if own := f.do(http.MethodGet, "/v1/tools?model=gpt-4o", "").body; !bytes.Equal(own, files[snapshot.ToolsFile]) {
		t.Errorf("the pod's own model gets %s", own)
	}
}

func TestAModelWithNoViewIsToldHowToGetOne(t *testing.T) {
	f := startEmpty(t, echo)
	f.load(routerAndWorker(1, 4096))
	for query, want := range map[string]string{
		"model=o3":                     `"o3", only for gpt-4o, ` + worker + ", " + router + ": add it to the pod's annotation " + v1alpha1.OtherModelsAnnotation,
		"model=":                       "is empty",
		"model=gpt-4o&model=" + router: "two models",
	} {
		for _, route := range []string{CallPath, "/mcp", "/v1/discover", "/v1/select"} {
			if got := f.post(route+"?"+query, `{}`).failure(); got.Code != call.BadRequest || !strings.Contains(got.Message, want) {
				t.Errorf("%s?%s: got %+v", route, query, got)
			}
		}
	}
}

func TestACallThatIsSentAgainKeepsItsModel(t *testing.T) {
	var attempts atomic.Int64
	f := startEmpty(t, func(_ context.Context, request *call.Invocation, _ call.Events) (call.Result, error) {
		if attempts.Add(1) == 1 {
			return call.Result{}, &call.Error{Code: call.UnknownTool, Stale: true}
		}
		if request.MaxTokens != 4096/8 {
			t.Errorf("the result may cost %d tokens", request.MaxTokens)
		}
		return printed("done"), nil
	})
	f.load(routerAndWorker(1, 4096))
	if reply := f.reply(`{"name": "echo"}`, ModelHeader, router); reply.Text != "done" {
		t.Errorf("got %+v", reply)
	}
}

func TestAnotherModelsClientHearsOfChangesUntilTheModelGoes(t *testing.T) {
	f := startEmpty(t, echo)
	f.load(routerAndWorker(1, 4096))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, f.url+"/mcp?model="+router, nil)
	request.Header.Set("Accept", eventStream)
	got, err := f.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer got.Body.Close()
	f.load(routerAndWorker(2, 200_000))
	stream := bufio.NewReader(got.Body)
	for line := ""; !strings.Contains(line, "list_changed"); {
		if line, err = stream.ReadString('\n'); err != nil {
			t.Fatal(err)
		}
	}
	f.load(revision{number: 3})
	if _, err := io.ReadAll(stream); err != nil {
		t.Error(err)
	}
}

func TestViewsAreLoadedTogetherWhicheverChanges(t *testing.T) {
	mixed := routerAndWorker(2, 4096).files(t)
	older := routerAndWorker(1, 4096).files(t)
	maps.DeleteFunc(older, func(name string, _ []byte) bool { return !strings.Contains(name, router) })
	maps.Copy(mixed, older)
	if _, err := snapshot.Decode(mixed.Read, router, worker); !errors.Is(err, snapshot.ErrIncomplete) {
		t.Errorf("views of two revisions gave %v", err)
	}

	f, dir := startEmpty(t, echo, func(o *Options) { o.OtherModels = []string{router, worker} }), t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() { f.Watch(ctx, dir, func() {}) })
	// The pod's own manifest is the same in both.
	for _, window := range []int32{4096, 200_000} {
		files := routerAndWorker(1, window).files(t)
		if err := files.Write(dir); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the router's view", func() bool {
			return bytes.Equal(f.do(http.MethodGet, "/v1/tools", "", ModelHeader, router).body, files[snapshot.ModelFile(router, snapshot.ToolsFile)])
		})
	}
}
