package eval

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

func subjectOf(t *testing.T, policy v1alpha1.ToolTierPolicySpec, tools []v1alpha1.ToolSpec) Subject {
	return Subject{Snapshot: selectortest.Compile(t, policy, compile.ViewRequest{Model: "gpt-4o", ContextWindow: 8192}, tools), K: 5}
}

// office advertises only read_file in its fixed view.
func office(t *testing.T) Subject {
	tier := v1alpha1.Tier{Name: "only", Full: []v1alpha1.ToolName{"read_file"}, Others: "Hidden"}
	return subjectOf(t, v1alpha1.ToolTierPolicySpec{Tiers: []v1alpha1.Tier{tier}}, selectortest.Office())
}

func needing(text, tool string) Query { return Query{Text: text, Grades: map[string]float64{tool: 1}} }

func TestParseQueries(t *testing.T) {
	const file = `{"query":"a","relevant":["x","y"],"grades":{"x":2,"z":0},"id":1}` + "\r\n\r\n" + `{"query":"b","relevant":["x"]}`
	for _, saved := range []string{file, "\ufeff" + file, "\xff\xfe" + strings.Join(strings.Split(file, ""), "\x00") + "\x00"} {
		if got := fmt.Sprint(ParseQueries([]byte(saved))); got != "[{a map[x:2 y:1]} {b map[x:1]}] <nil>" {
			t.Errorf("%.20q: got %s", saved, got)
		}
	}
	for text, want := range map[string]string{
		"{\"query\":\"caf\xe9\"}":        "not UTF-8",
		" \n":                            "no queries",
		"\n[1]":                          "line 2: ",
		`{"query":"a","tools":["x"]}`:    "relevant is empty",
		`{"query":" ","relevant":["x"]}`: "query or relevant is empty",
		`{"query":"a","relevant":["x"],"grades":{"x":-1}}`: "above 0 and at most 100",
		`{"query":"a","relevant":["x"],"grades":{"x":0}}`:  "above 0 and at most 100",
	} {
		if _, err := ParseQueries([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseQueries(f *testing.F) {
	f.Add(`{"query":"a","relevant":["x","y"],"grades":{"x":2}}`)
	f.Fuzz(func(t *testing.T, text string) {
		queries, _ := ParseQueries([]byte(text))
		for _, query := range queries {
			if score := query.ndcg([]string{"x"}, 5); !(score >= 0 && score <= 1) {
				t.Errorf("nDCG is %v for %v", score, query)
			}
		}
	})
}

func TestMetrics(t *testing.T) {
	query := Query{Grades: map[string]float64{"a": 2, "b": 1}}
	if got := query.recall([]string{"x", "b"}); got != 0.5 {
		t.Errorf("recall is %v", got)
	}
	// 1/log2(2) + 2/log2(4), over 2/log2(2) + 1/log2(3).
	if got := query.ndcg([]string{"b", "x", "a"}, 3); math.Abs(got-0.76019) > 1e-5 {
		t.Errorf("nDCG is %v", got)
	}
}

func TestLabelsFollowRenamesAndFolds(t *testing.T) {
	tools := selectortest.Office()
	tools[2].FoldInto = &v1alpha1.Fold{Tool: "git_push"}
	queries := []Query{{Grades: map[string]float64{"git_log": 2, "git_push": 1, "mail.send": 1, "gone": 1}}}
	unknown := Relabel(queries, subjectOf(t, v1alpha1.ToolTierPolicySpec{}, tools).Snapshot, map[string]string{"mail.send": "send_email"})
	if got := fmt.Sprint(queries[0].Grades, unknown); got != "map[git_push:2 gone:1 send_email:1] [gone]" {
		t.Errorf("got %s", got)
	}
}

func TestEachRankerIsMeasuredSeparately(t *testing.T) {
	s, service := office(t), selectortest.NewService(t)
	c, at := &s.Snapshot.Catalogue, snapshot.Service{URL: service.URL, Timeout: time.Minute}
	c.Settings.Discovery = snapshot.Discovery{Embeddings: &snapshot.Embeddings{Service: at}, DecisionModel: &snapshot.DecisionModel{Service: at, Threshold: 0.95}}
	c.Vectors, _ = selector.EmbedCatalogue(t.Context(), *c.Settings.Discovery.Embeddings, "", c.Tools, nil)
	queries := []Query{needing("the weather", "get_weather"), needing("umbrella", "get_weather")}
	summary := func() (lines []string) {
		rankers, err := s.Rankers(t.Context(), queries)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range rankers {
			lines = append(lines, fmt.Sprint(r.Name, ": ", r.Recall, r.Offered, r.ServiceTokens, r.Degraded))
		}
		return lines
	}
	if got, want := summary(), []string{"keywords: 0.5 0.5 0 0", "+ embeddings: 1 1 2 0", "+ decision model: 0 0 14 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	service.Break(http.NotFound)
	if got := summary()[1]; got != "+ embeddings: 0.5 0.5 0 2" {
		t.Errorf("with the service down: %s", got)
	}
	if got := s.Controls(queries); got[0].Offered != 1 || got[1].Offered != 0 || got[0].Tokens <= got[1].Tokens {
		t.Errorf("the controls are %+v", got)
	}
}

func TestSequences(t *testing.T) {
	s := office(t)
	queries := []Query{needing("weather", "x"), needing("city", "x"), needing("zebra", "x"), needing("email", "x"), needing("remote", "x")}
	sequences, err := s.Sequences(t.Context(), queries)
	if err != nil || len(sequences) != 6 {
		t.Fatalf("got %+v, %v", sequences, err)
	}
	fixed, same, ranked, stable := sequences[3], sequences[1], sequences[4], sequences[5]
	pins := s.Snapshot.Plan.Tools[3].Tokens.Full + s.Snapshot.Plan.GatewayTools[0].Tokens
	for name, holds := range map[string]bool{
		"fixed repeats its view":        fixed.Sent == 4*s.Snapshot.Manifest.Tokens && fixed.ReusableFromLast*4 == fixed.Sent*3,
		"one subset is reused":          same.Changes == 0 && same.ReusableFromLast*4 == same.Sent*3,
		"other subsets share the pins":  ranked.Changes == 3 && ranked.ReusableFromLast == 3*pins,
		"a larger cache has A again":    ranked.ReusableFromAny == 2*pins+same.Sent/4,
		"stable pays for messages only": stable.Changes == 0 && stable.ReusableFromLast == sequences[2].ReusableFromLast && stable.Sent > sequences[2].Sent,
	} {
		if !holds {
			t.Errorf("not so that %s: %+v", name, sequences)
		}
	}
	s.Snapshot.Manifest.Budget = 200
	if sequences, err = s.Sequences(t.Context(), queries[:2]); err != nil || len(sequences) != 3 || sequences[2].Refused == "" {
		t.Errorf("with one subset and a small budget: %+v, %v", sequences, err)
	}
}

// The floors guard the figures of docs/reference/discovery.md.
func TestKeywordRecallOnRealCatalogues(t *testing.T) {
	for set, floor := range map[string]float64{"mcpproxy-golden": 0.82, "bfcl-live": 0.928, "bfcl-multiple": 0.975, "toole": 0.658} {
		t.Run(set, func(t *testing.T) {
			tools, renamed := selectortest.Import(t, set)
			data := testkit.Data(t, set, "queries.jsonl")
			queries, err := ParseQueries(data)
			if err != nil {
				t.Fatal(err)
			}
			s := subjectOf(t, v1alpha1.ToolTierPolicySpec{}, tools)
			Relabel(queries, s.Snapshot, renamed)
			if rankers, err := s.Rankers(t.Context(), queries); err != nil || rankers[0].Recall < floor {
				t.Errorf("got %+v, %v, want a recall of %v", rankers, err, floor)
			}
		})
	}
}
