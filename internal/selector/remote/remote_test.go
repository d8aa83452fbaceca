package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func serve(t *testing.T, handler http.HandlerFunc) Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Endpoint{URL: server.URL, Key: "secret-key\n", Timeout: time.Minute}
}

// replying returns a service that always gives one reply, and the last request that it got.
func replying(t *testing.T, status int, body string) (Endpoint, *atomic.Value) {
	var last atomic.Value
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		last.Store(string(request))
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}), &last
}

func wantFailure(t *testing.T, err error, kind Kind, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*Failure](err); !ok || failure.Kind != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %#v, want a failure of kind %s that says %q", err, kind, text)
	}
}

func TestEmbedOrdersAndQuantises(t *testing.T) {
	for name, c := range map[string]struct{ api, reply string }{
		"by index":       {"OpenAI", `{"data":[{"index":1,"embedding":[0,-2]},{"index":0,"embedding":[0.5,0.25]}],"usage":{"prompt_tokens":9}}`},
		"no index for 0": {"OpenAI", `{"data":[{"index":1,"embedding":[0,-2]},{"embedding":[0.5,0.25]}],"usage":{"total_tokens":9}}`},
		"no indexes":     {"OpenAI", `{"data":[{"embedding":[0.5,0.25]},{"embedding":[0,-2]}],"usage":{"prompt_tokens":9}}`},
		"Ollama":         {"Ollama", `{"embeddings":[[0.5,0.25],[0,-2]],"prompt_eval_count":9}`},
	} {
		to, sent := replying(t, http.StatusOK, c.reply)
		cfg := snapshot.Embeddings{API: c.api, Dimensions: 2, Service: snapshot.Service{Model: "m"}}
		vectors, usage, err := Embed(t.Context(), to, cfg, []string{"a", "b"})
		if got := fmt.Sprint(vectors, usage.InputTokens, err); got != "[[127 64] [0 129]] 9 <nil>" {
			t.Errorf("%s: got %s", name, got)
		}
		if want := `{"model":"m","input":["a","b"],"dimensions":2}`; sent.Load() != want {
			t.Errorf("%s: sent %s, want %s", name, sent.Load(), want)
		}
	}
}

func TestEmbedRefusesRubbish(t *testing.T) {
	for reply, want := range map[string]string{
		`<html>`:                       "not the expected JSON",
		`{"error":"unknown route"}`:    "no vectors",
		`{"embedding":[]}`:             "not /api/embeddings",
		`{"embeddings":[[1],[1]]}`:     "Ollama for /api/embed",
		`{"data":[{"embedding":[1]}]}`: "1 results for 2 texts",
		`{"data":[{"index":1,"embedding":[1]},{"index":1,"embedding":[1]}]}`: "index 1 twice",
		`{"data":[{"index":0,"embedding":[1]},{"index":2,"embedding":[1]}]}`: "index 2",
		`{"data":[{"embedding":[1,2]},{"embedding":[1]}]}`:                   "1 dimensions, not 2",
		`{"data":[{"embedding":[1,null]},{"embedding":[1,1]}]}`:              "null",
		`{"data":[{"embedding":[0,0]},{"embedding":[1,1]}]}`:                 "zeros",
		`{"data":[{"embedding":[]},{"embedding":[]}]}`:                       "empty",
		`{"data":[{"embedding":[1e99]},{"embedding":[1]}]}`:                  "not the expected JSON",
		strings.Repeat(" ", 1<<20):                                           "a reply of over",
	} {
		to, _ := replying(t, http.StatusOK, reply)
		_, _, err := Embed(t.Context(), to, snapshot.Embeddings{}, []string{"a", "b"})
		wantFailure(t, err, BadReply, want)
	}
}

