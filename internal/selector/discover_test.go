package selector_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/selector/selectortest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

var tool = selectortest.Tool

func compileFor(t selectortest.T, window int, tools ...v1alpha1.ToolSpec) *snapshot.Snapshot {
	t.Helper()
	return selectortest.Compile(t, v1alpha1.ToolTierPolicySpec{}, compile.ViewRequest{Model: "gpt-4o", ContextWindow: window}, tools)
}

func newSelector(t selectortest.T, snap *snapshot.Snapshot, o selector.Options) *selector.Selector {
	t.Helper()
	s, err := selector.New(snap, o)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return s
}

func over(t *testing.T, tools ...v1alpha1.ToolSpec) *selector.Selector {
	t.Helper()
	return newSelector(t, compileFor(t, 32768, tools...), selector.Options{})
}

func discover(t *testing.T, s *selector.Selector, request selector.DiscoverRequest) selector.Discovery {
	t.Helper()
	found, err := s.Discover(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func find(t *testing.T, s *selector.Selector, query string) selector.Discovery {
	t.Helper()
	return discover(t, s, selector.DiscoverRequest{Query: query})
}

func wantNames(t *testing.T, got []string, want string) {
	t.Helper()
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want [%s]", got, want)
	}
}

func wantError(t *testing.T, err error, code call.Code, text string) {
	t.Helper()
	if e, ok := errors.AsType[*call.Error](err); !ok || e.Code != code || !strings.Contains(e.Message, text) {
		t.Errorf("got %#v, want a %s that says %q", err, code, text)
	}
}

// wide returns a tool with many parameters.
func wide(name, description string, parameters int) v1alpha1.ToolSpec {
	names := make([]string, parameters)
	for i := range names {
		names[i] = fmt.Sprint("p", i)
	}
	return tool(name, description, names...)
}

func TestDiscoveryOnTheWire(t *testing.T) {
	ping := tool("ping", `Say "<pong>".`)
	ping.Group, ping.ReadOnly = "net", true
	found := find(t, over(t, ping), "pong")
	const match = `{"name":"ping","description":"Say \"<pong>\".","inputSchema":{"type":"object","properties":{}},"group":"net","readOnly":true`
	if want := `{"matches":[` + match + `}]}`; found.Text() != want {
		t.Errorf("text is %s, want %s", found.Text(), want)
	}
	want := fmt.Sprintf(`{"names":["ping"],"matches":[%s,"score":%v}]}`, match, found.Matches[0].Score)
	if got := string(found.AppendJSON(nil)); got != want {
		t.Errorf("reply is %s, want %s", got, want)
	}
}

func TestEveryFieldIsSearched(t *testing.T) {
	rich := v1alpha1.ToolSpec{
		Name: "alpaca", Title: "Badger", Description: "Cheetah.", Summary: "Dingo.", Group: "eagle",
		Keywords: []string{"ferret"}, Examples: []string{"gazelle"},
		InputSchemaJSON: `{"type":"object","properties":{"heron":{"type":"array","items":{"description":"Iguana.","enum":["jackal"]}}}}`,
	}
	s := over(t, append(selectortest.Office(), rich)...)
	for query := range strings.FieldsSeq("alpacas badger cheetah dingo eagle ferret gazelle heron iguana jackal") {
		wantNames(t, find(t, s, query).Names, "alpaca")
	}
}

func TestGroupInTheNameCountsOnce(t *testing.T) {
	grouped := tool("git_push", "Publish.")
	grouped.Group = "Git"
	if found := find(t, over(t, grouped, tool("git_pull", "Download.")), "git"); found.Matches[0].Score != found.Matches[1].Score {
		t.Errorf("got %s", found.AppendJSON(nil))
	}
}

func TestExactNameComesFirst(t *testing.T) {
	s := over(t, tool("search", "Look a word up in the dictionary of a language, and give its meanings."),
		tool("search_search", "Search, search."), tool("About", "Credits."), tool("about", "Version."))
	for query, want := range map[string]string{"search": "search", "`SEARCH`": "search", "About": "About", "about": "about"} {
		if got := find(t, s, query).Names; len(got) == 0 || got[0] != want {
			t.Errorf("%q finds %v, want %s first", query, got, want)
		}
	}
}

func TestANameInWordsComesFirst(t *testing.T) {
	for _, name := range []string{"create_branch", "create-branch", "createBranch"} {
		s := over(t, tool(name, "Start a new line of work in a repository."), tool("create_branch_rule", "Create a branch rule for a branch."))
		wantNames(t, discover(t, s, selector.DiscoverRequest{Query: "Create a branch", Limit: 1}).Names, name)
	}
}

func TestTiesBreakByName(t *testing.T) {
	s := over(t, tool("c1", "Rotate."), tool("a1", "Rotate."), tool("d1", "Rotate."), tool("b1", "Rotate."))
	wantNames(t, discover(t, s, selector.DiscoverRequest{Query: "rotate", Limit: 3}).Names, "a1 b1 c1")
}

func TestGroups(t *testing.T) {
	s := over(t, selectortest.Office()...)
	wantNames(t, discover(t, s, selector.DiscoverRequest{Query: "email a remote", Group: "GIT"}).Names, "git_push")
	wantNames(t, discover(t, s, selector.DiscoverRequest{Query: "send_email", Group: "files"}).Names, "")
	wantNames(t, discover(t, s, selector.DiscoverRequest{Group: "git"}).Names, "git_log git_push")
	if found := discover(t, s, selector.DiscoverRequest{Query: "email", Group: "post"}); !strings.HasSuffix(found.Notice, "files, git, mail") {
		t.Errorf("an unknown group gives %s", found.Text())
	}
	if found := discover(t, s, selector.DiscoverRequest{Query: "email", Group: "git"}); !strings.HasSuffix(found.Notice, "Leave the group out.") {
		t.Errorf("the wrong group gives %s", found.Text())
	}
}

func TestNoMatchIsAnEmptyList(t *testing.T) {
	s := over(t, selectortest.Office()...)
	for _, query := range []string{"zebra", catalog.DiscoverTools, catalog.CallTool} {
		if got := string(find(t, s, query).AppendJSON(nil)); !strings.HasPrefix(got, `{"names":[],"matches":[],"notice":"No tool matches`) {
			t.Errorf("%q gives %s", query, got)
		}
	}
}

func TestFoldedToolLeadsToItsTarget(t *testing.T) {
	blame := tool("git_blame", "Show who wrote each line.")
	blame.Group, blame.FoldInto = "git", &v1alpha1.Fold{Tool: "shell"}
	s := over(t, blame, tool("shell", "Run a program."), tool("other", "Something else."))
	for _, request := range []selector.DiscoverRequest{{Query: "git_blame"}, {Query: "who wrote this line"}, {Query: "blame", Group: "git"}} {
		wantNames(t, discover(t, s, request).Names, "shell")
	}
}

func TestLargeMatchesStepDownAndAreNeverCut(t *testing.T) {
	s := newSelector(t, compileFor(t, 8192, wide("large", "Rotate.", 30), wide("huge", "Rotate.", 400), wide("small", "Rotate.", 1)), selector.Options{})
	found := find(t, s, "large rotate")
	wantNames(t, found.Names, "large huge small")
	if len(found.Matches) != 2 || found.Matches[0].Level != catalog.Stub || found.Matches[1].Level != catalog.Full || !strings.HasSuffix(found.Notice, ": huge") {
		t.Fatalf("got %s", found.Text())
	}
	var read struct {
		Matches [2]struct {
			InputSchema struct{ Properties map[string]any }
		}
	}
	err := json.Unmarshal([]byte(found.Text()), &read)
	if parameters := len(read.Matches[0].InputSchema.Properties); err != nil || parameters != 30 {
		t.Errorf("large has %d parameters of 30: %v", parameters, err)
	}
}

func TestABestMatchWithNoRoomComesAsAnOutline(t *testing.T) {
	const says = "The best match is too large to define here. Call it as "
	deep := tool("deep", "Rotate.")
	deep.InputSchemaJSON = `{"type":"object","required":["order","path"],"properties":{"note":{"type":["string","null"]},` +
		`"order":{"enum":["up","down"]},"path":{"type":"string"},"options":` + wide("", "", 400).InputSchemaJSON + `,"data":true}}`
	s := newSelector(t, compileFor(t, 8192, deep, wide("huge", "Rotate.", 400)), selector.Options{})
	want := says + "deep(order: up|down, path: string, note?: string|null, options?: object, data?: any). " +
		"Also matching (search for one by name to see it): huge"
	if got := find(t, s, "deep rotate").Notice; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	found := find(t, s, "huge")
	if !strings.HasPrefix(found.Notice, says+"huge(p0?: string, p1?: ") || !strings.HasSuffix(found.Notice, "string, ...).") || call.EstimateTokens(found.Text()) > 1024 {
		t.Errorf("got %d tokens: %s", call.EstimateTokens(found.Text()), found.Text())
	}
}

func TestDiscoveryKeepsWithin32KiB(t *testing.T) {
	var tools []v1alpha1.ToolSpec
	for i := range 70 {
		tools = append(tools, wide(fmt.Sprintf("%s%d", strings.Repeat("n", 60), i), "Rotate.", 12))
	}
	s := newSelector(t, compileFor(t, 2_000_000, tools...), selector.Options{})
	found := discover(t, s, selector.DiscoverRequest{Query: "rotate", Limit: selector.MaxLimit})
	if size := len(found.AppendJSON(nil)); size > 32<<10 || size < 24<<10 || len(found.Names) != selector.MaxLimit {
		t.Errorf("%d names in %d bytes", len(found.Names), size)
	}
	if got := len(find(t, s, "rotate").Matches); got != selector.DefaultLimit {
		t.Errorf("%d matches by default", got)
	}
}

func TestBadDiscoveriesNameTheCause(t *testing.T) {
	s := over(t, selectortest.Office()...)
	find(t, s, strings.Repeat("天", 512))
	for want, request := range map[string]selector.DiscoverRequest{
		"query is empty":       {Query: " \n"},
		"513 characters":       {Query: strings.Repeat("天", 513)},
		"limit is 65":          {Query: "a", Limit: 65},
		"limit is -1":          {Query: "a", Limit: -1},
		"group has 1000 bytes": {Query: "a", Group: strings.Repeat("g", 1000)},
	} {
		_, err := s.Discover(t.Context(), request)
		wantError(t, err, call.BadRequest, want)
	}
}

func TestUseSettlesOnlyNearTies(t *testing.T) {
	snap := compileFor(t, 8192, tool("a1", "Rotate keys."), tool("b1", "Rotate keys."), tool("c1", "Rotate logs."), tool("d1", "Paint."))
	memory := selector.NewMemory()
	for range 1000 {
		for _, name := range []string{"b1", "c1", "d1"} {
			memory.Used("", name)
		}
	}
	s := newSelector(t, snap, selector.Options{Memory: memory})
	wantNames(t, find(t, s, "rotate keys").Names, "b1 a1 c1")
	wantNames(t, discover(t, s, selector.DiscoverRequest{Query: "rotate keys", Limit: 1}).Names, "b1")

	snap.Catalogue.Settings.Discovery.NoUsageBoost = true
	wantNames(t, find(t, newSelector(t, snap, selector.Options{Memory: memory}), "rotate keys").Names, "a1 b1 c1")

	for i := range 2000 {
		memory.Used("", fmt.Sprint("another", i))
	}
	if got := find(t, s, "rotate keys").Names; !slices.IsSorted(got) {
		t.Errorf("old use is never forgotten: %v", got)
	}
}
