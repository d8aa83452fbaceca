package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCpGoesThroughAnAgentPod(t *testing.T) {
	kubeconfig := forwardingCluster(t, "a")
	t.Chdir(t.TempDir())
	if err := os.WriteFile("kept", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ args, want, file, content string }{
		{":dir/a?b . --runner r", "<nil>", "a?b", "a:7420/v1/files/dir/a%3Fb?runner=r "},
		{":x -", "a:7420/v1/files/x", "kept", "old"},
		{":cut kept", "the download of cut was cut off", "kept", "old"},
		{":refused kept", "refused GET in toolcrib-call: ", "kept", "old"},
		{"kept :refused/ --session chat", "refused/kept PUT in chat: old", "kept", "old"},
		{"- :refused", "PUT in toolcrib-call: piped", "kept", "old"},
		{"kept :x", "<nil>", "kept", "old"},
		{". :x", "is a folder", "kept", "old"},
		{"kept other", "with a colon", "kept", "old"},
	} {
		cmd := newCpCommand()
		var out bytes.Buffer
		cmd.SilenceUsage = true
		cmd.SetIn(strings.NewReader("piped"))
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		cmd.SetArgs(append(strings.Fields(c.args), "--kubeconfig", kubeconfig))
		if err := cmd.ExecuteContext(t.Context()); !strings.Contains(fmt.Sprint(&out, err), c.want) {
			t.Errorf("cp %s: got %q, %v", c.args, &out, err)
		}
		partial, _ := filepath.Glob(".toolcrib-*")
		if got, _ := os.ReadFile(c.file); !strings.Contains(string(got), c.content) || len(partial) > 0 {
			t.Errorf("cp %s: %s holds %q, beside %v", c.args, c.file, got, partial)
		}
	}
}
