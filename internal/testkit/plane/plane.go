// Package plane runs an API server, etcd and the operator's own program on this
// machine, for the demo and the benchmark. It works from the top of a clone.
package plane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Plane is a cluster with no nodes.
type Plane struct {
	// Client and the file Kubeconfig are an administrator's.
	Client     client.WithWatch
	Kubeconfig string
	Operator   *testkit.Program

	environment *envtest.Environment
}

// Start runs the operator that is in the directory programs. Its log and the kubeconfig go in dir.
func Start(ctx context.Context, programs, dir string) (*Plane, error) {
	log.SetLogger(logr.Discard())
	p := &Plane{Kubeconfig: filepath.Join(dir, "kubeconfig"), environment: &envtest.Environment{
		CRDInstallOptions:        envtest.CRDInstallOptions{Paths: []string{"config/crd"}, MaxTime: testkit.Patience},
		ErrorIfCRDPathMissing:    true,
		WebhookInstallOptions:    envtest.WebhookInstallOptions{Paths: []string{"config/webhook/webhook.yaml"}, LocalServingHost: "127.0.0.1"},
		ControlPlaneStartTimeout: testkit.Patience,
		// Never a developer's own cluster.
		UseExistingCluster: new(false),
	}}
	if err := p.start(ctx, programs, dir); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context, programs, dir string) error {
	config, err := p.environment.Start()
	if err != nil {
		return fmt.Errorf("start the control plane: %w", err)
	}
	scheme, err := controllers.NewScheme()
	if err != nil {
		return err
	}
	if p.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if err := os.WriteFile(p.Kubeconfig, p.environment.KubeConfig, 0o600); err != nil {
		return err
	}
	webhook := p.environment.WebhookInstallOptions
	address := net.JoinHostPort(webhook.LocalServingHost, strconv.Itoa(webhook.LocalServingPort))
	sessions, err := testkit.FreeAddress()
	if err != nil {
		return err
	}
	operator := exec.Command(filepath.Join(programs, "toolcrib-operator"),
		"--image", "toolcrib:local", "--namespace", "default", "--sessions-listen", sessions.String(), "--sessions-url", "https://"+sessions.String(),
		"--webhook-listen", address, "--cert-dir", webhook.LocalServingCertDir)
	operator.Env = []string{"KUBECONFIG=" + p.Kubeconfig}
	p.Operator, err = testkit.Start(ctx, "operator", operator, dir, testkit.Listening(address))
	return err
}

// Stop ends the operator, and then the control plane.
func (p *Plane) Stop() (err error) {
	if p.Operator != nil {
		err = p.Operator.Stop()
	}
	return errors.Join(err, p.environment.Stop())
}
