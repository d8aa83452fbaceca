package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// TestTheReferenceServer runs when MCP_EVERYTHING is the path of the program
// in the npm package @modelcontextprotocol/server-everything.
func TestTheReferenceServer(t *testing.T) {
	program := os.Getenv("MCP_EVERYTHING")
	if program == "" {
		t.Skip("MCP_EVERYTHING is not set")
	}
	tools := []catalog.Definition{
		taking(`"a":{"type":"number"},"b":{"type":"number"}`, define("sum", catalog.Run{MCPTool: "get-sum"})),
		define("image", catalog.Run{MCPTool: "get-tiny-image"}),
		taking(`"location":{"type":"string"}`, define("weather", catalog.Run{MCPTool: "get-structured-content"})),
		taking(`"duration":{"type":"number"}`, define("slow", catalog.Run{MCPTool: "trigger-long-running-operation", Timeout: 200 * time.Millisecond})),
	}
	exercise := func(t *testing.T, f *fixture) {
		eventually(t, "the server", func() bool { return f.call("sum", `{"a":1,"b":1}`).Status == call.OK })
		want(t, f.call("sum", `{"a":"2","b":3}`), call.OK, "is 5")
		want(t, f.call("weather", `{"location":"Atlantis"}`), call.Failed, "Chicago")
		want(t, f.call("slow", `{"duration":5}`), call.Timeout)
		if image, weather := f.call("image", ""), f.call("weather", `{"location":"Chicago"}`); !slices.ContainsFunc(image.Content, func(b call.Block) bool { return b.Kind == call.Image }) || len(weather.Structured) == 0 {
			t.Errorf("got %+v and %+v", image, weather)
		}
	}
	t.Run("stdio", func(t *testing.T) {
		exercise(t, newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{Command: []string{program, "stdio"}}}, place{}, tools...))
	})
	t.Run("http, across a restart", func(t *testing.T) {
		free, err := testkit.FreeAddress()
		if err != nil {
			t.Fatal(err)
		}
		f := newFixture(t, snapshot.RunnerConfig{MCPServer: &snapshot.MCPServer{URL: "http://" + free.String() + "/mcp"}}, place{}, tools...)
		// The server would listen on every address, and has a tool that prints its environment.
		onLoopback := filepath.Join(t.TempDir(), "loopback.cjs")
		writeFile(t, onLoopback, `const {prototype} = require("net").Server, {listen} = prototype;
			prototype.listen = function (port, done) { return listen.call(this, port, "127.0.0.1", done) }`)
		for range 2 {
			server := exec.CommandContext(t.Context(), program, "streamableHttp")
			server.Env = []string{"PATH=" + os.Getenv("PATH"), "NODE_OPTIONS=--require " + onLoopback, "PORT=" + strconv.Itoa(int(free.Port()))}
			if err := server.Start(); err != nil {
				t.Fatal(err)
			}
			exercise(t, f)
			_ = server.Process.Kill()
			_ = server.Wait()
			want(t, f.call("image", ""), call.Failed)
		}
	})
}
