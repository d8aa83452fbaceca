package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/results"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// TestMain lets the test program stand for the runner, or for an MCP server.
func TestMain(m *testing.M) {
	results.RunIfRequested()
	switch {
	case len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-"):
		os.Exit(m.Run())
	case os.Args[1] == serveMCP:
		serveEcho()
	default:
		main()
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func self(t testing.TB) string {
	path, err := os.Executable()
	check(t, err)
	return path
}

// served is a runner's process, with identity on.
type served struct {
	*exec.Cmd
	url, token, ticket, mount, state string
	client                           *http.Client
}

func startRunner(t testing.TB, program string, config snapshot.RunnerConfig, tools ...catalog.Definition) *served {
	return startUnder(t, snapshot.Access{}, program, config, tools...)
}

func startUnder(t testing.TB, access snapshot.Access, program string, config snapshot.RunnerConfig, tools ...catalog.Definition) *served {
	issuer, operator, state := identitytest.NewRSA(t), sessiontest.NewOperator(), t.TempDir()
	defer operator.Close()
	key, err := prepareState(state)
	check(t, err)
	operator.SetPod("main", "", session.PublicKeyOf(key))
	s := &served{
		mount: t.TempDir(), state: state, token: issuer.Sign(identitytest.ClaimsFor("coding", "uid-1")),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, TLSClientConfig: session.ClientTLS(session.PublicKeyOf(key))}},
	}
	caller, _ := identity.Describe(s.token)
	s.ticket = operator.Sign(operator.Ticket("main", caller, ""))
	callers := issuer.Callers()
	callers.OperatorKey = operator.Endpoint().Key
	grants := snapshot.Grants{Policies: map[string]snapshot.Access{"coding": access}}
	for _, tool := range tools {
		grant, err := snapshot.NewGrant(tool, "coding")
		check(t, err)
		grants.Tools = append(grants.Tools, grant)
	}
	grantFiles, err := snapshot.EncodeGrants(grants, new(snapshot.Packer))
	check(t, err)
	callerFiles, err := snapshot.EncodeCallers(callers)
	check(t, err)
	configJSON, err := json.Marshal(config)
	check(t, errors.Join(err, grantFiles.Write(s.mount), callerFiles.Write(s.mount)))

	s.Cmd = exec.CommandContext(t.Context(), program, "serve", "--listen", "127.0.0.1:0", "--config", string(configJSON), "--grants", s.mount, "--state", state, "--workspaces", t.TempDir())
	s.Cancel = func() error { return s.Process.Signal(syscall.SIGTERM) }
	log, err := s.StderrPipe()
	check(t, err)
	check(t, s.Start())
	t.Cleanup(func() { s.client.CloseIdleConnections(); _ = s.Wait() })
	for lines := bufio.NewScanner(log); s.url == ""; {
		var line struct{ Address, Error string }
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &line) != nil || line.Error != "" {
			t.Fatalf("the runner logged %q", lines.Text())
		}
		if line.Address != "" {
			s.url = "https://" + line.Address
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	for deadline := time.Now().Add(20 * time.Second); !s.isReady(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the runner never became ready")
		}
	}
	return s
}

func (s *served) isReady() bool {
	response, err := s.client.Get(s.url + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (s *served) call(ctx context.Context, body string) (result call.Result, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+call.Path, strings.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set(session.TicketHeader, s.ticket)
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	return call.ReadReply(response.Body, call.NoEvents)
}

var shellTool = catalog.Definition{Tool: catalog.Tool{Name: "shell"}, Run: &catalog.Run{Builtin: catalog.Shell}}

func shell(command string) string {
	quoted, _ := json.Marshal(command)
	return `{"tool":"shell"}` + "\n" + `{"command":` + string(quoted) + `}`
}

func TestAnInstalledCopyServesAndFinishesItsCallOnSIGTERM(t *testing.T) {
	dir := t.TempDir()
	report := filepath.Join(dir, "report")
	check(t, exec.Command(self(t), "install", dir, "--state", dir, "--report", report).Run())
	var reported session.Report
	data, err := os.ReadFile(report)
	check(t, errors.Join(err, json.Unmarshal(data, &reported)))
	if reported.LandlockABI != process.Landlock() {
		t.Errorf("reported %s", data)
	}

	s := startRunner(t, filepath.Join(dir, "toolcrib-runner"), snapshot.RunnerConfig{}, shellTool)
	check(t, exec.Command(self(t), "install", dir, "--state", dir).Run())
	if key, err := loadKey(dir); err != nil || session.PublicKeyOf(key) != reported.Key {
		t.Errorf("the key that was reported has been replaced: %v", err)
	}
	if result, err := s.call(t.Context(), shell("cat "+s.mount+"/*")); err != nil || (result.Status == call.OK) != (process.Landlock() == 0) {
		t.Errorf("reading the grants gave %s and %v", result.Status, err)
	}
	started := filepath.Join(dir, "started")
	go func() {
		for t.Context().Err() == nil && os.Remove(started) != nil {
			time.Sleep(time.Millisecond)
		}
		_ = s.Cancel()
	}()
	result, err := s.call(t.Context(), shell("touch "+started+"; sleep 1; echo finished"))
	if err != nil || call.Joined(result.Content, call.Stdout).Head != "finished\n" {
		t.Errorf("got %+v and %v", result, err)
	}
	check(t, s.Wait())
}

func TestTheSmallSupervisorIsInstalledAndUsed(t *testing.T) {
	image, dir := t.TempDir(), t.TempDir()
	program := filepath.Join(image, "toolcrib-runner")
	check(t, copyProgram(self(t), program))
	if out, err := exec.Command("go", "build", "-o", image, "../toolcrib-supervisor").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	check(t, exec.Command(program, "install", dir, "--state", dir).Run())
	check(t, os.RemoveAll(image))

	// A filter is run by the runner's own program, which the supervisor has to find.
	codeSize := catalog.Definition{Tool: catalog.Tool{Name: "size"}, Run: &catalog.Run{
		Script: `awk '/^VmExe/ { print "[" $2 "]" }' /proc/$PPID/status`, JQ: `"\(.[0] / 1024 | floor) MiB of code"`,
	}}
	result, err := startRunner(t, filepath.Join(dir, "toolcrib-runner"), snapshot.RunnerConfig{}, codeSize).call(t.Context(), `{"tool":"size"}`+"\n{}")
	if err != nil || len(result.Content) == 0 || !regexp.MustCompile(`\b[01] MiB of code`).MatchString(result.Content[0].String()) {
		t.Errorf("got %+v and %v, want a parent with under 2 MiB of code", result, err)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	state := t.TempDir()
	_, err := prepareState(state)
	check(t, err)
	for args, want := range map[string]string{
		"serve --config {":                "--config",
		"serve extra":                     `only flags, not \"extra\"`,
		"serve --workspaces /no/such/dir": "/no/such/dir",
		"install /no/such/dir":            "/no/such/dir",
		"run":                             "Usage:",
		"serve --state /no/such/dir --workspaces " + state:                                                         "the pod's key",
		"serve --listen 127.0.0.1:0 --state " + state + " --workspaces " + t.TempDir() + " --tls-dir /no/such/dir": "the TLS certificate",
	} {
		output, err := exec.Command(self(t), strings.Fields(args)...).CombinedOutput()
		if err == nil || !bytes.Contains(output, []byte(want)) {
			t.Errorf("%s: got %v and %s", args, err, output)
		}
	}
}
