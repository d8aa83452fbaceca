package eval

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/selector/remote"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func endpoint(t *testing.T, answer func(http.ResponseWriter, chatRequest)) Chat {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request chatRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		answer(w, request)
	}))
	t.Cleanup(server.Close)
	return Chat{Endpoint: remote.Endpoint{URL: server.URL, Timeout: time.Minute}, MaxTokens: 64}
}

// scripted is a chat endpoint whose model makes the call that act returns, or answers if that has no name.
// It charges 100 tokens for a prompt, and 30 more for tools.
func scripted(t *testing.T, act func(request chatRequest) (name, arguments string)) Chat {
	return endpoint(t, func(w http.ResponseWriter, request chatRequest) {
		prompt, calls := 100, ""
		if name, arguments := act(request); request.Tools != nil {
			if prompt += 30; name != "" {
				calls = fmt.Sprintf(`{"id":"1","type":"function","function":{"name":%q,"arguments":%q}}`, name, arguments)
			}
		}
		fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant","content":null,"tool_calls":[%s]}}],"usage":{"prompt_tokens":%d}}`, calls, prompt)
	})
}

// competent calls get_weather if it may, and otherwise searches for it first.
func competent(request chatRequest) (name, arguments string) {
	callable := string(request.Tools)
	if request.ToolChoice != nil {
		callable = string(request.ToolChoice)
	}
	switch {
	case strings.Contains(callable, "get_weather"):
		return "get_weather", `{"city":"Oslo"}`
	case strings.Contains(string(request.Messages[len(request.Messages)-1]), "get_weather"):
		return "call_tool", `{"name":"get_weather","arguments":{"city":"Oslo"}}`
	}
	return "discover_tools", `{"query":"weather"}`
}

func TestTasks(t *testing.T) {
	always := func(name, arguments string) Chat {
		return scripted(t, func(chatRequest) (string, string) { return name, arguments })
	}
	query := needing("weather in Oslo", "get_weather")
	// Each strategy has a task with the tool shortlisted and one without: fixed, ranked, stable.
	for name, c := range map[string]struct {
		chat Chat
		want string
	}{
		"competent":     {scripted(t, competent), "succeeded/2 succeeded/2 succeeded/1 succeeded/2 succeeded/1 succeeded/2"},
		"guessing":      {always("get_weather", `{}`), "succeeded/1 succeeded/1 succeeded/1 outOfTurns/4 succeeded/1 outOfTurns/4"},
		"bad arguments": {always("get_weather", `{"town":1}`), strings.Repeat("outOfTurns/4 ", 6)},
		"wrong tool":    {always("read_file", `{}`), strings.Repeat("outOfTurns/4 ", 6)},
		"only talks":    {always("", ""), strings.Repeat("gaveUp/1 ", 6)},
		"broken":        {scripted(t, func(chatRequest) (string, string) { panic(http.ErrAbortHandler) }), strings.Repeat("error/1 ", 6)},
	} {
		tasks, err := office(t).Tasks(t.Context(), c.chat, []Query{query, query})
		var got []string
		for _, task := range tasks {
			got = append(got, fmt.Sprint(task.Outcome, "/", task.Turns))
			if task.Outcome != Errored && (task.PromptTokens != 130*task.Turns || *task.ReportedToolTokens != 30) {
				t.Errorf("%s: usage is %+v", name, task)
			}
		}
		if err != nil || !slices.Equal(got, strings.Fields(c.want)) || tasks[2].Withheld || !tasks[3].Withheld {
			t.Errorf("%s: got %v, %v, want %s", name, got, err, c.want)
		}
	}
}

func TestATaskThatFindsItsToolButRunsOutOfTurnsCountsAsFound(t *testing.T) {
	query := Query{Text: "Is it raining?", Grades: map[string]float64{"get_weather": 1}}
	for words, want := range map[string]bool{"weather": true, "email": false} {
		chat := scripted(t, func(chatRequest) (string, string) { return "discover_tools", `{"query":"` + words + `"}` })
		chat.Only, chat.MaxTurns = Fixed, 1
		tasks, err := office(t).Tasks(t.Context(), chat, []Query{query})
		if err != nil || len(tasks) != 1 || tasks[0].Found != want || tasks[0].Outcome != OutOfTurns || tasks[0].Turns != 1 {
			t.Errorf("%s: got %+v, %v", words, tasks, err)
		}
	}
}

