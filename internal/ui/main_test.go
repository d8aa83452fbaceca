package ui_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/cli"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/ui/uitest"
)

const beTheCommandLine = "BE_TOOLCRIB"

func TestMain(m *testing.M) {
	if os.Getenv(beTheCommandLine) != "" {
		os.Exit(cli.Main())
	}
	testenv.Main(m)
}

const markup = `</script></title><!--<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

// server is a running `toolcrib ui`.
type server struct {
	uitest.Command
	t testing.TB
}

func command(args ...string) *exec.Cmd {
	c := exec.Command(os.Args[0], append([]string{"ui"}, args...)...)
	c.Env = append(os.Environ(), beTheCommandLine+"=1", "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=", "GORACE=atexit_sleep_ms=0")
	return c
}

func start(t testing.TB, args ...string) server {
	t.Helper()
	return server{uitest.Start(t, command(append(args, "--no-open")...)), t}
}

type reply struct {
	status int
	header http.Header
	text   string
}

// ask sends what the page would. Headers, in pairs, take the place of its own.
func (s server) ask(method, path, body string, headers ...string) reply {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.Host+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.Secret)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

// shows waits until a place on the page has each fragment, and none of those that start with "!".
func (s server) shows(place string, fragments ...string) (r reply) {
	s.t.Helper()
	must(s.t, testkit.Await(s.t.Context(), 25*time.Millisecond, func() error {
		r = s.ask("GET", "/view?"+place, "")
		return r.is(http.StatusOK, fragments...)
	}))
	return r
}

func (r reply) is(status int, fragments ...string) error {
	if r.status != status {
		return fmt.Errorf("got status %d, want %d: %s", r.status, status, r.text)
	}
	for _, fragment := range fragments {
		if text, absent := strings.CutPrefix(fragment, "!"); strings.Contains(r.text, text) == absent {
			return fmt.Errorf("want %q in %s", fragment, r.text)
		}
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// codingExample returns a copy of examples/coding.
func codingExample(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(testenv.Path("examples/coding"))))
	return dir
}

// countTools counts those in a folder's files.
func countTools(t testing.TB, dir string) int {
	t.Helper()
	documents, _, err := manifest.Read([]string{dir}, nil)
	must(t, err)
	return len(slices.DeleteFunc(documents, func(d *manifest.Document) bool { return d.Kind != manifest.ToolKind }))
}

func write(t testing.TB, dir, name, content string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700))
}

func tool(name, description string) string {
	return fmt.Sprintf("---\napiVersion: toolcrib.dev/v1alpha1\nkind: Tool\nmetadata: {name: %s, labels: {toolset: coding}}\nspec:\n  description: %+q\n"+
		"  inputSchema: {type: object, properties: {id: {type: string, description: The record to work on.}}}\n", name, description)
}
