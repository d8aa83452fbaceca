//go:build e2e

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/guide"
)

// reader follows a page of docs/guides for a test, which may check more between its steps.
type reader struct {
	ns   namespace
	page *guide.Reader
}

// open starts a guide with this namespace as kubectl's default. standIns are pairs of a text and its replacement.
func (ns namespace) open(page string, standIns ...string) reader {
	ns.Helper()
	kubeconfig := filepath.Join(ns.TempDir(), "kubeconfig")
	ns.must("", os.WriteFile(kubeconfig, []byte(ns.kubectl("config", "view", "--minify", "--flatten")), 0o600))
	ns.must(run("", "kubectl", "config", "set-context", "--current", "--namespace", ns.name, "--kubeconfig", kubeconfig))
	env := []string{"KUBECONFIG=" + kubeconfig, "PATH=" + ns.must(filepath.Abs("bin")) + ":" + os.Getenv("PATH")}
	opened, err := guide.Open(".", page, env, append(standIns, "toolcrib-system", operatorNamespace)...)
	ns.must("", err)
	ns.Cleanup(func() { ns.check("closing the guide", opened.Close()) })
	return reader{ns, opened}
}

func (r reader) through(text string) {
	r.ns.Helper()
	r.ns.must("", r.page.Through(text))
}

func (r reader) finish() {
	r.ns.Helper()
	r.ns.must("", r.page.Finish())
}

// newPlainNamespace has no Pod Security level, like the one in which a reader uses kubectl run.
func newPlainNamespace(t testing.TB) namespace {
	ns := newNamespace(t)
	ns.kubectl("label", "namespace", ns.name, "pod-security.kubernetes.io/enforce-")
	return ns
}

// followInstallGuide installs the chart for all the tests. Without LOAD_IMAGE, the image must be on the nodes already.
func followInstallGuide() error {
	root, err := os.Getwd()
	if err != nil {
		return err
	}
	build, load := "make -C "+strconv.Quote(root), os.Getenv("LOAD_IMAGE")
	if load == "" {
		build, load = "true", "true"
	}
	page, err := guide.Open(".", "docs/guides/install.md", nil, "make build", build+" build", "kind load image-archive", load, "toolcrib:dev", image,
		"toolcrib-system", operatorNamespace, "image.repository=toolcrib,image.tag=dev", strconv.Quote(chartValues(image)))
	if err != nil {
		return err
	}
	if err := errors.Join(page.Finish(), page.Close()); err != nil {
		return err
	}
	return checkWebhookAnswers()
}

func TestTheCodingAgentGuide(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	page := ns.open("docs/guides/coding-agent.md")
	page.through("toolcrib history")
	ns.tryExampleTools()
	page.finish()
}