// fixedTask runs a task under the fixed view, which has call_tool.
func fixedTask(t *testing.T, chat Chat) Task {
	t.Helper()
	tasks, err := office(t).Tasks(t.Context(), chat, []Query{needing("weather in Oslo", "get_weather")})
	if err != nil {
		t.Fatal(err)
	}
	return tasks[0]
}

func TestACallSucceedsOnlyIfTheGatewayWouldRunIt(t *testing.T) {
	for arguments, want := range map[string]Outcome{
		`{"name":"get_weather"}`:                                   Succeeded,
		`{"name":"get_weather","arguments":"{\"city\":\"Oslo\"}"}`: Succeeded,
		`{"name":"get_weather","city":"Oslo"}`:                     Succeeded,
		`{"name":"get_weather","arguments":[]}`:                    OutOfTurns,
	} {
		if got := fixedTask(t, scripted(t, func(chatRequest) (string, string) { return "call_tool", arguments })); got.Outcome != want {
			t.Errorf("%s: got %+v, want %s", arguments, got, want)
		}
	}
}

func TestTheModelsMessageGoesBackAsItCame(t *testing.T) {
	const made = `{"role":"assistant","content":null,"reasoning_content":"Search.","tool_calls":[{"id":"1","type":"function",` +
		`"function":{"name":"discover_tools","arguments":"{}"},"extra_content":{"google":{"thought_signature":"abc"}}}]}`
	task := fixedTask(t, endpoint(t, func(w http.ResponseWriter, request chatRequest) {
		if len(request.Messages) > 3 && !slices.ContainsFunc(request.Messages, func(m json.RawMessage) bool { return string(m) == made }) {
			http.Error(w, "the call lacks its signature", http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"choices":[{"message":%s}]}`, made)
	}))
	if task.Outcome != OutOfTurns {
		t.Errorf("got %+v", task)
	}
}

func TestRepliesAreBoundedUnderEitherName(t *testing.T) {
	for name, limit := range map[string]func(chatRequest) int{
		"max_tokens":            func(r chatRequest) int { return r.MaxTokens },
		"max_completion_tokens": func(r chatRequest) int { return r.MaxCompletionTokens },
	} {
		task := fixedTask(t, endpoint(t, func(w http.ResponseWriter, request chatRequest) {
			if name != "max_tokens" && request.MaxTokens != 0 {
				http.Error(w, `{"error":{"message":"Use 'max_completion_tokens' instead."}}`, http.StatusBadRequest)
				return
			}
			fmt.Fprintf(w, `{"choices":[{"message":{},"finish_reason":"length"}],"usage":{"completion_tokens":%d}}`, limit(request))
		}))
		if task.CompletionTokens != 64 || task.Outcome != Errored || !strings.Contains(task.Error, "raise --chat-max-tokens") {
			t.Errorf("%s: got %+v", name, task)
		}
	}
}

func TestAFailedSearchIsNotTheModelsFailure(t *testing.T) {
	s, service := office(t), selectortest.NewService(t)
	model := &snapshot.DecisionModel{Service: snapshot.Service{URL: service.URL, Timeout: time.Minute}}
	s.Snapshot.Catalogue.Settings.Discovery = snapshot.Discovery{DecisionModel: model, FailOnError: true}
	chat := scripted(t, func(request chatRequest) (string, string) {
		service.Break(http.NotFound)
		return competent(request)
	})
	tasks, err := s.Tasks(t.Context(), chat, []Query{needing("weather in Oslo", "get_weather")})
	if err != nil || tasks[0].Outcome != Errored || tasks[0].Turns != 1 {
		t.Errorf("got %+v, %v", tasks, err)
	}
}

func TestAReadOnlyToolAcceptsAnUnknownArgument(t *testing.T) {
	s := office(t)
	s.Snapshot.Catalogue.Tools[0].ReadOnly = true
	chat := scripted(t, func(chatRequest) (string, string) {
		return "call_tool", `{"name":"get_weather","arguments":{"town":1}}`
	})
	if tasks, err := s.Tasks(t.Context(), chat, []Query{needing("weather", "get_weather")}); err != nil || tasks[0].Outcome != Succeeded {
		t.Errorf("got %+v, %v", tasks, err)
	}
}
