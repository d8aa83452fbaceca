package cli_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
)

func serveExample(t *testing.T) *localServer {
	var documents []string
	for _, name := range []string{"builtins", "tools", "runner", "policy"} {
		data, err := os.ReadFile("../../examples/coding/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		documents = append(documents, string(data))
	}
	s := serveFiles(t, strings.Join(documents, "---\n"))
	go func() {
		for s.log.Scan() { // A full pipe would stop the server.
		}
	}()
	return s
}

func (s *localServer) post(accept, tool, arguments string) io.ReadCloser {
	request, _ := http.NewRequest(http.MethodPost, s.url+gateway.CallPath, strings.NewReader(`{"name":"`+tool+`","arguments":`+arguments+`}`))
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Error(err)
		return http.NoBody
	}
	return response.Body
}

func (s *localServer) reply(want call.Status, tool, arguments string) (reply gateway.CallReply) {
	body := s.post("application/json", tool, arguments)
	defer body.Close()
	if data, _ := io.ReadAll(body); json.Unmarshal(data, &reply) != nil || reply.Status != want {
		s.t.Errorf("%s %s: got %s, want %s", tool, arguments, data, want)
	}
	return reply
}

func TestServeRunsJobsAndEndsThemWhenItStops(t *testing.T) {
	s := serveExample(t)
	id := s.reply(call.Running, "start", `{"command":"echo $$ >pid; echo up; cat","until":"up","tty":true,"wait":60}`).Job
	stream := s.post("text/event-stream", "job", `{"id":"`+id+`","input":"typed\n","wait":600}`)
	for lines := bufio.NewScanner(stream); !strings.Contains(lines.Text(), `"text":"typed`); {
		if !lines.Scan() {
			t.Fatal("the stream ended with no output")
		}
	}
	_ = stream.Close()
	text, _ := os.ReadFile(filepath.Join(s.workspace, "pid"))
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || s.cmd.Process.Signal(os.Interrupt) != nil {
		t.Fatal(err)
	}
	if _ = s.cmd.Wait(); !s.cmd.ProcessState.Exited() || syscall.Kill(pid, 0) == nil {
		t.Errorf("the server ended with %s, and its job is %v", s.cmd.ProcessState, syscall.Kill(pid, 0))
	}
}
