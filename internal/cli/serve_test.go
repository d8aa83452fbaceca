package cli_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// localServer is toolcrib serve, on a folder with one file.
type localServer struct {
	t                    testing.TB
	file, workspace, url string
	cmd                  *exec.Cmd
	log                  *bufio.Scanner
}

func serveFiles(t testing.TB, content string, env ...string) *localServer {
	dir := t.TempDir()
	s := &localServer{t: t, file: filepath.Join(dir, "tools.yaml"), workspace: t.TempDir()}
	s.write(content)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s.cmd = exec.CommandContext(ctx, "toolcrib", "serve", "-f", dir, "--workspace", s.workspace, "--listen", "127.0.0.1:0")
	s.cmd.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), env...)
	s.cmd.Cancel, s.cmd.WaitDelay = func() error { return s.cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	stderr, err := s.cmd.StderrPipe()
	if err != nil || s.cmd.Start() != nil {
		t.Fatal("cannot start toolcrib", err)
	}
	t.Cleanup(func() { cancel(); _ = s.cmd.Wait() })
	s.log = bufio.NewScanner(stderr)
	var listening struct{ Address string }
	if err := json.Unmarshal([]byte(s.await(`"listening"`)), &listening); err != nil {
		t.Fatal(err)
	}
	s.url = "http://" + listening.Address
	return s
}

func (s *localServer) write(content string) {
	if err := os.WriteFile(s.file, []byte(content), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

// await returns the next line of the log that holds text.
func (s *localServer) await(text string) string {
	s.t.Helper()
	for s.log.Scan() {
		if strings.Contains(s.log.Text(), text) {
			return s.log.Text()
		}
	}
	s.t.Fatalf("the log ended with no %s", text)
	return ""
}

func (s *localServer) wantCall(tool, want string) {
	s.t.Helper()
	response, err := http.Post(s.url+"/v1/call", "application/json", strings.NewReader(`{"name":"`+tool+`"}`))
	if err != nil {
		s.t.Error(err)
		return
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), want) {
		s.t.Errorf("%s: got %s, want %s", tool, body, want)
	}
}

func scriptTool(name, script string) string {
	return fmt.Sprintf("---\napiVersion: toolcrib.dev/v1alpha1\nkind: Tool\nmetadata: {name: %s}\n"+
		"spec: {description: A script., run: {runner: main, script: %q}}\n", name, script)
}

func runnerWith(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: toolcrib.dev/v1alpha1\nkind: ToolRunner\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

func TestServeFollowsEditsAndKeepsTheLastGood(t *testing.T) {
	s := serveFiles(t, scriptTool("say", "echo one"))
	s.wantCall("say", "one")
	s.write(scriptTool("say", "echo two") + scriptTool("new", "echo new"))
	s.await(`"revision":2`)
	s.wantCall("new", `"new\n"`)
	for _, faulty := range []string{"kind: [", "", strings.Replace(scriptTool("say", "echo three"), "run:", "inputSchema: {type: nonsense}, run:", 1)} {
		s.write(faulty)
		s.await("keeping the last good")
		s.wantCall("say", "two")
	}
	s.write(scriptTool("say", "echo four"))
	s.await(`"revision":3`)
	s.wantCall("say", "four")
	s.wantCall("new", "unknownTool")
}

func TestServeReadsTheRestOfAResultOverHTTPAndMCP(t *testing.T) {
	s := serveFiles(t, scriptTool("count", "seq 100000"))
	post := func(path, body string) string {
		response, err := http.Post(s.url+path, "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		reply, _ := io.ReadAll(response.Body)
		return string(reply)
	}
	var cut struct{ Result string }
	if err := json.Unmarshal([]byte(post("/v1/call?session=a", `{"name":"count"}`)), &cut); err != nil {
		t.Fatal(err)
	}
	read := `{"name":"read_result","arguments":{"id":"` + cut.Result + `","offset":54321}}`
	for _, c := range [][3]string{
		{"/v1/call?session=a", read, `"54321\n54322\n`},
		{"/mcp?session=a", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + read + `}`, `"54321\n54322\n`},
		{"/mcp?session=a", `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"count"}}`, `"toolcrib.dev/result":"main:`},
		{"/v1/call?session=b", read, "has no result with that id"},
	} {
		if got := post(c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s: got %.300s", c[0], got)
		}
	}
}

func TestServeFinishesACallOnARunnerThatIsReplaced(t *testing.T) {
	tools := scriptTool("slow", "touch started; until [ -e release ]; do sleep 0.01; done; echo $COLOUR") +
		scriptTool("sync", "until [ -e started ]; do sleep 0.01; done") + scriptTool("release", "touch release; echo $COLOUR")
	painted := func(colour string) string {
		return tools + runnerWith("main", "image: busybox, env: [{name: COLOUR, value: "+colour+"}]")
	}
	s := serveFiles(t, painted("red"))
	done := make(chan struct{})
	go func() { defer close(done); s.wantCall("slow", `"red\n"`) }()
	s.wantCall("sync", `"ok"`)
	s.write(painted("green"))
	s.await("serving tools")
	s.wantCall("release", `"green\n"`)
	<-done
}

func TestServeCancelsCallsOnASecondInterrupt(t *testing.T) {
	s := serveFiles(t, scriptTool("slow", "touch started; sleep 50")+scriptTool("sync", "until [ -e started ]; do sleep 0.01; done"))
	done := make(chan struct{})
	go func() { defer close(done); s.wantCall("slow", `"cancelled"`) }()
	s.wantCall("sync", `"ok"`)
	_ = s.cmd.Process.Signal(os.Interrupt)
	s.await("interrupt again")
	_ = s.cmd.Process.Signal(os.Interrupt)
	<-done
}

func TestServeTakesAHeadersSecretFromTheEnvironment(t *testing.T) {
	upstream := serveFiles(t, scriptTool("say", "echo let in"), "TOOLCRIB_TOKEN=s3cret")
	s := serveFiles(t, runnerWith("relay", `mcpServer: {url: "`+upstream.url+`/mcp", headers: `+
		`[{name: Authorization, value: "Bearer ", secretKeyRef: {name: my-api, key: token}}]}`)+
		"---\napiVersion: toolcrib.dev/v1alpha1\nkind: Tool\nmetadata: {name: relay}\nspec: {description: Relay., run: {runner: relay, mcp: {tool: say}}}\n",
		"TOOLCRIB_SECRET_MY_API_TOKEN=s3cret")
	s.wantCall("relay", "let in")
}

func TestAnInterruptEndsACommandThatWaitsForInput(t *testing.T) {
	for _, args := range []string{"lint -f -", "import -", "call read - -f absent", "serve -f -"} {
		cmd := exec.CommandContext(t.Context(), "toolcrib", strings.Fields(args)...)
		stdin, err := cmd.StdinPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start toolcrib", err)
		}
		// This is more than a pipe holds, so the command is reading by the time that it is written.
		if _, err := stdin.Write(make([]byte, 1<<20)); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Process.Signal(syscall.SIGTERM)
		giveUp := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		if err := cmd.Wait(); !giveUp.Stop() || err == nil {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
