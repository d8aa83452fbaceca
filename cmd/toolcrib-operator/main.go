// Command toolcrib-operator runs Toolcrib's reconcilers and its pod webhook.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/internal/version"
)

func main() {
	if err := newCommand(run).ExecuteContext(ctrl.SetupSignalHandler()); err != nil {
		os.Exit(1)
	}
}

func newCommand(run func(context.Context, settings) error) *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:          "toolcrib-operator --image IMAGE",
		Short:        "Run Toolcrib's reconcilers and its pod webhook",
		Long:         "Run Toolcrib's reconcilers and its pod webhook, in a pod or against the cluster that KUBECONFIG names.",
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error {
			s, err := f.settings()
			if err != nil {
				return err
			}
			return run(command.Context(), s)
		},
	}
	f.bind(command.Flags())
	command.AddCommand(newWaitCommand())
	return command
}

func run(ctx context.Context, s settings) error {
	slog.SetDefault(newLogger(os.Stderr, s.logLevel))
	logger := logr.FromSlogHandler(slog.Default().Handler())
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	cfg, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("find the cluster: %w", err)
	}
	mgr, err := controllers.NewManager(cfg, s.manager)
	if err != nil {
		return err
	}
	if err := mgr.Setup(ctx, s.parts); err != nil {
		return err
	}
	logger.Info("starting", "version", version.String(), "image", s.parts.Pods.Image)
	return mgr.Start(ctx)
}
