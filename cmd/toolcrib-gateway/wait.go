package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// pollEvery is short because the agent's container waits on it.
const pollEvery = 10 * time.Millisecond

func wait(ctx context.Context, flags *flag.FlagSet, args []string, log *slog.Logger) error {
	files := flags.Bool("files", false, "wait for the mounted files, not for a gateway")
	dir := flags.String("snapshot", podspec.SnapshotDir, "the `directory` of the mounted snapshot, with --files")
	otherModels := otherModelsFlag(flags)
	address := flags.String("listen", podspec.GatewayAddress, "the gateway's `address`")
	timeout := flags.Duration("timeout", 0, "give up after this long (default never)")
	if err := cmdline.Parse(flags, args); err != nil {
		return err
	}
	if *timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *timeout)
		defer cancel()
	}
	if *files {
		return waitForFiles(ctx, *dir, *otherModels, log)
	}
	return waitForGateway(ctx, *address)
}

func waitForFiles(ctx context.Context, dir string, otherModels []string, log *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var problem error
	snapshot.WatchViews(ctx, dir, otherModels, func(*snapshot.Snapshot) error {
		problem = nil
		stop()
		return nil
	}, func(err error) {
		log.Info("waiting for a snapshot", "dir", dir, "error", err)
		problem = err
	})
	return problem
}

// mountGrace is how long a refresh that the kubelet began before the container's start may take.
const mountGrace = 2 * time.Second

// requireSnapshot fails if the gateway is not ready because of its files. One that is only slow to load them may go on.
func requireSnapshot(ready <-chan struct{}, dir string, otherModels []string) error {
	select {
	case <-ready:
	case <-time.After(mountGrace):
		if _, err := snapshot.Decode(snapshot.Dir(dir), otherModels...); err != nil {
			return fmt.Errorf("cannot start without a snapshot in %s; see the status of the pod's ToolTierPolicy: %w", dir, err)
		}
	}
	return nil
}

func waitForGateway(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+gateway.ReadyPath, nil)
	if err != nil {
		return err
	}
	// A proxy in the pod's environment must not be asked for loopback.
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	problem := errors.New("it does not answer")
	for {
		response, err := transport.RoundTrip(request)
		if err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
			problem = errors.New("it has no snapshot yet; see the status of the pod's ToolTierPolicy")
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the gateway at %s is not ready: %w", address, problem)
		case <-time.After(pollEvery):
		}
	}
}
