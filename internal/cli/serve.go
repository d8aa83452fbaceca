package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

type serveCommand struct {
	src                                           source
	workspace, address, tokenFile, metricsAddress string
	rank                                          ranking
	stdio                                         bool
}

func newServeCommand() *cobra.Command {
	var s serveCommand
	cmd := &cobra.Command{
		Use:   "serve -f PATH [--listen ADDR | --stdio]",
		Short: "Run a gateway and its runners on this machine",
		Long: `Serve the tools in some files over HTTP and MCP, as an agent's pod would get
them. Their commands run on this machine, as you, in --workspace; images and
setup are ignored. An edit to the files is served at once, unless it is faulty.
A request can name any of the policy's models, with ?model= or Toolcrib-Model.`,
		Example: `  toolcrib serve -f examples/coding --workspace ~/src/app --model claude-haiku-4-5
  toolcrib serve -f examples/coding --workspace ~/src/app --context-window 200000 --stdio`,
		Args: filesNeedTheirFlag,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	s.src.runsTools = true
	s.src.addFileFlag(cmd, "serve this file or folder")
	s.src.addPolicyFlags(cmd)
	s.src.addViewFlags(cmd)
	s.rank.addFlags(cmd)
	addWorkspaceFlag(cmd, &s.workspace)
	flags := cmd.Flags()
	flags.StringVar(&s.address, "listen", podspec.GatewayAddress, "the address to serve; beyond loopback it needs a token")
	flags.BoolVar(&s.stdio, "stdio", false, "serve MCP on the standard input and output instead")
	flags.StringVar(&s.tokenFile, "token-file", "", "a file with the bearer token that clients must send (default $"+gateway.TokenVariable+")")
	flags.StringVar(&s.metricsAddress, "metrics-listen", "", "an address that serves /metrics and nothing else")
	cmd.MarkFlagsMutuallyExclusive("listen", "stdio")
	return cmd
}

func (s *serveCommand) run(cmd *cobra.Command) error {
	switch {
	case len(s.src.paths) == 0:
		return errors.New("serve runs tools on this machine, so it needs -f; to run a cluster's here, " +
			"review them and pass them in: kubectl get tools,tooltierpolicies,toolrunners -o yaml >tools.yaml")
	case s.stdio && slices.Contains(s.src.paths, manifest.Stdin):
		return errors.New("--stdio needs the standard input for MCP, so -f cannot be -")
	}
	token, err := gateway.ReadToken(s.tokenFile)
	if err != nil {
		return err
	}
	log, registry := newLogger(cmd.ErrOrStderr(), slog.LevelInfo), prometheus.NewRegistry()
	defer telemetry.StartTracing(cmd.Context(), "toolcrib", log)()
	terminal, callLog := terminalOf(cmd, s.stdio)
	l, err := newLocalGateway(s.workspace, gateway.Options{Token: token, KeyDir: s.rank.keys, CallLog: callLog, Logger: log, Metrics: registry})
	if err != nil {
		return err
	}
	defer l.close()
	s.src.workspace = s.workspace
	l.runners.Attend(terminal, callLog)
	// Taken first, so that an edit made while compiling is not missed.
	state := fileState(s.src.paths)
	if err := s.load(cmd, l, log); err != nil {
		return err
	}
	s.warnOfSelfEditing(cmd, l.served)
	stopMetrics, err := telemetry.ServeMetrics(s.metricsAddress, registry)
	if err != nil {
		return err
	}
	defer stopMetrics()

	interrupted, release := interruptible(cmd.Context())
	defer release()
	ctx, stop := context.WithCancel(interrupted)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() {
		watchFiles(ctx, s.src.paths, state, func() {
			if err := s.load(cmd, l, log); err != nil {
				s.loadRules(cmd, l)
				log.Warn("keeping the last good tools", "error", err)
			}
		})
	})
	defer context.AfterFunc(interrupted, func() { closeOnNextSignal(l, log) })()
	if s.stdio {
		return l.ServeStdio(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
	}
	listener, err := l.Listen(s.address)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr().String(), "mcp", "http://"+listener.Addr().String()+"/mcp")
	return l.Serve(ctx, listener)
}

