package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/gateway/remote"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

func serve(ctx context.Context, flags *flag.FlagSet, args []string, log *slog.Logger) error {
	dir := flags.String("snapshot", podspec.SnapshotDir, "the `directory` of the mounted snapshot")
	otherModels := otherModelsFlag(flags)
	required := flags.Bool("require-snapshot", false, "exit if the snapshot is incomplete, instead of waiting for it")
	address := flags.String("listen", podspec.GatewayAddress, "the `address` to serve; beyond loopback it needs a token")
	stdio := flags.Bool("stdio", false, "serve MCP on standard input and output instead")
	shared := flags.Bool("shared", false, "serve clients outside the cluster, each of whose requests needs the token of one of the policy's users")
	replicas := flags.String("replicas", "", "with --shared, the `host:port` of all the replicas")
	tokenFile := flags.String("token-file", "", "a `file` with the bearer token that clients must send (default $"+gateway.TokenVariable+")")
	identity := flags.String("identity-token", path.Join(podspec.CredentialsDir, podspec.TokenFile), "the `file` with the token that names this pod to runners")
	keys := flags.String("keys", path.Join(podspec.CredentialsDir, podspec.KeysDir), "the `directory` of the ranking services' keys")
	metricsAddress := flags.String("metrics-listen", "", "an `address` that serves /metrics and nothing else")
	if err := cmdline.Parse(flags, args); err != nil {
		return err
	}
	if *shared && (*stdio || *tokenFile != "") {
		return errors.New("--shared takes users' tokens over HTTP, so it goes with neither --stdio nor --token-file")
	}
	token, err := gateway.ReadToken(*tokenFile)
	if err != nil {
		return err
	}

	defer telemetry.StartTracing(ctx, "toolcrib-gateway", log)()
	registry := prometheus.NewRegistry()
	host, _ := os.Hostname() // It only labels log lines.
	g := gateway.New(gateway.Options{
		Dial:  func(name string, e snapshot.Endpoint) gateway.Runner { return remote.New(name, e, *identity) },
		Token: token, VerifyUsers: true, Shared: *shared, Replicas: *replicas,
		Session: cmp.Or(os.Getenv("POD_NAME"), host), KeyDir: *keys, OtherModels: *otherModels,
		CallLog: os.Stderr, Logger: log, Metrics: registry,
	})
	stopMetrics, err := telemetry.ServeMetrics(*metricsAddress, registry)
	if err != nil {
		return err
	}
	defer stopMetrics()

	if *stdio {
		select {
		case <-watch(ctx, g, *dir):
			return g.ServeStdio(ctx, os.Stdin, os.Stdout)
		case <-ctx.Done():
			return nil
		}
	}
	listener, err := g.Listen(*address)
	if err != nil {
		return err
	}
	log.Info("listening", "address", listener.Addr().String())
	if ready := watch(ctx, g, *dir); *required {
		if err := requireSnapshot(ready, *dir, *otherModels); err != nil {
			return err
		}
	}
	return g.Serve(ctx, listener)
}

func otherModelsFlag(flags *flag.FlagSet) *[]string {
	var models []string
	flags.Func("other-model", "a further `model`, whose view is in the snapshot's folder models/NAME; repeatable", func(model string) error {
		models = append(models, model)
		return snapshot.CheckModelFolder(model)
	})
	return &models
}

// watch keeps the gateway on the snapshot in dir. The channel is closed once it has one.
func watch(ctx context.Context, g *gateway.Gateway, dir string) <-chan struct{} {
	ready := make(chan struct{})
	go g.Watch(ctx, dir, sync.OnceFunc(func() { close(ready) }))
	return ready
}