func TestFailuresAreTypedAndHideTheKey(t *testing.T) {
	post := func(to Endpoint) error { return to.Post(t.Context(), 0, new(any), 1) }
	to, _ := replying(t, http.StatusUnauthorized, "bad key:\nsecret-key")
	wantFailure(t, post(to), Refused, "HTTP 401: bad key: [key]")
	to, _ = replying(t, http.StatusTooManyRequests, "")
	wantFailure(t, post(to), RateLimited, "HTTP 429")

	to = serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	to.URL += "?key=in-the-url"
	err := post(to)
	if wantFailure(t, err, Unreachable, "could not be reached"); strings.Contains(err.Error(), "in-the-url") {
		t.Errorf("%v gives the URL away", err)
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	elsewhere, got := replying(t, http.StatusOK, "{}")
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	wantFailure(t, to.Post(t.Context(), 0, new(any), 1), Refused, "redirects are not followed")
	if got.Load() != nil {
		t.Error("the redirect was followed")
	}
}

func TestAReplyThatNeverEndsIsGivenUp(t *testing.T) {
	arrived := make(chan struct{}, 2)
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		arrived <- struct{}{}
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	if err := to.Post(ctx, 0, new(any), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	to.Timeout = 20 * time.Millisecond
	wantFailure(t, to.Post(t.Context(), 0, new(any), 1), TimedOut, "within 20ms")
}

// limited embeds a text as its first byte, and refuses larger batches and texts than given.
func limited(t *testing.T, status int, message string, batch, size int, requests *atomic.Int32) Endpoint {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		var request embedRequest
		_ = json.NewDecoder(r.Body).Decode(&request)
		if len(request.Input) > batch || slices.ContainsFunc(request.Input, func(s string) bool { return len(s) > size }) {
			http.Error(w, message, status)
			return
		}
		var data []string
		for _, text := range request.Input {
			data = append(data, fmt.Sprintf(`{"embedding":[127,%d]}`, text[0]))
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(data, ","))
	})
}

func TestEmbedAllAdaptsToTheServer(t *testing.T) {
	texts := make([]string, 100)
	for i := range texts {
		texts[i] = string(rune(i))
	}
	texts[40] += strings.Repeat("x", 1000)
	for _, c := range []struct {
		name, message                              string
		status, batch, size, embedded, maxRequests int
	}{
		{"no limit", "", 400, 100, 2000, 100, 4},
		{"small batches", "", 422, 8, 2000, 100, 15},
		{"short texts, as llama.cpp says", "input is too large to process. increase the physical batch size", 500, 100, 300, 100, 14},
		{"short texts, as OpenAI says", "This model's maximum context length is 8192 tokens", 400, 100, 300, 100, 14},
		{"short texts, by status alone", "", 413, 100, 300, 100, 14},
		{"always failing", "context deadline exceeded", 500, 0, 0, 0, 1},
		{"failing on one batch", "internal error", 500, 100, 300, 32, 2},
		{"one text refused for another cause", "invalid input", 400, 100, 300, 40, 9},
		{"rate limit, with progress kept", "the limit is 1000 tokens a minute", 429, 100, 300, 32, 2},
	} {
		var requests atomic.Int32
		vectors, err := EmbedAll(t.Context(), limited(t, c.status, c.message, c.batch, c.size, &requests), snapshot.Embeddings{}, texts)
		if len(vectors) != c.embedded || (err == nil) != (c.embedded == len(texts)) || int(requests.Load()) > c.maxRequests {
			t.Errorf("%s: %d vectors in %d requests, error %v", c.name, len(vectors), requests.Load(), err)
		}
		for i, vector := range vectors {
			if int(vector[1]) != i {
				t.Fatalf("%s: text %d got the vector of text %d", c.name, i, vector[1])
			}
		}
	}
}

var question = Question{Query: "q", Group: "g", Candidates: []Candidate{
	{Name: "a", Description: "A.", Group: "g", Text: "a: A."}, {Name: "b", Description: "B.", Text: "b: B."},
}}

