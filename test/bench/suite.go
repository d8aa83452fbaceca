package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// suite is the benchmark at one size of catalogue.
type suite struct {
	*settings
	size    int
	report  *report
	tools   []definition
	queries []string
	// dir holds every file of the run, self is this program, and mock is the root URL of the mock MCP server.
	dir, self, mock string
	// deployments are each build in the roomy setup, and ordinary in the ordinary one.
	deployments, ordinary []*deployment
	started               []*program
	runnersUsed           time.Time
}

func (s *suite) run(ctx context.Context) error {
	defer s.close()
	if err := s.start(ctx); err != nil {
		return err
	}
	// The order gives the runner time to fall idle, and leaves for last what can spoil a later figure.
	for _, step := range []func(context.Context){
		s.timeGateways, s.timeRunners, s.timeFeatures, s.timeFileTools, s.timeCommands, s.measureIdleRunners, s.timeSessions, s.timeLoading,
	} {
		step(ctx)
	}
	// The control plane is a load on the machine, so it runs only for its own rows.
	return errors.Join(s.timeCluster(ctx), ctx.Err())
}

func (s *suite) start(ctx context.Context) (err error) {
	if s.tools, err = loadTools(s.data, s.size); err != nil {
		return err
	}
	if s.queries, err = loadQueries(s.data); err != nil {
		return err
	}
	if s.self, err = os.Executable(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "toolcrib-bench-"); err != nil {
		return err
	}
	if err := featureInputs().Write(s.dir); err != nil {
		return err
	}
	if s.mock = strings.TrimSuffix(s.mockURL, "/mcp"); s.mock == "" {
		mock, err := s.stopOnClose(startServer(ctx, s.dir, emptyPath, nil, s.self, "-data", s.data, "-tools", strconv.Itoa(s.size), "-serve-mock"))
		if err != nil {
			return err
		}
		s.mock = mock.url
	}
	if s.deployments, err = s.deployAll(ctx, roomy); err != nil {
		return err
	}
	if s.ordinary, err = s.deployAll(ctx, ordinary); err != nil {
		return err
	}
	s.runnersUsed = time.Now()
	return nil
}

// stopOnClose records a program that has started, and returns its arguments.
func (s *suite) stopOnClose(p *program, err error) (*program, error) {
	if err == nil {
		s.started = append(s.started, p)
	}
	return p, err
}

func (s *suite) close() {
	for _, p := range slices.Backward(s.started) {
		_ = p.Stop()
	}
	_ = os.RemoveAll(s.dir)
}

// input returns the path of one of featureInputs.
func (s *suite) input(name string) string { return filepath.Join(s.dir, name) }

// eachBuild returns one contender for each build in the roomy setup.
func (s *suite) eachBuild(newContender func(*deployment) contender) []contender {
	return each(s.deployments, newContender)
}

func each(deployments []*deployment, newContender func(*deployment) contender) (contenders []contender) {
	for _, d := range deployments {
		contenders = append(contenders, newContender(d))
	}
	return contenders
}
