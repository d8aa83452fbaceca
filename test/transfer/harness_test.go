// Package transfer tests downloads and uploads through a real gateway and real
// runners, both in one process and over TLS as in a cluster.
package transfer

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/gateway/local"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/runner/runnertest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/testkit/stack"
)

func TestMain(m *testing.M) {
	results.RunIfRequested()
	m.Run()
}

// setup is what a test chooses. With no tools, it has read and write on the runner main.
type setup struct {
	inCluster, readOnly bool
	tools               []v1alpha1.Tool
	config              snapshot.RunnerConfig
}

func builtin(name, kind, runner string) (tool v1alpha1.Tool) {
	tool.Name, tool.Spec.Run = name, &v1alpha1.Run{Runner: runner, Builtin: kind}
	return tool
}

type fixture struct {
	testing.TB
	url, workspace, log string
	// cluster is nil for runners in the gateway's own process.
	cluster *stack.Cluster
	grant   func(snapshot.Grants)
	grants  snapshot.Grants
}

func inBothPlaces(t *testing.T, s setup, test func(f *fixture)) {
	t.Run("local", func(t *testing.T) { test(start(t, s)) })
	s.inCluster = true
	t.Run("cluster", func(t *testing.T) { test(start(t, s)) })
}

func start(tb testing.TB, s setup) *fixture {
	f := &fixture{TB: tb, log: filepath.Join(tb.TempDir(), "log")}
	if s.tools == nil {
		s.tools = []v1alpha1.Tool{builtin("read", "Read", "main"), builtin("write", "Write", "main")}
	}
	var policy v1alpha1.ToolTierPolicy
	policy.Namespace, policy.Name, policy.Spec.ReadOnly = identitytest.Namespace, "coding", s.readOnly
	log, err := os.Create(f.log)
	f.check(err)
	tb.Cleanup(func() { _ = log.Close() })

	const model = "gpt-4o"
	var published stack.Published
	options := gateway.Options{CallLog: log}
	if s.inCluster {
		pod := stack.PodSpec{Config: s.config, Options: runnertest.Options(tb)}
		f.cluster = stack.StartCluster(tb, &policy, s.tools, model, pod)
		f.workspace, f.grant = pod.Options.Workspace.Work, func(grants snapshot.Grants) { f.cluster.Pod.SetGrants(&grants) }
		published, options.Dial = f.cluster.Published, f.cluster.Dial
	} else {
		f.workspace = tb.TempDir()
		runners, err := local.New(f.workspace, slog.New(slog.DiscardHandler))
		f.check(err)
		tb.Cleanup(runners.Close)
		f.grant = func(grants snapshot.Grants) {
			runners.Update("coding", map[string]local.Spec{stack.Runner: {Config: s.config, Grants: &grants, MaxSessions: 8}})
		}
		published, options.Dial = stack.Publish(tb, &policy, s.tools, model, snapshot.Operator{}), runners.Dial
		f.grant(published.Grants)
	}
	f.grants = published.Grants
	view, err := snapshot.Decode(published.View.Read)
	f.check(err)
	g := gateway.New(options)
	f.check(g.Load(view))
	front := httptest.NewServer(g)
	tb.Cleanup(front.Close)
	f.url = front.URL
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	f.check(testkit.Await(f.Context(), 5*time.Millisecond, func() error {
		if !holds() {
			return errors.New(what)
		}
		return nil
	}))
}

func (f *fixture) path(name string) string { return filepath.Join(f.workspace, name) }

// want makes a request of the gateway, and expects a status and a part of the reply.
func (f *fixture) want(method, route, body string, status int, part string) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.Context(), method, f.url+route, strings.NewReader(body))
	f.check(err)
	if method == http.MethodPut {
		request.Header.Set("Content-Type", "text/plain")
	}
	response, err := http.DefaultClient.Do(request)
	f.check(err)
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(got), part) {
		f.Errorf("%s %.80s: got %d %.300q (%v), want %d with %.80q", method, route, response.StatusCode, got, err, status, part)
	}
}

func (f *fixture) put(name, content string) {
	f.Helper()
	f.want(http.MethodPut, gateway.FilesPath+name, content, http.StatusNoContent, "")
}

func (f *fixture) wantFile(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(f.path(name)); string(got) != want || err != nil {
		f.Errorf("%s holds %.80q (%v), want %.80q", name, got, err, want)
	}
}

// beginUpload sends the start of a longer file, and returns once the runner is writing it.
func (f *fixture) beginUpload(name, framing, start string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(f.url, "http://"))
	f.check(err)
	f.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "PUT "+gateway.FilesPath+name+" HTTP/1.1\r\nHost: localhost\r\n"+cmp.Or(framing, "Content-Length: 10")+"\r\n\r\n"+start)
	f.check(err)
	f.eventually("the upload to begin", f.hasPartialFile)
	return conn
}

func (f *fixture) hasPartialFile() bool {
	partial, _ := filepath.Glob(f.path(".toolcrib-upload-*"))
	return len(partial) > 0
}