// load serves the files as they are now, unless that would lose a tool to a mistake.
func (s *serveCommand) load(cmd *cobra.Command, l *localGateway, log *slog.Logger) error {
	c, err := s.src.compileWith(cmd, func(p *v1alpha1.ToolTierPolicy) []compile.ViewRequest { return compile.PolicyRequests(p)[1:] })
	if err != nil {
		return err
	}
	for _, problem := range c.Problems {
		if l.served != nil && slices.ContainsFunc(l.served.Revision.Tools, func(m *compile.Member) bool { return m.Resource == problem.Resource }) {
			return errors.New(toolProblem(c.Resources, problem))
		}
	}
	if err := s.rank.prepare(cmd, c.Snapshot); err != nil {
		return err
	}
	if err := l.load(cmd, c); err != nil {
		return err
	}
	m := c.Snapshot.Manifest
	log.Info("serving tools", "policy", m.Policy, "revision", m.Revision, "contextWindow", m.ContextWindow, "tier", m.Tier, "advertised", len(m.Tools), "hidden", m.Hidden)
	return nil
}

// loadRules puts the rules of faulty files in force, as the operator would, so that one that does not compile denies.
// Rules that the API server would refuse may cover less than was meant, so the last good ones stay.
func (s *serveCommand) loadRules(cmd *cobra.Command, l *localGateway) {
	resources, err := s.src.read(cmd)
	if err != nil {
		return
	}
	if i := slices.IndexFunc(resources.Policies, func(p v1alpha1.ToolTierPolicy) bool { return p.Name == l.served.Policy.Name }); i >= 0 {
		if access := localAccess(&resources.Policies[i]); compile.CheckAccessForm(access) == nil {
			l.runners.SetAccess(access)
		}
	}
}

// warnOfSelfEditing points out that a model that can write to the files can give itself any tool.
func (s *serveCommand) warnOfSelfEditing(cmd *cobra.Command, c *compiled) {
	writes := slices.ContainsFunc(c.Revision.Tools, func(m *compile.Member) bool { return m.Definition.Run != nil && !m.Definition.ReadOnly })
	workspace, _ := filepath.Abs(s.workspace)
	for _, path := range s.src.paths {
		absolute, _ := filepath.Abs(path)
		if relative, err := filepath.Rel(workspace, absolute); writes && path != manifest.Stdin && err == nil && filepath.IsLocal(relative) {
			warn(cmd.ErrOrStderr(), path+" is inside the workspace, so a tool that writes can change the tools: move it, or choose another --workspace")
		}
	}
}

// closeOnNextSignal lets a second interrupt cancel the calls that the first one waits for.
func closeOnNextSignal(l *localGateway, log *slog.Logger) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	log.Info("stopping once the calls in flight have finished; interrupt again to cancel them")
	<-signals
	l.close()
}

// watchFiles calls changed whenever the files have left a state and settled in
// another. Polling, unlike notifications, follows every way of saving a file,
// links and new folders included.
func watchFiles(ctx context.Context, paths []string, loaded string, changed func()) {
	const shortestPause = 100 * time.Millisecond
	for last, pause := loaded, shortestPause; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		started := time.Now()
		state := fileState(paths)
		// A large tree is looked at less often, to keep to a few percent of a core.
		pause = max(shortestPause, 25*time.Since(started))
		if state == last && state != loaded {
			loaded = state
			changed()
		}
		last = state
	}
}

// fileState returns text that changes when any of the files does.
func fileState(paths []string) string {
	files, err := manifest.Files(paths)
	if err != nil {
		return err.Error()
	}
	var state strings.Builder
	for _, file := range files {
		// A pipe, as from <(command), can be read only once.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			fmt.Fprintln(&state, file, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
	}
	return state.String()
}
