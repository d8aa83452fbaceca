package main

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/cli"
)

func checkOnce(t *testing.T, page string, err error, wanted ...string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range wanted {
		if count := strings.Count(page, want); count != 1 {
			t.Errorf("the page has %q %d times, want once", want, count)
		}
	}
}

func TestTheAPIPageHasEachFieldOnceWithItsBounds(t *testing.T) {
	page, err := apiPage()
	checkOnce(t, page, err,
		"\n- `priority` (`Critical|High|Medium|Low`, default Medium) decides",
		"\n- `selector` (`LabelSelector`, required)",
		"\n- `inputSchemaJSON` (`string≤262144`)",
		"\n- `budgetPercent` (`1..100`, default 25)",
		// A policy's rules have the name of an egress field that is one of Kubernetes' own types.
		"\n  - `when` (", "`[]NetworkPolicyEgressRule≤32`",
		"`tokenURL`", "works like `ToolRunner.spec.http.oauth`.", "`[]LocalObjectReference≤16`", "- `jobTimeout` (`duration`)")
}

func TestTheCommandsPageHasEachFlagOnce(t *testing.T) {
	checkOnce(t, commandsPage(cli.NewRootCommand()), nil,
		"## `rollback REVISION | --unpin`", "## `sessions end", "- `--unpin` remove", "- `--embeddings-url`", "- `-k, --top` (default `5`)")
}

func TestTheChartPageHasDefaultsAndComments(t *testing.T) {
	page, err := chartPage("../../charts/toolcrib/values.yaml")
	checkOnce(t, page, err, "\n- `image` One image holds", "\n  - `keep: true` Deleting a CRD", "\n- `watchNamespaces: []` The namespaces to serve")
}
