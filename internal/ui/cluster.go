package ui

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// cluster is what the page knows of a namespace.
type cluster struct {
	*admin.Namespace
	changed *signal

	tools     *watched[v1alpha1.Tool]
	policies  *watched[v1alpha1.ToolTierPolicy]
	runners   *watched[v1alpha1.ToolRunner]
	sessions  *watched[v1alpha1.ToolSession]
	approvals *watched[v1alpha1.ToolApproval]
	calls     *callFeed

	// user is the person's name, and the error of the last heartbeat.
	user atomic.Pointer[result[string]]
}

const (
	// publishWait is about what the operator takes to publish an edit. Until it has, the page could only say that it has not.
	publishWait = 400 * time.Millisecond

	heartbeatInterval = 3 * time.Second
	heartbeatTimeout  = 10 * time.Second
)

// watchCluster watches a namespace until ctx ends.
func watchCluster(ctx context.Context, namespace *admin.Namespace, changed *signal) (*cluster, error) {
	kube, err := client.NewWithWatch(namespace.Config, client.Options{Scheme: namespace.Client.Scheme(), Mapper: namespace.Client.RESTMapper()})
	if err != nil {
		return nil, err
	}
	server, err := discovery.NewDiscoveryClientForConfig(namespace.Config)
	if err != nil {
		return nil, err
	}
	c := &cluster{
		Namespace: namespace, changed: changed,
		tools:     newWatched[v1alpha1.Tool](func() { time.AfterFunc(publishWait, changed.notify) }),
		policies:  newWatched[v1alpha1.ToolTierPolicy](changed.notify),
		runners:   newWatched[v1alpha1.ToolRunner](changed.notify),
		sessions:  newWatched[v1alpha1.ToolSession](changed.notify),
		approvals: newWatched[v1alpha1.ToolApproval](changed.notify),
	}
	c.calls = newCallFeed(c.sessions, changed)
	c.user.Store(&result[string]{})
	go c.tools.run(ctx, namespace, kube, &v1alpha1.ToolList{})
	go c.policies.run(ctx, namespace, kube, &v1alpha1.ToolTierPolicyList{})
	go c.runners.run(ctx, namespace, kube, &v1alpha1.ToolRunnerList{})
	go c.sessions.run(ctx, namespace, kube, &v1alpha1.ToolSessionList{})
	go c.approvals.run(ctx, namespace, kube, &v1alpha1.ToolApprovalList{})
	go c.calls.run(ctx, namespace)
	go wait.UntilWithContext(ctx, func(ctx context.Context) { c.heartbeat(ctx, server) }, heartbeatInterval)
	return c, nil
}

// heartbeat notices a network that has gone silent, which to a watch looks like a quiet namespace.
func (c *cluster) heartbeat(ctx context.Context, server *discovery.DiscoveryClient) {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	was := *c.user.Load()
	user := was
	if user.Err = server.RESTClient().Get().AbsPath("/version").MaxRetries(1).Do(ctx).Error(); apierrors.IsForbidden(user.Err) {
		user.Err = nil
	}
	if user.Err == nil && !user.Ready {
		name, err := c.User(ctx)
		user.Value, user.Ready = name, !isConnectionError(err)
	}
	c.user.Store(&user)
	if user.Value != was.Value || (user.Err == nil) != (was.Err == nil) {
		c.changed.notify()
	}
}

// lost returns why what the page shows may be out of date, or nil.
func (c *cluster) lost() error {
	return cmp.Or(c.user.Load().Err, c.policies.lost(), c.tools.lost(), c.runners.lost(), c.sessions.lost(), c.approvals.lost())
}

// definitions are the Tools, policies and runners, of files or of a cluster.
type definitions struct {
	// version grows with each change.
	version  int64
	policies []v1alpha1.ToolTierPolicy
	warnings []string
	// resources copies every Tool, so it is called only when something has to be worked out again.
	resources func() *manifest.Resources
}

func (c *cluster) definitions() result[definitions] {
	// The versions are read first, so that a change meanwhile is worked out again.
	tools, policies, runners := c.tools.state(), c.policies.state(), c.runners.state()
	return result[definitions]{
		Ready: tools.Ready && policies.Ready && runners.Ready, Err: cmp.Or(policies.Err, tools.Err, runners.Err),
		Value: definitions{version: tools.Value + policies.Value + runners.Value, policies: c.policies.list().Value, resources: func() *manifest.Resources {
			return &manifest.Resources{Namespace: c.Name, Tools: c.tools.list().Value, Policies: c.policies.list().Value, Runners: c.runners.list().Value}
		}},
	}
}
