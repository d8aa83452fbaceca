package compile_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// goldenDigest must never change: upgrading the operator would give every policy a new revision.
const goldenDigest = "sha256:5e481c0758d156ae4024c8ac9afb25475ee49527e38b6e8a9245ffbc8a9652ac"

func golden(t testing.TB) *manifest.Resources {
	t.Helper()
	documents, faults, err := manifest.Read([]string{"testdata/golden.yaml"}, nil)
	if err != nil || len(faults) > 0 {
		t.Fatal(faults, err)
	}
	resources, err := manifest.Load(documents, "")
	if err != nil {
		t.Fatal(err)
	}
	return resources
}

func TestTheDigestIsStable(t *testing.T) {
	r := golden(t)
	revision := revise(t, compile.New(), &r.Policies[0], r.Tools...)
	if revision.Digest != goldenDigest || catalog.Digest(revision.Encode()) != goldenDigest {
		t.Errorf("the digest is %s, of:\n%s", revision.Digest, revision.Encode())
	}
	if stock := catalog.Read.Tool().Description; bytes.Contains(revision.Encode(), []byte(stock[:20])) {
		t.Error("a built-in's stock text is in the revision")
	}
}

func TestWhatBelongsToARevision(t *testing.T) {
	const tiers = "tiers: [{name: a, full: [one, two]}, {name: b, minContextWindow: 9000}]"
	digest := func(policySpec, toolSpec string) string {
		return revise(t, compile.New(), policy(t, policySpec), tool(t, "one", toolSpec)).Digest
	}
	const run = "run: {runner: r, script: ls, keepOutput: 1Ki, timeout: 90s}"
	base := digest(tiers, run)
	for _, same := range [][2]string{
		{tiers + ", budgetPercent: 25, revisionHistoryLimit: 3, defaultContextWindow: 4096, pinnedRevision: '1'", run},
		{tiers + ", models: [{name: m}], gateway: {enabled: false}, discovery: {onError: Fail}, serviceAccountNames: [a]", run},
		{"tiers: [{name: b, minContextWindow: 9000, others: Stub}, {name: a, full: [two, one], compact: []}]", run},
		{tiers, run + ", name: one, priority: Medium, keywords: [], annotations: {}, arguments: {validation: Strict, fixed: {}}"},
		{tiers, "run: {runner: r, script: ls, keepOutput: 1024, timeout: 1m30s, successExitCodes: [0]}"},
	} {
		if digest(same[0], same[1]) != base {
			t.Errorf("%q changes the digest", same)
		}
	}
	for _, other := range [][2]string{
		{"", run}, {tiers + ", budgetPercent: 26", run}, {tiers + ", reservedTokens: 1", run}, {tiers + ", maxTools: 9", run},
		{tiers, strings.Replace(run, "ls", "pwd", 1)}, {tiers, run + ", keywords: [k]"}, {tiers, run + ", arguments: {validation: Lenient}"},
	} {
		if digest(other[0], other[1]) == base {
			t.Errorf("%q leaves the digest as it was", other)
		}
	}
}

func TestAStoredRevisionPublishesTheSameBytes(t *testing.T) {
	r := golden(t)
	p := &r.Policies[0]
	revision := revise(t, compile.New(), p, r.Tools...)
	stored, err := compile.DecodeRevision(revision.Encode(), nil)
	if err != nil || stored.Digest != revision.Digest || !bytes.Equal(stored.Encode(), revision.Encode()) {
		t.Fatalf("decoded %+v, %v", stored, err)
	}
	fresh, again := publishRevision(t, compile.New(), p, revision, everyFormat(200_000)...), publishRevision(t, compile.New(), p, stored, everyFormat(200_000)...)
	for i, view := range fresh.Views {
		if diff := cmp.Diff(view.Files, again.Views[i].Files); diff != "" {
			t.Errorf("%s differs:\n%s", view.Name, diff)
		}
	}
}

