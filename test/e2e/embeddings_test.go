//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/eval"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// It upgrades the operator, so it does not run beside other tests.
func TestTheChartsEmbeddingsServerGivesTheDocumentedRecall(t *testing.T) {
	if os.Getenv("TEST_EMBEDDINGS") == "" {
		t.Skip("run it with `make e2e-embeddings`")
	}
	t.Cleanup(func() {
		logs, _ := run("", "kubectl", "-n", operatorNamespace, "logs", "deployment/toolcrib-embeddings", "--tail=20")
		if err := helm("upgrade", image); err != nil || t.Failed() {
			t.Errorf("%v\n%s", err, logs)
		}
	})
	if _, err := run("", "helm", "upgrade", "toolcrib", "charts/toolcrib", "--namespace", operatorNamespace, "--wait", "--timeout", patience.String(),
		"--set", imageValues(image), "--set", "embeddings.server.enabled=true", "--set", os.Getenv("EMBEDDINGS_VALUES")); err != nil {
		t.Fatal(err)
	}
	// These are from docs/reference/discovery.md. Keywords alone give 84.8 and 65.9.
	for set, documented := range map[string]float64{"mcpproxy-golden": 94.0, "toole": 79.5} {
		t.Run(set, func(t *testing.T) {
			queries, err := eval.ParseQueries(testkit.Data(t, set, "queries.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			ns := newNamespace(t)
			ns.apply(ns.must(run("", "bin/toolcrib", "import", filepath.Join(os.Getenv("DATA"), set, "tools.json"))),
				resource("ToolTierPolicy", "coding", "selector: {}, discovery: {embeddings: {}}"))
			ns.awaitTools(ns.countTools())
			ns.kubectl("wait", "--for=condition=Embedded", "--timeout="+patience.String(), "ttp/coding")
			ns.apply(idlePod("agent", optIn))
			ns.awaitReady("pod/agent")
			recall := ns.pod("agent").recallAt5(queries)
			t.Logf("recall@5 is %.1f over %d queries", recall, len(queries))
			if recall < documented-1 {
				t.Errorf("the documented recall is %.1f", documented)
			}
		})
	}
}

// recallAt5 is the mean percentage of the relevant tools that the pod's gateway finds.
func (p pod) recallAt5(queries []eval.Query) (recall float64) {
	ns := p.ns
	sourceNames := map[string]string{}
	for _, tool := range decode[v1alpha1.ToolList](ns, ns.kubectl("get", "tools", "-o", "json")).Items {
		sourceNames[tool.ToolName()] = importer.SourceName(&tool)
	}
	var requests strings.Builder
	for _, query := range queries {
		text, _ := json.Marshal(fmt.Sprintf("%.512s", query.Text))
		fmt.Fprintf(&requests, "{\"query\": %s, \"limit\": 5}\n", text)
	}
	replies := strings.Split(ns.must(run(requests.String(), "kubectl", "-n", ns.name, "exec", "-i", p.name, "-c", "agent", "--", "sh", "-ec",
		`while read -r body; do wget -qO- --post-data "$body" $TOOLCRIB_URL/v1/discover; done`)), "\n")
	ns.must("", equal(len(replies), len(queries)))
	for i, query := range queries {
		found := decode[struct {
			Names          []string
			DegradedReason string
		}](ns, replies[i])
		ns.must("", equal(found.DegradedReason, ""))
		for _, name := range found.Names {
			if query.Grades[sourceNames[name]] > 0 {
				recall += 100 / float64(len(query.Grades)*len(queries))
			}
		}
	}
	return recall
}
