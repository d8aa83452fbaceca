package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// startSpare makes a pod of the runner's Deployment, runs its two containers'
// commands on this machine, and writes the status that a kubelet would.
func (c *cluster) startSpare(ctx context.Context, runner, name string) error {
	var deployment appsv1.Deployment
	if err := await(ctx, "the runner's Deployment", func() error {
		return c.api.Get(ctx, client.ObjectKey{Name: v1alpha1.RunnerWorkloadName(runner)}, &deployment)
	}); err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.Name, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = name, "demo"
	dir, err := c.createPod(ctx, pod)
	if err != nil {
		return err
	}
	written, err := exec.CommandContext(ctx, "bin/toolcrib-runner", "install", dir("bin"), "--state", dir("state"), "--report", "/dev/stdout").Output()
	var report session.Report
	if err := cmp.Or(err, json.Unmarshal(written, &report)); err != nil {
		return fmt.Errorf("install the runner: %w", err)
	}
	var args []string
	for _, arg := range pod.Spec.Containers[0].Args {
		args = append(args, strings.ReplaceAll(arg, "$$", "$"))
	}
	args = append(args, "--grants", dir("grants"), "--workspaces", dir("workspace"), "--state", dir("state"))
	address, err := c.serve(ctx, name, "bin/toolcrib-runner", args...)
	if err != nil {
		return err
	}

	// The operator's view of a runner follows its Deployment's status, which no controller writes here.
	whole := appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	stale := client.MergeFrom(deployment.DeepCopy())
	deployment.Status = whole
	if err := c.api.Status().Patch(ctx, &deployment, stale); err != nil {
		return err
	}

	// These pods share one address, so each has a port of its own.
	report.Port = int(address.Port())
	written, _ = json.Marshal(report)
	before := client.MergeFrom(pod.DeepCopy())
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: address.Addr().String(),
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		InitContainerStatuses: []corev1.ContainerStatus{{
			Name: pod.Spec.InitContainers[0].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(written)}},
		}},
	}
	return c.api.Status().Patch(ctx, pod, before)
}

// startAgent makes a pod with only the label and an annotation, and runs the gateway that the webhook adds to it.
func (c *cluster) startAgent(ctx context.Context, name, model string) (*agent, error) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{ServiceAccountName: "default", Containers: []corev1.Container{{Name: "agent", Image: "agent"}}}}
	pod.Name = name
	pod.Labels = map[string]string{v1alpha1.PolicyLabel: example}
	pod.Annotations = map[string]string{v1alpha1.ModelAnnotation: model}
	dir, err := c.createPod(ctx, pod)
	if err != nil {
		return nil, err
	}
	a := &agent{mount: dir("toolcrib-snapshot")}
	if err := await(ctx, "the snapshot", func() error { _, err := a.snapshot(); return err }); err != nil {
		return nil, err
	}
	address, err := c.serve(ctx, name, "bin/toolcrib-gateway", "serve", "--snapshot", a.mount,
		"--identity-token", filepath.Join(dir("toolcrib-credentials"), "token"))
	a.url = "http://" + address.String()
	return a, err
}

// createPod creates a pod and fills its volumes, and fills them again whenever the pod changes, as a kubelet does.
// It returns a function from a volume's name to its directory.
func (c *cluster) createPod(ctx context.Context, pod *corev1.Pod) (func(volume string) string, error) {
	dir := func(volume string) string { return filepath.Join(c.dir, pod.Name, volume) }
	if err := c.api.Create(ctx, pod); err != nil {
		return nil, err
	}
	if err := c.fillVolumes(ctx, pod, dir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- c.refreshOnChange(ctx, pod.DeepCopy(), dir) }()
	c.cleanups = append(c.cleanups, func() error {
		cancel()
		return <-done
	})
	return dir, nil
}

func (c *cluster) refreshOnChange(ctx context.Context, pod *corev1.Pod, dir func(string) string) error {
	// A request is left to finish, since the client logs an error for one that is cut off.
	requests := context.WithoutCancel(ctx)
	for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		seen := pod.ResourceVersion
		if err := c.api.Get(requests, client.ObjectKeyFromObject(pod), pod); err != nil {
			return err
		}
		if pod.ResourceVersion == seen {
			continue
		}
		if err := c.fillVolumes(requests, pod, dir); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) fillVolumes(ctx context.Context, pod *corev1.Pod, dir func(string) string) error {
	for _, volume := range pod.Spec.Volumes {
		files := snapshot.Files{}
		if volume.Projected != nil {
			for _, source := range volume.Projected.Sources {
				projected, err := c.project(ctx, pod, source)
				if err != nil {
					return err
				}
				maps.Copy(files, projected)
			}
		}
		if err := cmp.Or(os.MkdirAll(dir(volume.Name), 0o755), files.Write(dir(volume.Name))); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) project(ctx context.Context, pod *corev1.Pod, source corev1.VolumeProjection) (snapshot.Files, error) {
	if token := source.ServiceAccountToken; token != nil {
		account := &corev1.ServiceAccount{}
		account.Name, account.Namespace = pod.Spec.ServiceAccountName, namespace
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			Audiences:         []string{token.Audience},
			ExpirationSeconds: token.ExpirationSeconds,
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		}}
		err := c.api.SubResource("token").Create(ctx, account, request)
		return snapshot.Files{token.Path: []byte(request.Status.Token)}, err
	}
	var configMap corev1.ConfigMap
	err := c.api.Get(ctx, client.ObjectKey{Name: source.ConfigMap.Name}, &configMap)
	files := snapshot.Files{}
	maps.Copy(files, configMap.BinaryData)
	for name, text := range configMap.Data {
		files[name] = []byte(text)
	}
	return files, client.IgnoreNotFound(err)
}
