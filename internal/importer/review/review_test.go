package review_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/listing"
)

func listingOf(t testing.TB, tools ...string) *review.Listing {
	t.Helper()
	source := &listing.Listing{}
	for _, tool := range tools {
		source.Tools = append(source.Tools, listing.Tool{JSON: []byte(tool)})
	}
	l, err := review.Convert(source)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func runnerWith(spec v1alpha1.Import) *v1alpha1.ToolRunner {
	runner := &v1alpha1.ToolRunner{Spec: v1alpha1.ToolRunnerSpec{Import: &spec}}
	runner.Name, runner.UID = "files", "uid"
	return runner
}

const (
	read  = `{"name":"read","description":"Read.","inputSchema":{"type":"object","properties":{"a":{},"b":{}}}}`
	write = `{"name":"fs.write","description":"Write."}`
)

func TestADigestIgnoresOrderAndSurvivesStorage(t *testing.T) {
	l := listingOf(t, read, write)
	if reordered := listingOf(t, write, strings.Replace(read, `"a":{},"b":{}`, `"b":{},"a":{}`, 1)); reordered.Digest != l.Digest {
		t.Error("the order of tools or keys changed the digest")
	}
	if _, err := review.Decode(l.Encode(), l.Digest); err != nil {
		t.Error(err)
	}
	if _, err := review.Decode([]byte(strings.Replace(string(l.Encode()), "Read.", "Send.", 1)), l.Digest); err == nil {
		t.Error("an edited listing passed for the one that was accepted")
	}
}

func TestWhatIsHeld(t *testing.T) {
	accepted := listingOf(t, read, write)
	with := func(field string) string { return `{` + field + `,` + read[1:] }
	for name, c := range map[string]struct {
		spec  v1alpha1.Import
		tools []string
		held  string
	}{
		"a hint":                  {tools: []string{with(`"annotations":{"destructiveHint":false}`), write}, held: `changed ["read"]`},
		"a title":                 {tools: []string{with(`"title":"T"`), write}, held: `changed ["read"]`},
		"an output schema":        {tools: []string{with(`"outputSchema":{"type":"object"}`), write}, held: `changed ["read"]`},
		"a parameter":             {tools: []string{strings.Replace(read, `"b"`, `"c"`, 1), write}, held: `changed ["read"]`},
		"a tool that breaks":      {tools: []string{strings.Replace(read, `"b":{}`, `"b":{"$ref":"https://example.com/b"}`, 1), write}, held: `changed ["read"]`},
		"a new tool":              {tools: []string{read, write, `{"name":"new"}`}, held: `added ["new"]`},
		"a second of one name":    {tools: []string{read, with(`"title":"T"`), write}},
		"a dropped tool":          {tools: []string{read}},
		"what models do not read": {tools: []string{with(`"icons":[]`), write}},
		"an excluded tool":        {spec: v1alpha1.Import{Exclude: []string{"r*"}}, tools: []string{with(`"title":"T"`), write}},
		"an overridden hint": {
			spec:  v1alpha1.Import{Overrides: []v1alpha1.ImportOverride{{Match: "*", ReadOnly: new(false)}}},
			tools: []string{with(`"annotations":{"readOnlyHint":true}`), write},
		},
	} {
		if got := review.Compare(&c.spec, accepted, listingOf(t, c.tools...)); got.String() != c.held || (got.Held() > 0) != (c.held != "") {
			t.Errorf("%s: got %+v, want %q", name, got, c.held)
		}
	}
}

func TestToolsTakeTheImportsNamesGroupsAndOverrides(t *testing.T) {
	l := listingOf(t, read, write, `{"name":"remote","inputSchema":{"$ref":"https://example.com/a"}}`)
	plan := review.Make(runnerWith(v1alpha1.Import{Prefix: "my", Labels: map[string]string{"set": "a"}, Overrides: []v1alpha1.ImportOverride{
		{Match: "*", Priority: "Low", JQ: ".a"}, {Match: "read", Priority: "High", Labels: map[string]string{"set": "b"}},
	}}), l, l, nil)
	var got []string
	for _, tool := range plan.Tools {
		s := tool.Spec
		got = append(got, fmt.Sprintln(tool.Name, s.Name, s.Group, s.Priority, tool.Labels["set"], s.Run.Runner, s.Run.MCP.Tool, s.Run.JQ))
	}
	if want := []string{"files.my-fs-write my_fs_write fs Low a files fs.write .a\n", "files.my-read my_read my High b files read .a\n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(plan.Skipped) != 1 || !strings.HasPrefix(plan.Skipped[0], "remote: input schema") {
		t.Errorf("skipped %q", plan.Skipped)
	}
}

func TestJSONThatIsNotOpenAPIIsNoListing(t *testing.T) {
	for _, reply := range []string{`[]`, `{"name":"tracker","status":"maintenance"}`, `{"result":[]}`, `{"error":"log in"}`} {
		if l, err := review.Convert(&listing.Listing{OpenAPI: []byte(reply)}); err == nil || !strings.Contains(err.Error(), "not an OpenAPI document") {
			t.Errorf("%s: got %+v and %v", reply, l, err)
		}
	}
}

func TestAnOverrideDecidesWhetherAGETIsReadOnly(t *testing.T) {
	l, err := review.Convert(&listing.Listing{OpenAPI: []byte(`{"openapi":"3.0.0","paths":{"/reboot":{"get":{}},"/proxy":{"get":{"x-kubernetes-action":"connect"}}}}`)})
	if err != nil {
		t.Fatal(err)
	}
	for _, readOnly := range []bool{false, true} {
		for _, tool := range review.Make(runnerWith(v1alpha1.Import{Overrides: []v1alpha1.ImportOverride{{Match: "*", ReadOnly: &readOnly}}}), l, l, nil).Tools {
			if member, err := compile.New().Define(&tool); err != nil || member.Definition.ReadOnly != readOnly {
				t.Errorf("%s ignores readOnly: %t, or is invalid: %v", tool.Name, readOnly, err)
			}
		}
	}
}

func TestOnlyAPersonsEditOrCopyEndsOwnership(t *testing.T) {
	runner, l := runnerWith(v1alpha1.Import{}), listingOf(t, read)
	made := review.Make(runner, l, l, nil).Writes(runner, nil).Create[0]
	made.Generation = 1
	for name, c := range map[string]struct {
		change   func(*v1alpha1.Tool)
		imported bool
	}{
		"an admission rule's default": {func(tool *v1alpha1.Tool) { tool.Spec.Summary = "S" }, true},
		"a restored backup":           {func(tool *v1alpha1.Tool) { tool.Generation, tool.OwnerReferences = 7, nil }, true},
		"an edit":                     {func(tool *v1alpha1.Tool) { tool.Generation, tool.Spec.Summary = 2, "S" }, false},
		"a copy":                      {func(tool *v1alpha1.Tool) { tool.Name = "mine" }, false},
	} {
		tool := made.DeepCopy()
		c.change(tool)
		if deletes := (review.Plan{}).Writes(runner, []v1alpha1.Tool{*tool}).Delete; (len(deletes) == 1) != c.imported {
			t.Errorf("%s: an empty plan deletes %d Tools", name, len(deletes))
		}
	}
}

func TestNoListingComesIntoForceThatNobodyAccepted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digests := rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f", "g", "h"})
		var record review.Record
		var spec v1alpha1.Import
		trusted := map[string]bool{"": true}
		for step := range rapid.IntRange(1, 40).Draw(t, "steps") {
			latest := digests.Draw(t, "latest")
			if rapid.Bool().Draw(t, "edit") {
				spec.Accept = rapid.OneOf(digests, rapid.Just("")).Draw(t, "accept")
				spec.Updates = rapid.SampledFrom([]string{"", "", "", v1alpha1.UpdatesAutomatic}).Draw(t, "updates")
			}
			taken := step == 0 && spec.Accept == "" || spec.Accept == latest || spec.Updates == v1alpha1.UpdatesAutomatic
			trusted[latest] = trusted[latest] || taken
			record = record.Next(&spec, latest)
			if accepted := record.Accepted(); !trusted[accepted] || taken && accepted != latest || len(record.Acceptances) > 5 {
				t.Fatalf("with %+v, the record is %+v", spec, record)
			}
			if again := record.Next(&spec, latest); !slices.Equal(again.Acceptances, record.Acceptances) {
				t.Fatalf("an idle pass made %+v of %+v", again, record)
			}
		}
	})
}
