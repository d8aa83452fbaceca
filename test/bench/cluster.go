package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/testkit/plane"
)

const (
	// edits is how many are timed. Each adds a revision to the history that the commands then read.
	edits = 10
	// betweenEdits lets the operator finish one edit, and take the next for a burst of its own.
	betweenEdits = 500 * time.Millisecond
	// clusterModel is the policy's name for the roomy view.
	clusterModel = "roomy"
	clusterPoll  = 50 * time.Millisecond
)

// cluster is a control plane whose operator serves a suite's resources.
type cluster struct {
	*plane.Plane
	policy *v1alpha1.ToolTierPolicy
	edited int
}

// timeCluster times the operator, and the commands that read what it stores.
func (s *suite) timeCluster(ctx context.Context) (err error) {
	const edit, history, diff, explain, rollback = "cluster/edit", "cluster/history", "cluster/diff", "cluster/explain", "cluster/rollback"
	if !slices.ContainsFunc([]string{edit, history, diff, explain, rollback}, func(work string) bool { return s.wants(ctx, work) }) {
		return nil
	}
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		fmt.Fprintln(os.Stderr, "bench: the cluster's rows are left out: run `make bench`, or set KUBEBUILDER_ASSETS")
		return nil
	}
	// The CRDs come from this source tree, so the baseline is left out.
	c, d := &cluster{}, s.deployments[0]
	if c.Plane, err = plane.Start(ctx, d.bin, d.dir); err != nil {
		return err
	}
	defer func() { _ = c.Stop() }()
	if err := c.apply(ctx, d.path(resourcesFile)); err != nil {
		return fmt.Errorf("fill the cluster: %w", err)
	}

	editor := newMeasurement(ctx, sequential(d.name, c.Operator.Pid, c.edit), 1)
	for i := 0; i < edits && editor.err == nil; i++ {
		editor.takeTurn(ctx, 0)
	}
	if s.wants(ctx, edit) || editor.err != nil {
		s.report.print(s.size, edit, 1, []row{editor.summarize()})
	}
	command := func(args ...string) contender { return s.command(d, append(args, "--kubeconfig", c.Kubeconfig)...) }
	s.compare(ctx, history, 1, []contender{command("history", "--model", clusterModel)})
	s.compare(ctx, diff, 1, []contender{command("diff", "--model", clusterModel)})
	s.compare(ctx, explain, 1, []contender{command("explain", "--model", clusterModel)})
	s.compare(ctx, rollback, 1, []contender{command("rollback", "1").withSetup(c.unpin)})
	return nil
}

// apply creates the resources of a file, and waits until the operator has nothing left to do.
func (c *cluster) apply(ctx context.Context, file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	r, err := parseResources(data, metav1.NamespaceDefault)
	if err != nil {
		return err
	}
	for i := range r.Runners {
		if err := c.Client.Create(ctx, &r.Runners[i]); err != nil {
			return err
		}
	}
	if err := c.createTools(ctx, r); err != nil {
		return err
	}
	// The policy comes last, so that its first revision has every tool.
	c.policy = &r.Policies[0]
	c.policy.Spec.Models = []v1alpha1.Model{{Name: clusterModel, ContextWindow: int32(roomy.views[0].ContextWindow), Format: string(roomy.views[0].Format)}}
	if err := c.Client.Create(ctx, c.policy); err != nil {
		return err
	}
	if err := c.awaitReady(ctx, c.policy, &c.policy.Status.CommonStatus); err != nil {
		return err
	}
	if served := int(c.policy.Status.Tools); served != len(r.Tools) {
		return fmt.Errorf("the policy serves %d tools of %d", served, len(r.Tools))
	}
	return nil
}

// createTools waits for each one's status too, which the operator writes at a limited rate.
func (c *cluster) createTools(ctx context.Context, r *manifest.Resources) error {
	var creators errgroup.Group
	creators.SetLimit(4)
	for i := range r.Tools {
		creators.Go(func() error { return c.Client.Create(ctx, &r.Tools[i]) })
	}
	err := creators.Wait()
	for i := 0; i < len(r.Tools) && err == nil; i++ {
		err = c.awaitReady(ctx, &r.Tools[i], &r.Tools[i].Status.CommonStatus)
	}
	return err
}

// awaitReady reads an object, of which status is a part, until its latest spec is in force.
func (c *cluster) awaitReady(ctx context.Context, object kube.Object, status *v1alpha1.CommonStatus) error {
	return testkit.Await(ctx, clusterPoll, func() error {
		if err := c.Client.Get(ctx, kube.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		if status.ObservedGeneration != object.GetGeneration() || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
			return fmt.Errorf("%s is not ready: %+v", object.GetName(), *status)
		}
		return nil
	})
}

// edit times a change of one Tool's description, until a watcher of the view has it, as a kubelet would.
func (c *cluster) edit(ctx context.Context) (sample, error) {
	views := c.policy.Status.Views
	i := slices.IndexFunc(views, func(view v1alpha1.ViewStatus) bool { return view.Model == clusterModel })
	if i < 0 {
		return sample{}, fmt.Errorf("the policy has no view for %s: %+v", clusterModel, views)
	}
	changes, err := c.Client.Watch(ctx, &corev1.ConfigMapList{}, kube.InNamespace(c.policy.Namespace),
		kube.MatchingFields{"metadata.name": views[i].ConfigMap}, &kube.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return sample{}, err
	}
	defer changes.Stop()
	time.Sleep(betweenEdits)

	c.edited++
	description := fmt.Sprintf("Do nothing, take %d.", c.edited)
	tool := &v1alpha1.Tool{ObjectMeta: metav1.ObjectMeta{Namespace: c.policy.Namespace, Name: resourceName(trueTool)}}
	started := time.Now()
	if err := c.Client.Patch(ctx, tool, kube.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"description":%q}}`, description))); err != nil {
		return sample{}, err
	}
	for change := range changes.ResultChan() {
		took := time.Since(started)
		if view, ok := change.Object.(*corev1.ConfigMap); ok && strings.Contains(view.Data[snapshot.ToolsFile], description) {
			return sample{took: took}, nil
		}
	}
	return sample{}, fmt.Errorf("edit %d did not reach %s", c.edited, views[i].ConfigMap)
}

// unpin undoes a rollback once it is in force, so that the next one has a change to make.
func (c *cluster) unpin(ctx context.Context) error {
	if err := c.awaitReady(ctx, c.policy, &c.policy.Status.CommonStatus); err != nil {
		return err
	}
	if err := c.Client.Patch(ctx, c.policy, kube.RawPatch(types.MergePatchType, []byte(`{"spec":{"pinnedRevision":null}}`))); err != nil {
		return err
	}
	return c.awaitReady(ctx, c.policy, &c.policy.Status.CommonStatus)
}