func FuzzDecodeRevision(f *testing.F) {
	r := golden(f)
	f.Add(revise(f, compile.New(), &r.Policies[0], r.Tools...).Encode())
	f.Add([]byte(`{"formatVersion":1,"newer":true}` + "\n" + `{"resource":"a","definition":{"name":"a","newer":1}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if revision, err := compile.DecodeRevision(data, nil); err == nil && !bytes.Equal(revision.Encode(), data) {
			t.Errorf("%q came back as %q", data, revision.Encode())
		}
	})
}

func TestAnotherFormatVersionIsRefused(t *testing.T) {
	if _, err := compile.DecodeRevision([]byte(`{"formatVersion":2}`), nil); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
}

func TestSelection(t *testing.T) {
	labelled := func(name, spec string) v1alpha1.Tool {
		made := tool(t, name, spec)
		made.Labels = map[string]string{"team": "a"}
		return made
	}
	foreign, dying := labelled("foreign", ""), labelled("dying", "")
	foreign.Namespace, dying.DeletionTimestamp = "other", &metav1.Time{}
	tools := []v1alpha1.Tool{
		labelled("write", ""), labelled("read", "run: {runner: r, builtin: Read}"), labelled("grep", "readOnly: true"), tool(t, "stranger", "readOnly: true"), foreign, dying,
	}
	c, open := compile.New(), policy(t, "selector: {matchLabels: {team: a}}")
	pinned := revise(t, c, open, tools...)
	wantNames(t, memberNames(pinned), "grep", "read", "write")
	closed := policy(t, "selector: {matchLabels: {team: a}}, readOnly: true")
	wantNames(t, memberNames(revise(t, c, closed, tools...)), "grep", "read")

	if pinned.Restrict(open, tools) != pinned {
		t.Error("a revision that loses nothing was copied")
	}
	wantNames(t, memberNames(pinned.Restrict(open, tools[1:])), "grep", "read")
	wantNames(t, memberNames(pinned.Restrict(policy(t, "selector: {matchLabels: {team: b}}"), tools)))
	// The pinned definition still writes, whatever its Tool says now.
	tools[0].Spec.ReadOnly, tools[2].Spec.ReadOnly = true, false
	restricted := pinned.Restrict(closed, tools)
	wantNames(t, memberNames(restricted), "read")
	if restricted.Digest != pinned.Digest || len(pinned.Tools) != 3 {
		t.Error("restricting changed the revision")
	}
}

func TestTheOlderToolKeepsAName(t *testing.T) {
	older, newer := tool(t, "z-older", "name: grep"), tool(t, "a-newer", "name: grep")
	older.CreationTimestamp, newer.CreationTimestamp = metav1.NewTime(time.Unix(1, 0)), metav1.NewTime(time.Unix(2, 0))
	revision, problems, err := compile.New().Revise(policy(t, ""), []v1alpha1.Tool{newer, older}, nil)
	if err != nil || len(revision.Tools) != 1 || revision.Tools[0].Resource != "z-older" {
		t.Fatalf("got %+v, %v", revision, err)
	}
	if len(problems) != 1 || problems[0].Resource != "a-newer" || problems[0].Reason != compile.ReasonNameConflict {
		t.Errorf("got %+v", problems)
	}
}

func TestAnInvalidEditKeepsTheLastGoodDefinition(t *testing.T) {
	c, p := compile.New(), policy(t, "")
	good := revise(t, c, p, tool(t, "grep", ""), tool(t, "ls", ""))
	const broken = "readOnly: true, inputSchema: {type: array}"
	edited := []v1alpha1.Tool{tool(t, "grep", broken), tool(t, "ls", ""), tool(t, "new", broken)}
	revision, problems, err := c.Revise(p, edited, good)
	if err != nil || revision.Digest != good.Digest || len(problems) != 2 || problems[0].Reason != compile.ReasonInvalid {
		t.Fatalf("got %v, %+v, %v", memberNames(revision), problems, err)
	}
	// The last good definition could write, so a read-only policy must not fall back on it.
	if revision, _, _ = c.Revise(policy(t, "readOnly: true"), edited, good); len(revision.Tools) != 0 {
		t.Errorf("a read-only policy grants %v", memberNames(revision))
	}
}

func TestAnInvalidToolNamesItsField(t *testing.T) {
	for spec, field := range map[string]string{
		"name: call_tool":                                  "name",
		"name: files.read":                                 "name",
		"name: " + strings.Repeat("a", 65):                 "name",
		"description: ' '":                                 "description",
		"priority: Urgent":                                 "priority",
		"inputSchemaJSON: '{'":                             "inputSchemaJSON",
		"inputSchemaJSON: '{}'":                            "inputSchemaJSON",
		"outputSchema: {}":                                 "outputSchema",
		"arguments: {fixed: [a]}":                          "arguments.fixed",
		"arguments: {validation: Lax}":                     "arguments.validation",
		"arguments: {fixed: {id: 1234567890123456789}}":    "arguments.fixed",
		"run: {runner: r}":                                 "run",
		"run: {script: ls}":                                "run.runner",
		"inputSchema: {type: object, properties: {y: {}}}": "inputSchema",
		"inputSchema: {type: object, $ref: 'file:///tmp/schema.json'}":                             "inputSchema",
		"inputSchema: {type: object, properties: {a: {type: string}}}, arguments: {fixed: {a: 1}}": "arguments.fixed",
		"inputSchema: {type: object, additionalProperties: false}, arguments: {fixed: {a: 1}}":     "arguments.fixed",
		"run: {runner: r, builtin: Grep}":                                                          "run.builtin",
		"run: {runner: r, builtin: Write}, readOnly: true":                                         "readOnly",
		"run: {runner: r, builtin: Read}, inputSchema: {type: object}":                             "inputSchema",
		"run: {runner: r, mcp: {tool: a}, stdin: a}":                                               "run.stdin",
		"run: {runner: r, script: ls, cache: {ttl: 1s}}":                                           "run.cache.ttl",
		"run: {runner: r, script: ls, cache: {prefixes: [{prefix: ls, ttl: 1s}]}}":                 "run.cache.prefixes",
		"run: {runner: r, script: ls, keepOutput: 0}":                                              "run.keepOutput",
		"run: {runner: r, script: ls, jq: '.['}":                                                   "run.jq",
		"run: {runner: r, script: ls, jq: unknown}":                                                "run.jq",
		"run: {runner: r, builtin: Read, jq: .a}":                                                  "run.jq",
		"run: {runner: r, script: ls, timeout: -1s}":                                               "run.timeout",
		"run: {runner: r, command: [ls, $(args.absent)]}":                                          "run",
	} {
		made := tool(t, "bad", spec)
		_, err := compile.New().Define(&made)
		if fault, ok := errors.AsType[*catalog.FieldError](err); !ok || fault.Field != field {
			t.Errorf("%s: got %v, want a fault in %s", spec, err, field)
		}
	}
}

func TestAnInvalidPolicyIsAnError(t *testing.T) {
	for _, spec := range []string{
		"selector: {matchExpressions: [{key: a, operator: Near}]}", "budgetPercent: 101", "reservedTokens: -1", "maxTools: -1",
		"tiers: [{name: a}, {name: b}]", "tiers: [{name: a, others: Folded}]", "tiers: [{name: a, full: [x], compact: [x]}]",
	} {
		if _, _, err := compile.New().Revise(policy(t, spec), nil, nil); err == nil {
			t.Errorf("%s was accepted", spec)
		}
	}
}
