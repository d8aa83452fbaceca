package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
	"github.com/toolcrib/toolcrib/internal/runner/server"
	"github.com/toolcrib/toolcrib/internal/runner/workspace"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
	"github.com/toolcrib/toolcrib/internal/version"
)

func serve(ctx context.Context, args []string, log *slog.Logger) error {
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	configJSON := flags.String("config", "{}", "the runner's limits, workspace and MCP server, as `JSON`")
	name := flags.String("name", "", "the ToolRunner's name, for logs")
	grants := flags.String("grants", podspec.GrantsDir, "the `directory` of the grants and the callers")
	workspaces := flags.String("workspaces", podspec.WorkspaceDir, "the `directory` that holds the workspace")
	homes := flags.String("homes", podspec.HomesDir, "the `directory` for HOME and TMPDIR, when a claim is itself the workspace")
	state := flags.String("state", podspec.StateDir, "the `directory` in which install left the pod's key")
	listen := flags.String("listen", fmt.Sprint(":", podspec.RunnerPort), "the `address` for calls and probes")
	tlsDir := flags.String("tls-dir", "", "serve TLS with the tls.crt and tls.key in this `directory`, instead of the pod's own key")
	metricsListen := flags.String("metrics-listen", "", "serve Prometheus metrics at this `address`")
	if err := cmdline.Parse(flags, args); err != nil {
		return err
	}
	var config snapshot.RunnerConfig
	if err := json.Unmarshal([]byte(*configJSON), &config); err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	if *name != "" {
		log = log.With("runner", *name)
	}
	log.Info("starting", "version", version.String(), "landlockABI", process.Landlock())
	defer telemetry.StartTracing(ctx, "toolcrib-runner", log)()

	layout, err := workspace.InPod(*workspaces, *homes, config.Workspace)
	if err != nil {
		return err
	}
	if server := config.MCPServer; server != nil {
		imageDir, _ := os.Getwd() // One that cannot be named is not the root.
		layout = layout.WithServer(server.Command, imageDir)
	}
	if layout.Hidden, err = absolute(podspec.SecretsDir, *grants, *tlsDir, *state); err != nil {
		return err
	}
	key, err := loadKey(*state)
	if err != nil {
		return err
	}
	if err := nameUser(*state, layout.Home); err != nil {
		return err
	}
	supervisor.UseSmallProgram()
	registry, dirs := prometheus.NewRegistry(), workspace.New(layout)
	r, err := runner.New(config, runner.Options{
		Workspace: dirs, Env: runner.PodEnvironment(), StateDir: *state, MaxSessions: server.MaxSessions, Logger: log, Metrics: registry,
		Audit: os.Stderr, Name: *name,
	})
	if err != nil {
		return err
	}
	defer r.Close()
	defer dirs.Close()
	r.WarmUp()
	stopMetrics, err := telemetry.ServeMetrics(*metricsListen, registry)
	if err != nil {
		return err
	}
	defer stopMetrics()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	return server.Serve(ctx, listener, r, server.Options{
		Mount: *grants, Key: key, TLSDir: *tlsDir, Remove: layout.Remove, Linger: 500 * time.Millisecond, Logger: log, Metrics: registry,
	})
}

// absolute skips a path that is empty.
func absolute(paths ...string) ([]string, error) {
	var resolved []string
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}
