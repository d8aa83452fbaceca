//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	picture "image"

	"github.com/toolcrib/toolcrib/internal/call"
)

// python has the example agents' libraries.
var python = os.Getenv("AGENT_PYTHON")

// turn is one of a scripted model's tool calls, and what its result must hold. JOB stands for the last job that the model was told of.
type turn struct{ tool, arguments, want string }

// scriptedModel serves OpenAI's chat completions.
func (ns namespace) scriptedModel(script []turn) *httptest.Server {
	next, job := 0, ""
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages []struct{ Content json.RawMessage }
		}
		ns.check("the framework's request", json.NewDecoder(r.Body).Decode(&request))
		if next > 0 {
			result := string(request.Messages[len(request.Messages)-1].Content)
			ns.check(fmt.Sprint("the result of ", script[next-1]), contains(result, script[next-1].want))
			if found := regexp.MustCompile(`Job (\w+) is still running`).FindStringSubmatch(result); found != nil {
				job = found[1]
			}
		}
		message := `"content": "The day is done."`
		if next < len(script) {
			message = fmt.Sprintf(`"tool_calls": [{"id": "%d", "type": "function", "function": {"name": %q, "arguments": %q}}]`,
				next, script[next].tool, strings.ReplaceAll(script[next].arguments, "JOB", job))
		}
		next++
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": "1", "object": "chat.completion", "created": 0, "model": "m",
			"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", %s}}]}`, message)
	}))
	ns.Cleanup(model.Close)
	return model
}

// forwardGateway returns a URL on this machine for the pod's gateway.
func (p pod) forwardGateway() string {
	p.ns.Helper()
	forward := exec.CommandContext(p.ns.Context(), "kubectl", "-n", p.ns.name, "port-forward", p.name, ":7420")
	out, err := forward.StdoutPipe()
	p.ns.must("", err)
	p.ns.must("", forward.Start())
	p.ns.Cleanup(func() { _ = forward.Wait() })
	line := p.ns.must(bufio.NewReader(out).ReadString('\n'))
	return "http://" + regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
}

// startGitServer serves a small web application, and returns its URL.
func (ns namespace) startGitServer() string {
	ns.Helper()
	const script = `cd /tmp && git init -q app && cd app &&
		echo 'require("http").createServer((_, w) => w.end("Hello from the app")).listen(8000, () => console.log("listening"))' >server.js &&
		echo 'console.log("compiling"); setTimeout(() => console.log("built 12 files"), 180000)' >build.js &&
		echo 'require("readline").createInterface(process.stdin, process.stdout).question("Name? ", n => { console.log(n, "has a terminal:", process.stdin.isTTY); process.exit() })' >ask.js &&
		git add . && git -c user.name=test -c user.email=test@example.com commit -qm app && exec git daemon --export-all --base-path=/tmp`
	spec := podSpec(script, "readinessProbe: {tcpSocket: {port: 9418}, periodSeconds: 1}, volumeMounts: [{name: tmp, mountPath: /tmp}]")
	ns.apply(podManifest("git", "", strings.Replace(spec, "busybox:stable", nodeImage, 1)+", volumes: [{name: tmp, emptyDir: {}}]"))
	ns.awaitReady("pod/git")
	return "git://" + ns.field("pod/git", ".status.podIP") + "/app"
}

func TestACodingAgentsDay(t *testing.T) {
	if nodeImage == "" {
		t.Skip("set NODE_IMAGE")
	}
	t.Parallel()
	ns := newNamespace(t)
	repository := ns.startGitServer()
	ns.kubectl("apply", "-f", "examples/coding/builtins.yaml")
	ns.apply(resource("ToolRunner", "coding", fmt.Sprintf("image: %q", nodeImage)), resource("ToolTierPolicy", "coding", "selector: {}"))
	ns.awaitTools(ns.countTools())
	ns.apply(idlePod("agent", optIn+`, annotations: {toolcrib.dev/context-window: "200000"}`))
	ns.awaitReady("pod/agent")
	agent, dir := ns.pod("agent"), t.TempDir()
	toolcrib := func(args ...string) { ns.must(run("", "bin/toolcrib", append(args, "-n", ns.name)...)) }

	model := ns.scriptedModel([]turn{
		{"shell", shellArguments("git clone -q " + repository + " . && ls"), "server.js"},
		{"start", `{"command": "node server.js", "until": "listening", "wait": 60}`, "still running"},
		{"shell", shellArguments("wget -qO- http://127.0.0.1:8000"), "Hello from the app"},
		{"start", `{"command": "node build.js", "until": "compiling", "wait": 60}`, "still running"},
		{"job", `{"id": "JOB", "wait": 600}`, "built 12 files"},
		{"start", `{"command": "node ask.js", "tty": true, "until": "Name\\?", "wait": 60}`, "Name?"},
		{"job", `{"id": "JOB", "input": "toolcrib\n", "wait": 60}`, "toolcrib has a terminal:"},
		{"job", `{}`, "node server.js"},
	})
	ns.check("the agent's answer", equal(ns.must(run("", "env", "TOOLCRIB_URL="+agent.forwardGateway(), "OPENAI_BASE_URL="+model.URL, "OPENAI_API_KEY=unused",
		python, "examples/agents/mcp_framework.py", "m", "Build the app.")), "The day is done."))

	var screenshot bytes.Buffer
	ns.must("", png.Encode(&screenshot, picture.NewGray(picture.Rect(0, 0, 640, 480))))
	ns.must("", os.WriteFile(filepath.Join(dir, "page.png"), screenshot.Bytes(), 0o600))
	toolcrib("cp", filepath.Join(dir, "page.png"), ":page.png")
	read := decode[struct{ Media []struct{ Data []byte } }](ns, agent.sh(`wget -qO- --post-data '{"name": "read", "arguments": {"path": "page.png"}}' $TOOLCRIB_URL/v1/call`))
	ns.check("the uploaded image, read as one", equal(len(read.Media) == 1 && bytes.Equal(read.Media[0].Data, screenshot.Bytes()), true))

	made := agent.shell("head -c 200000000 /dev/urandom >large && sha256sum large")
	toolcrib("cp", ":large", dir)
	ns.check("the download's checksum", made.is(call.OK, ns.must(run("", "sha256sum", filepath.Join(dir, "large")))[:64]))

	runner := agent.runner()
	ns.check("the dev server, after all that", contains(runner.sh("ps -o args"), "node server.js"))
	ns.check("ending the session", contains(agent.request("DELETE", "/v1/session", ""), " 204 "))
	ns.kubectl("wait", "--for=delete", "--timeout=80s", "pod/"+runner.name)
}
