package keyword

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"get_user-name.v2":      "get user name v 2 v2",
		"getUserID":             "get user id getuserid",
		"HTTPServer":            "http server httpserver",
		"listURLs IDs":          "list urls listurls ids",
		"Créer un café":         "creer un cafe",
		"Cre\u0301er":           "creer",
		"ＡＰＩ ﬁle":               "api file",
		"Найти Файл":            "найти файл",
		"查天气":                   "查 查天 天 天气 气",
		"ファイルをsave":             "ファ ァイ イル ルを save",
		"\xffa\x00b":            "a b",
		strings.Repeat("x", 41): "",
	} {
		var s splitter
		var got []string
		for _, w := range s.split(text) {
			got = append(got, string(s.text(w)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("split(%q) = %q, want %q", text, got, want)
		}
	}
}

func score(query string, docs ...Document) []float32 {
	scores := make([]float32, len(docs))
	NewIndex(len(docs), func(i int) Document { return docs[i] }).Score(query, scores)
	return scores
}

func about(description string) Document { return Document{Description: {description}} }

func TestBetterMatchScoresHigher(t *testing.T) {
	for _, c := range []struct {
		name, query   string
		better, worse Document
	}{
		{"stem", "deployments", about("deploying things"), about("painting things")},
		{"name over description", "rotate", Document{Name: {"rotate"}, Description: {"spin"}}, Document{Name: {"spin"}, Description: {"rotate"}}},
		{"description over parameter", "rotate", about("rotate"), Document{ParameterText: {"rotate"}}},
		{"shorter text", "rotate", about("rotate keys"), about("rotate keys, certificates, tokens and whatever else expires")},
		{"synonym", "erase the folder", about("delete a directory"), about("paint a fence")},
		{"word over its synonym", "folder", about("a folder"), about("a directory")},
		{"abbreviation", "calib", about("calibrate"), about("calcium")},
		{"longer form", "kubeconfig", about("kube"), about("cube")},
		{"misspelling", "kuberentes", about("kubernetes"), about("kubelet")},
		{"words written as one", "check out", about("checkout"), about("chequebook")},
		{"identifier's case", "github", Document{Name: {"searchGitLab"}, Description: {"GitHub"}}, about("GitLab")},
		{"subject over vague words", "I need help with invoices", about("invoices"), about("need help")},
		{"Chinese", "北京的天气", about("查询天气"), about("发送邮件")},
		{"accents", "resume", about("résumé"), about("letter")},
	} {
		if got := score(c.query, c.better, c.worse, about("something unrelated")); got[0] <= got[1] {
			t.Errorf("%s: %q scores %v, want the first above the second", c.name, c.query, got)
		}
	}
}

func TestUnrelatedQueriesScoreNothing(t *testing.T) {
	for _, query := range []string{"", "the of and", "zebra", "horse", "?!", "12345"} {
		if got := score(query, about("Paint the house and the fence.")); got[0] != 0 {
			t.Errorf("%q scores %v, want 0", query, got[0])
		}
	}
}

func TestRepeatingAWordAddsNothing(t *testing.T) {
	docs := []Document{about("rotate keys"), about("paint fences")}
	if once, often := score("rotate paint", docs...), score("rotate rotating rotate paint", docs...); !slices.Equal(once, often) {
		t.Errorf("scores went from %v to %v", once, often)
	}
}

func TestIndexGrowsNoFasterThanItsCatalogue(t *testing.T) {
	size := func(count int) int {
		return len(slices.Concat(NewIndex(count, func(i int) Document { return Document{Name: {fmt.Sprint("tool", i)}} }).postings...))
	}
	if small, large := size(200), size(2000); large > 15*small {
		t.Errorf("ten times the tools took the postings from %d to %d", small, large)
	}
}

func TestSynonymsAreWordsThatAQueryCanHold(t *testing.T) {
	v := newVocabulary()
	for group := range synonyms() {
		for _, word := range group {
			if Spell(word) != word && word != "k8s" || v.learn([]byte(word)).weight == 0 || len(group) < 2 {
				t.Errorf("%q in %v can never match", word, group)
			}
		}
	}
}

func FuzzScore(f *testing.F) {
	f.Add("getHTTPServer2 查天气 é\u0301", "get server 天气 \xff")
	f.Fuzz(func(t *testing.T, text, query string) {
		for _, s := range score(query, about(text), Document{Name: {query}}) {
			if s < 0 || math.IsNaN(float64(s)) || math.IsInf(float64(s), 0) {
				t.Errorf("score %v", s)
			}
		}
		if spelt := Spell(text); !utf8.ValidString(spelt) {
			t.Errorf("Spell(%q) = %q", text, spelt)
		}
	})
}
