package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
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
