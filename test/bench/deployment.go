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

	"github.com/toolcrib/toolcrib/internal/compile"
	protocol "github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

const readyPath = "/readyz"

// oneCore is what the operator gives a gateway, and a runner that passes calls to a URL.
const oneCore = "GOMAXPROCS=1"

const gatewayProgram = "toolcrib-gateway"

// deployment is one build of Toolcrib's programs in one setup, running as pods run them.
type deployment struct {
	// name labels its rows. bin holds its programs, and dir all their files.
	name, bin, dir string
	setup          setup
	mounts
	operator *sessiontest.Operator
	gateway  *program
	runners  map[string]*program
}

// deployAll starts the build under test, and then the baseline if there is one. The suite stops them when it closes.
func (s *suite) deployAll(ctx context.Context, setup setup) (deployments []*deployment, err error) {
	for _, build := range []struct{ name, bin string }{{"toolcrib", s.programs}, {"baseline", s.baseline}} {
		if build.bin == "" {
			continue
		}
		d := &deployment{name: build.name, bin: build.bin, dir: filepath.Join(s.dir, setup.name, build.name), setup: setup}
		if err := s.deploy(ctx, d); err != nil {
			return nil, fmt.Errorf("start the programs in %s: %w", build.bin, err)
		}
		deployments = append(deployments, d)
	}
	return deployments, nil
}

// deploy gives each server a copy of its program, so that it shares no page with another, and is charged for all that it maps.
func (s *suite) deploy(ctx context.Context, d *deployment) error {
	d.operator, d.runners = sessiontest.NewOperator(), map[string]*program{}
	context.AfterFunc(ctx, d.operator.Close)
	runners, err := d.writeFiles(s.tools, s.mock)
	if err != nil {
		return err
	}
	for _, runner := range runners {
		if d.runners[runner.Name], err = s.stopOnClose(d.startRunner(ctx, runner.Name, compile.RunnerConfig(&runner.Spec))); err != nil {
			return err
		}
	}
	if output, err := exec.CommandContext(ctx, "cp", filepath.Join(d.bin, gatewayProgram), d.dir).CombinedOutput(); err != nil {
		return fmt.Errorf("copy the gateway: %w: %s", err, output)
	}
	d.gateway, err = s.stopOnClose(d.startGateway(ctx))
	return err
}

func (d *deployment) path(name ...string) string { return filepath.Join(d.dir, filepath.Join(name...)) }

func (d *deployment) startRunner(ctx context.Context, name string, config snapshot.RunnerConfig) (*program, error) {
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
	var env []string
	if config.OnlyForwards() {
		env = []string{oneCore}
	}
	p, err := startServer(ctx, d.dir, readyPath, env, d.path(name, "toolcrib-runner"), "serve",
		"--config", string(encode(config)), "--grants", d.path(name, grantsDir), "--state", state, "--workspaces", workspaces, "--listen")
	if err == nil {
		d.operator.SetPod(name, strings.TrimPrefix(p.url, "http://"), report.Key)
	}
	return p, err
}

func (d *deployment) startGateway(ctx context.Context) (*program, error) {
	args := []string{"serve", "--snapshot", d.path(snapshotDir), "--identity-token", d.path(tokenFile)}
	for _, other := range d.setup.views[1:] {
		args = append(args, "--other-model", other.Model)
	}
	return startServer(ctx, d.dir, readyPath, []string{oneCore}, d.path(gatewayProgram), append(args, "--listen")...)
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
