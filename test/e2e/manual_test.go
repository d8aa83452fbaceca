//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestFirstAgentPageWorksAsWritten(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	page, err := os.ReadFile("docs/first-agent.md")
	ns.must("", err)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	ns.must("", os.WriteFile(kubeconfig, []byte(ns.kubectl("config", "view", "--minify", "--flatten")), 0o600))

	script := `export KUBECONFIG=$1 PATH=$PWD/bin:$PATH; kubectl config set-context --current --namespace "$2"` + "\n"
	var replies []string
	// TestMain has done the first block, which installs.
	for _, block := range regexp.MustCompile("(?s)```(sh|json)\n(.*?)```").FindAllStringSubmatch(string(page), -1)[1:] {
		if block[1] == "sh" {
			script += block[2]
		} else {
			replies = append(replies, strings.TrimSpace(block[2]))
		}
	}
	out := ns.must(run("", "bash", "-ec", script, "bash", kubeconfig, ns.name))
	for _, want := range append(replies, "  greet.sh") {
		if !strings.Contains(out, want) {
			t.Errorf("the page's commands did not print %s, but:\n%s", want, out)
		}
	}
}
