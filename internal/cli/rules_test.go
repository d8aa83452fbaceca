package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func policyWith(spec string) string {
	return "---\n{apiVersion: toolcrib.dev/v1alpha1, kind: ToolTierPolicy, metadata: {name: ops}, spec: {selector: {}, " + spec + "}}\n"
}

var asksFirst = scriptTool("deploy", "echo deployed") + policyWith("rules: [{name: careful, action: Ask, message: It is live.}]")

func TestServeCountsCallsAndLogsThem(t *testing.T) {
	s := serveFiles(t, scriptTool("deploy", "echo deployed")+policyWith("rateLimits: [{calls: 1, per: 1h}]"))
	s.wantCall("deploy", "deployed")
	s.wantCall("deploy", `"status":"rateLimited","retryAfter":3`)
	s.await(`"event":"audit"`)
	if line := s.await(`"event":"audit"`); !strings.Contains(line, `"status":"rateLimited"`) {
		t.Errorf("the second line is %s", line)
	}
	s.write(asksFirst)
	s.await("serving tools")
	s.wantCall("deploy", `"status":"denied"`)
	for _, mistyped := range []string{"rules: [{name: careful, tools: ['deploy, scale'], action: Ask}]", "rateLimits: [{calls: 1}]", "rateLimits: [{calls: 9, per: 1s, by: user}]"} {
		s.write(scriptTool("deploy", "echo deployed") + policyWith(mistyped))
		s.await("keeping the last good tools")
		s.wantCall("deploy", `"status":"denied"`)
	}
	s.write(scriptTool("deploy", "echo deployed") + policyWith("rules: [{name: broken, when: '1 +', action: Allow}]"))
	s.await("keeping the last good tools")
	s.wantCall("deploy", "does not compile")
}

func TestServeAsksAnMCPClientsUser(t *testing.T) {
	s := serveFiles(t, asksFirst)
	for action, want := range map[string]string{"accept": "deployed", "decline": "A person denied", "cancel": "nobody answered", "": "neither a terminal"} {
		var options sdk.ClientOptions
		if action != "" {
			options.ElicitationHandler = func(_ context.Context, r *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
				if !strings.Contains(r.Params.Message, "It is live.") {
					t.Errorf("the question is %q", r.Params.Message)
				}
				return &sdk.ElicitResult{Action: action}, nil
			}
		}
		client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, &options).Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: s.url + "/mcp"}, nil)
		if err != nil {
			t.Fatal(err)
		}
		result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "deploy"})
		if err != nil || !strings.Contains(result.Content[0].(*sdk.TextContent).Text, want) || result.IsError == (action == "accept") {
			t.Errorf("%q gave %+v and %v, want %s", action, result, err, want)
		}
		_ = client.Close()
	}
}

func TestCallAsksAtTheTerminal(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tools.yaml")
	if err := os.WriteFile(file, []byte(asksFirst), 0o600); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{"y1\n": "deployed", "y\ny2\nno\n": "A person denied", "\x04": "nobody answered"} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, "toolcrib", "call", "deploy", "-f", file, "--workspace", t.TempDir())
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		screen := bufio.NewReader(terminal)
		question, _ := screen.ReadString('|')
		fmt.Fprint(terminal, typed)
		rest, _ := io.ReadAll(screen) // A terminal ends with an error.
		_, _ = cmd.Wait(), terminal.Close()
		if !strings.Contains(question, `"careful" asks whether deploy may run`) || !strings.Contains(string(rest), want) {
			t.Errorf("typing %q gave %s%s", typed, question, rest)
		}
	}
}

func TestNoCallIsLoggedOverAQuestion(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tools.yaml")
	tools := scriptTool("deploy", "true") + scriptTool("other", "true") + policyWith("rules: [{name: careful, tools: [deploy], action: Ask}]")
	if err := os.WriteFile(file, []byte(tools), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "toolcrib", "serve", "-f", file, "--workspace", t.TempDir(), "--listen", "127.0.0.1:0")
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait(), terminal.Close() }()
	screen := bufio.NewReader(terminal)
	readTo := func(end string) (text string) {
		for !strings.HasSuffix(text, end) {
			more, err := screen.ReadString(end[len(end)-1])
			if text += more; err != nil {
				t.Fatalf("the screen has %q, and no %q", text, end)
			}
		}
		return text
	}
	readTo(`"mcp":"`)
	url := strings.TrimSuffix(readTo("/mcp"), "/mcp") + "/v1/call"
	call := func(tool string) {
		if response, err := http.Post(url, "application/json", strings.NewReader(`{"name":"`+tool+`"}`)); err == nil {
			_ = response.Body.Close()
		}
	}
	go call("deploy")
	readTo("to deny it: ")
	call("other")
	fmt.Fprintln(terminal, "no")
	if shown := readTo(`"tool":"other"`); !strings.HasPrefix(shown, "no") {
		t.Errorf("the question was followed by %s", shown)
	}
}
