package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	protocol "github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

const readyPath = "/readyz"

// oneCore is what the operator gives a gateway, and a runner that passes calls to a URL.
const oneCore = "GOMAXPROCS=1"

// deployment is one build of Toolcrib's programs, running as pods run them.
type deployment struct {
	// name labels its rows. bin holds its programs, and dir all their files.
	name, bin, dir string
	mounts
	operator                   *sessiontest.Operator
	gateway, runner, mcpRunner *program
}

// deploy starts a build in front of the mock server. The suite stops it when it closes.
func (s *suite) deploy(ctx context.Context, name, bin string) (d *deployment, err error) {
	d = &deployment{name: name, bin: bin, dir: filepath.Join(s.dir, name), operator: sessiontest.NewOperator()}
	context.AfterFunc(ctx, d.operator.Close)
	if err := d.writeFiles(s.data, s.size); err != nil {
		return nil, err
	}
	// The only limits that are not defaults let a flood of output run to its end, and a large result pass whole.
	commandConfig := fmt.Sprintf(`{"limits":{"killAfterOutput":%d}}`, int64(2<<30))
	mcpConfig := fmt.Sprintf(`{"limits":{"keepOutput":%d},"mcpServer":{"url":%q}}`, 2<<20, s.mock+"/mcp")
	if d.runner, err = s.stopOnClose(d.startRunner(ctx, commandRunnerName, commandConfig)); err != nil {
		return nil, err
	}
	if d.mcpRunner, err = s.stopOnClose(d.startRunner(ctx, mcpRunnerName, mcpConfig, oneCore)); err != nil {
		return nil, err
	}
	d.gateway, err = s.stopOnClose(d.startGateway(ctx))
	return d, err
}

func (d *deployment) path(name ...string) string { return filepath.Join(d.dir, filepath.Join(name...)) }

// startRunner runs a copy of the program, as a pod does. Two runners of one file would each be charged half its pages.
func (d *deployment) startRunner(ctx context.Context, name, config string, env ...string) (*program, error) {
	workspaces, state, reportFile := d.path(name, "workspaces"), d.path(name, "state"), d.path(name, "report")
	if err := errors.Join(os.MkdirAll(workspaces, 0o755), os.MkdirAll(state, 0o755)); err != nil {
		return nil, err
	}
	install := exec.CommandContext(ctx, filepath.Join(d.bin, "toolcrib-runner"), "install", d.path(name), "--state", state, "--report", reportFile)
	if output, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("install the runner: %w: %s", err, output)
	}
	var report protocol.Report
	data, err := os.ReadFile(reportFile)
	if err := errors.Join(err, json.Unmarshal(data, &report)); err != nil {
		return nil, err
	}
	p, err := startServer(ctx, d.dir, readyPath, env, d.path(name, "toolcrib-runner"), "serve",
		"--config", config, "--grants", d.path(name, grantsDir), "--state", state, "--workspaces", workspaces, "--listen")
	if err == nil {
		d.operator.SetPod(name, strings.TrimPrefix(p.url, "http://"), report.Key)
	}
	return p, err
}

func (d *deployment) startGateway(ctx context.Context) (*program, error) {
	return startServer(ctx, d.dir, readyPath, []string{oneCore}, filepath.Join(d.bin, "toolcrib-gateway"), "serve",
		"--snapshot", d.path(snapshotDir), "--identity-token", d.path(tokenFile),
		"--listen")
}

// program is a server that the benchmark started.
type program struct {
	*testkit.Program
	url string
}

// startServer runs a program with a free address of loopback as its last argument, and waits until probePath answers.
func startServer(ctx context.Context, logDir, probePath string, env []string, file string, args ...string) (*program, error) {
	address, err := testkit.FreeAddress()
	if err != nil {
		return nil, err
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	command := exec.Command(file, append(args, address.String())...)
	command.Env = append(os.Environ(), env...)
	p, c := &program{url: "http://" + address.String()}, newClient(ctx, nil)
	p.Program, err = testkit.Start(ctx, filepath.Base(file), command, logDir, func(ctx context.Context) error {
		_, err := c.do(ctx, http.MethodGet, p.url+probePath, nil)
		return err
	})
	return p, err
}
