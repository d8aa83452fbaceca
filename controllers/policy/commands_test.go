package policy_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/store"
)

// beTheCommandLine makes the test binary act as toolcrib.
const beTheCommandLine = "TOOLCRIB_TEST_AS_CLI"

// kubeconfig returns a file whose context is the test's namespace.
func (f *fixture) kubeconfig(config *rest.Config) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "kubeconfig")
	f.Must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"test": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Impersonate: config.Impersonate.UserName,
		}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: f.Namespace}},
		CurrentContext: "test",
	}, path))
	return path
}

// toolcrib runs a command, checks its exit code, and returns all that it printed.
func (f *fixture) toolcrib(code int, arguments string) string {
	f.t.Helper()
	command := exec.CommandContext(f.t.Context(), os.Args[0], strings.Fields(arguments)...)
	command.Env = append(os.Environ(), beTheCommandLine+"=1", "KUBECONFIG="+f.kubeconfig(f.Config), "GORACE=atexit_sleep_ms=0")
	output, _ := command.CombinedOutput()
	if got := command.ProcessState.ExitCode(); got != code {
		f.t.Fatalf("toolcrib %s: exit code %d, want %d:\n%s", arguments, got, code, output)
	}
	return string(output)
}

func TestHistoryDiffAndRollback(t *testing.T) {
	f := published(t, "grep", "jq")
	f.stop()
	f.editTool("grep", func(tool *v1alpha1.Tool) {
		tool.Spec.Description, tool.Spec.Run.Command = "Search \x1b[31mfiles for a regular expression.", []string{"grep"}
	})
	f.delete(f.tool("jq"))
	f.Create(newTool("sed"))
	f.Edit(f.policy, func() { f.policy.Spec.BudgetPercent = 30 })
	f.start()
	f.waitRevision(2)

	contains(t, f.toolcrib(0, "history"), "2 added", "2 (served)", "1 added, 1 removed, 1 changed, 1 rule changed", store.ShortDigest(f.policy.Status.Digest))
	text := f.toolcrib(0, "diff")
	contains(t, text, "revision 1", "revision 2", "~ grep", "- jq", "+ sed", "budgetPercent\n      - 25\n      + 30", `- ["echo","grep"]`, `\u001b[31m`)
	f.Must(want("diff 1 2", f.toolcrib(0, "diff 1 2"), text))
	var report diff.Report
	f.Must(json.Unmarshal([]byte(f.toolcrib(1, "diff 1 --exit-code -o json")), &report))
	f.Must(want("the tokens", int32(report.To.Tokens), f.policy.Status.Views[0].Tokens))
	contains(t, f.toolcrib(0, "diff 2 2 --exit-code"), "no changes")
	contains(t, f.toolcrib(1, "diff 7"), "holds 1 to 2")

	contains(t, f.toolcrib(1, "rollback 7"), "not in the history")
	contains(t, f.toolcrib(0, "rollback 1"), "pinned to revision 1", "rollback --unpin --policy agents", "no longer selected: jq")
	f.waitGranted("agents:echo grep")
	f.waitRevision(1)
	contains(t, f.toolcrib(0, "history"), "1 (pinned)")
	f.toolcrib(0, "rollback --unpin")
	f.waitGranted("agents:echo sed", "agents:grep")
}

func TestDiffOfFilesAgainstTheCluster(t *testing.T) {
	f := published(t, "grep")
	write := func(objects ...any) string {
		list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
		f.Must(err)
		path := filepath.Join(t.TempDir(), "tools.json")
		f.Must(os.WriteFile(path, list, 0o600))
		return path
	}
	grep, jq, another := newTool("grep"), newTool("jq"), newPolicy("another")
	grep.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Tool"}
	jq.TypeMeta = grep.TypeMeta
	another.TypeMeta = metav1.TypeMeta{APIVersion: grep.APIVersion, Kind: "ToolTierPolicy"}

	contains(t, f.toolcrib(0, "diff --exit-code -f "+write(grep)), "no changes")
	contains(t, f.toolcrib(1, "diff --exit-code -f "+write(grep, jq)), "the files", "1 added\n", "+ jq")
	contains(t, f.toolcrib(0, "diff -f "+write(grep, jq, another)), "nothing", "2 added")
}

func TestExplainSaysWhyAPodDoesNotSeeATool(t *testing.T) {
	t.Parallel()
	f := prepare(t, "grep")
	outside, broken, rival, folded, wordy := newTool("outside"), newTool("broken"), newTool("rival"), newTool("folded"), newTool("wordy")
	outside.Labels = nil
	broken.Spec.InputSchemaJSON = invalidSchema
	rival.Spec.Name = "grep"
	folded.Spec.FoldInto = &v1alpha1.Fold{Tool: "grep"}
	wordy.Spec.Description = strings.Repeat("Say a great deal. ", 1000)
	agent, view := newAgent("agent", 8000)
	f.Create(outside, broken, rival, folded, wordy, agent, newPod("plain", nil, nil))
	f.Edit(f.policy, func() { f.policy.Spec.Tiers = []v1alpha1.Tier{{Name: "all", Others: "Full"}} })
	f.start()
	f.waitRevision(1)
	f.waitTouch(agent, v1alpha1.ViewConfigMapName("agents", view), "")

	if text := f.toolcrib(0, "explain grep --pod agent"); strings.Contains(text, "stale") || !strings.Contains(text, "window 8,000") {
		t.Errorf("for a tool that the pod sees:\n%s", text)
	}
	contains(t, f.toolcrib(1, "explain outside --pod agent"), "do not match the selector")
	contains(t, f.toolcrib(1, "explain broken --pod agent"), `does not grant "broken": spec.inputSchemaJSON`)
	contains(t, f.toolcrib(1, "explain rival --pod agent"), `does not grant "rival": the name "grep" belongs to Tool "grep"`)
	contains(t, f.toolcrib(0, "explain folded --pod agent"), "Folded")
	contains(t, f.toolcrib(0, "explain wordy --pod agent"), "budget")
	contains(t, f.toolcrib(1, "explain grep --pod plain"), "lacks the label")

	f.Edit(f.policy, func() { f.policy.Spec.PinnedRevision, f.policy.Spec.ServiceAccountNames = "1", []string{"trusted"} })
	f.Create(newTool("newer"))
	f.waitHistory(1, 2)
	contains(t, f.toolcrib(1, "explain newer --pod agent"), "not in revision 1", "pinned", "serviceAccountNames")

	// The operator stops between writing a view and touching the pod.
	f.Intercept(failing(func(r *http.Request) bool {
		return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/")
	}))
	f.pin("")
	f.waitRevision(2)
	f.stop()
	contains(t, f.toolcrib(0, "explain newer --pod agent"), "may be stale")
	f.Create(newTool("newest"))
	contains(t, f.toolcrib(1, "explain newest --pod agent"), "not published")
	late, _ := newAgent("late", 9000)
	f.Create(late)
	contains(t, f.toolcrib(1, "explain grep --pod late"), "does not exist", "operator")
}
