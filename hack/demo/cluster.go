package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/testkit/plane"
)

const (
	namespace = "default"
	// example is the name of the example's policy and of its runner.
	example = "coding"
	// shellTimeout replaces the example's timeout, which is too long to wait for in a demo.
	shellTimeout = "2s"
)

// cluster is the control plane, and the processes that the demo started beside it.
type cluster struct {
	api client.Client
	// dir holds the kubeconfig, the logs and the pods' volumes.
	dir, kubeconfig string
	cleanups        []func() error
}

func (c *cluster) start(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp("", "toolcrib-demo-"); err != nil {
		return err
	}
	p, err := plane.Start(ctx, "bin", c.dir)
	if err != nil {
		return err
	}
	c.api, c.kubeconfig, c.cleanups = client.NewNamespacedClient(p.Client, namespace), p.Kubeconfig, append(c.cleanups, p.Stop)
	account := &corev1.ServiceAccount{}
	account.Name = "default"
	return c.api.Create(ctx, account)
}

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

// serve runs a pod's program on a free port, and returns its address once it listens.
func (c *cluster) serve(ctx context.Context, pod, program string, args ...string) (netip.AddrPort, error) {
	free, err := testkit.FreeAddress()
	if err != nil {
		return free, err
	}
	address := free.String()
	cmd := exec.Command(program, append(args, "--listen", address)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "POD_NAME=" + pod}
	started, err := testkit.Start(ctx, pod, cmd, c.dir, testkit.Listening(address))
	if err != nil {
		return free, err
	}
	c.cleanups = append(c.cleanups, started.Stop)
	return free, nil
}

// toolcrib shows a command and runs it against the cluster. Its output must hold the fragment.
func (c *cluster) toolcrib(ctx context.Context, fragment string, args ...string) error {
	fmt.Println("$ toolcrib", strings.Join(args, " "))
	output, err := exec.CommandContext(ctx, "bin/toolcrib", append(args, "--kubeconfig", c.kubeconfig)...).CombinedOutput()
	fmt.Print(string(output))
	if err == nil && !strings.Contains(string(output), fragment) {
		return fmt.Errorf("toolcrib %s did not print %q", args[0], fragment)
	}
	return err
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
