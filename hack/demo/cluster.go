package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

const (
	namespace = "default"
	// example names the example's policy and its runner.
	example = "coding"
	// shellTimeout replaces the example's, which is too long to watch.
	shellTimeout = "2s"
)

// cluster is the control plane, and the processes that the demo started beside it.
type cluster struct {
	api client.Client
	// dir holds the kubeconfig, the logs and the pods' volumes.
	dir      string
	cleanups []func() error
}

func (c *cluster) start(ctx context.Context) (err error) {
	ctrl.SetLogger(logr.Discard())
	if c.dir, err = os.MkdirTemp("", "toolcrib-demo-"); err != nil {
		return err
	}
	plane := &envtest.Environment{
		CRDDirectoryPaths:     []string{"config/crd"},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"config/webhook/webhook.yaml"}, LocalServingHost: "127.0.0.1"},
		UseExistingCluster:    new(false),
	}
	config, err := plane.Start()
	if err != nil {
		return fmt.Errorf("start the control plane: %w", err)
	}
	c.cleanups = append(c.cleanups, plane.Stop)
	scheme, err := controllers.NewScheme()
	if err != nil {
		return err
	}
	api, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	c.api = client.NewNamespacedClient(api, namespace)
	account := &corev1.ServiceAccount{}
	account.Name = "default"
	if err := errors.Join(c.api.Create(ctx, account), os.WriteFile(c.kubeconfig(), plane.KubeConfig, 0o600)); err != nil {
		return err
	}
	webhook := plane.WebhookInstallOptions
	return c.serve(ctx, "operator", net.JoinHostPort(webhook.LocalServingHost, strconv.Itoa(webhook.LocalServingPort)), "--webhook-listen",
		"bin/toolcrib-operator", "--image", "toolcrib:demo", "--cert-dir", webhook.LocalServingCertDir)
}

func (c *cluster) kubeconfig() string { return filepath.Join(c.dir, "kubeconfig") }

// stop ends everything, last started first.
func (c *cluster) stop(keepLogs bool) (err error) {
	for _, cleanup := range slices.Backward(c.cleanups) {
		err = errors.Join(err, cleanup())
	}
	if keepLogs {
		fmt.Println("The programs' logs are in", c.dir)
		return err
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}

// serve starts a program with addressFlag set to address, and waits until it listens.
func (c *cluster) serve(ctx context.Context, name, address, addressFlag, program string, args ...string) error {
	log, err := os.Create(filepath.Join(c.dir, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, append(args, addressFlag, address)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + c.kubeconfig(), "POD_NAME=" + name}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, func() error { return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()) })
	return await(ctx, name+" to listen", func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// toolcrib shows a command and runs it against the cluster.
func (c *cluster) toolcrib(ctx context.Context, args ...string) error {
	fmt.Println("$ toolcrib", strings.Join(args, " "))
	cmd := exec.CommandContext(ctx, "bin/toolcrib", append(args, "--kubeconfig", c.kubeconfig())...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func (c *cluster) applyExample(ctx context.Context) error {
	created := map[string]int{}
	// The policy comes last, so that its first revision has every tool.
	for _, file := range []string{"builtins", "tools", "runner", "policy"} {
		data, err := os.ReadFile(filepath.Join("examples", example, file+".yaml"))
		if err != nil {
			return err
		}
		objects, err := testenv.Decode(data)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if object.GetName() == "shell" {
				if err := unstructured.SetNestedField(object.Object, shellTimeout, "spec", "run", "timeout"); err != nil {
					return err
				}
			}
			if err := c.api.Create(ctx, object); err != nil {
				return err
			}
			created[object.GetKind()]++
		}
	}
	return await(ctx, "the policy to be published", func() error {
		var policy v1alpha1.ToolTierPolicy
		if err := c.api.Get(ctx, client.ObjectKey{Name: example}, &policy); err != nil {
			return err
		}
		status := policy.Status
		if int(status.Tools) != created["Tool"] {
			return fmt.Errorf("it grants %d of %d tools", status.Tools, created["Tool"])
		}
		fmt.Printf("The policy serves %d tools as revision %d, %.19s.\n", status.Tools, status.Revision, status.Digest)
		return nil
	})
}