func TestDecideSpeaksEachWireForm(t *testing.T) {
	const rerank = `{"model":"m","query":"q","documents":["a: A.","b: B."],"top_n":2}`
	const ask = `{"type":"noul","instructions":{"question":"` + jevQuestion + `","tool":`
	for _, c := range []struct {
		api            string
		logits         bool
		request, reply string
		usage          Usage
	}{
		{"Rerank", false, rerank, `{"results":[{"index":1,"relevance_score":0.75},{"index":0,"relevance_score":0.5}],"usage":{"total_tokens":7}}`, Usage{7, 0}},
		{"Rerank", false, rerank, `{"results":[{"index":1,"relevance_score":0.75},{"index":0,"relevance_score":0.5}],
			"meta":{"billed_units":{"search_units":1},"tokens":{"input_tokens":7.0}}}`, Usage{7, 0}},
		{"Rerank", true, rerank, `{"results":[{"index":1,"relevance_score":1.098612},{"index":0,"relevance_score":0}]}`, Usage{}},
		{"TEI", false, `{"query":"q","texts":["a: A.","b: B."],"raw_scores":false,"truncate":true}`, `[{"index":1,"score":0.75},{"index":0,"score":0.5}]`, Usage{}},
		{"JEV", false, `{"model":"m","state":{"query":"q","namespace":"g"},"questions":{"tool_0":` + ask +
			`{"name":"a","description":"A.","namespace":"g"}}},"tool_1":` + ask + `{"name":"b","description":"B."}}}}}`,
			`{"answers":{"tool_1":{"type":"noul","noul":0.75},"tool_0":{"type":"noul","noul":0.5}},"usage":{"input_tokens":7,"output_tokens":2}}`, Usage{7, 2}},
	} {
		to, sent := replying(t, http.StatusOK, c.reply)
		cfg := snapshot.DecisionModel{API: c.api, Logits: c.logits, Service: snapshot.Service{Model: "m"}}
		got, usage, err := Decide(t.Context(), to, cfg, question)
		if err != nil || got[0] != 0.5 || math.Abs(got[1]-0.75) > 1e-6 || usage != c.usage {
			t.Errorf("%s: got %v, %v, %v", c.api, got, usage, err)
		}
		if sent.Load() != c.request {
			t.Errorf("%s: sent %s, want %s", c.api, sent.Load(), c.request)
		}
	}
}

func TestRerankPairsFitASmallModel(t *testing.T) {
	to, sent := replying(t, http.StatusOK, `{"results":[{"relevance_score":1}]}`)
	dense := strings.Repeat("!?天", 900)
	if _, _, err := Decide(t.Context(), to, snapshot.DecisionModel{}, Question{Query: dense, Candidates: []Candidate{{Text: dense}}}); err != nil {
		t.Fatal(err)
	}
	// WordPiece makes a token of each of these characters.
	if count := strings.Count(sent.Load().(string), "天") * 3; count > 509 || count < 256 {
		t.Errorf("the pair has %d tokens", count)
	}
}

func TestJEVIsSentAModelAndNoMoreTokensThanItTakes(t *testing.T) {
	to, sent := replying(t, http.StatusOK, "{}")
	wordy := Candidate{Name: strings.Repeat("long_name_", 6), Group: "group", Description: strings.Repeat("天", 2000)}
	_, _, _ = Decide(t.Context(), to, snapshot.DecisionModel{API: "JEV"}, Question{Query: "q", Candidates: slices.Repeat([]Candidate{wordy}, 128)})
	request := sent.Load().(string)
	if tokens := call.EstimateTokens(request); tokens > 64_000 || !strings.HasPrefix(request, `{"model":"jev-latest",`) {
		t.Errorf("sent %d tokens: %.60s", tokens, request)
	}
}

func TestDecideInventsNoScore(t *testing.T) {
	for _, c := range []struct{ api, reply, want string }{
		{"Rerank", `{"results":[{"index":0,"relevance_score":0.5}]}`, "1 results for 2"},
		{"Rerank", `{"results":[{"index":0,"relevance_score":0.5},{"index":1}]}`, "no score"},
		{"Rerank", `{"results":[{"index":0,"relevance_score":0.5},{"index":1,"relevance_score":-7}]}`, "set scores: Logits"},
		{"TEI", `[{"index":0,"score":0.5},{"index":0,"score":0.5}]`, "index 0 twice"},
		{"JEV", `{"answers":{"tool_0":{"type":"noul","noul":1}}}`, "1 answers to 2"},
		{"JEV", `{"answers":{"tool_0":{"type":"noul","noul":1},"other":{"type":"noul","noul":1}}}`, "no score"},
		{"JEV", `{"answers":{"tool_0":{"type":"noul","noul":1},"tool_1":{"type":"text","noul":1}}}`, "no score"},
		{"JEV", `{"answers":{"tool_0":{"type":"noul","noul":1},"tool_1":{"type":"noul","noul":1.5}}}`, "no probability"},
	} {
		to, _ := replying(t, http.StatusOK, c.reply)
		_, _, err := Decide(t.Context(), to, snapshot.DecisionModel{API: c.api}, question)
		wantFailure(t, err, BadReply, c.want)
	}
}
