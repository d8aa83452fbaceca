package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/store"
)

var errNoCluster = errors.New("no cluster is configured: set KUBECONFIG")

// orFiles offers -f as a way out of a failure to read the cluster, where files can stand in for it.
func orFiles(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoCluster) || errors.Is(err, admin.ErrNotInstalled):
		return fmt.Errorf("%w, or give files with -f", err)
	}
	return fmt.Errorf("%w (-f reads files instead)", err)
}

// cluster is what kubectl's flags choose.
type cluster struct {
	kubeconfig  string
	kubeContext string
	namespace   string
}

// clusterOf returns the cluster and the namespace to which resources belong.
// As with kubectl, the kubeconfig's namespace is for those that name none.
func (c *cluster) clusterOf(r *manifest.Resources) cluster {
	where := *c
	if !r.NamespaceIsAssumed {
		where.namespace = r.Namespace
	}
	return where
}

func (c *cluster) loadingRules() *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return rules
}

// config returns the way to the API server, and the namespace to use.
func (c *cluster) config() (*rest.Config, string, error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.kubeContext}
	overrides.Context.Namespace = c.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.loadingRules(), overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errNoCluster
	} else if err != nil {
		return nil, "", err
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, "", err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	return config, namespace, nil
}

// connect returns a client for Toolcrib's and the core resources, and the namespace to use.
func (c *cluster) connect() (client.Client, string, error) {
	config, namespace, err := c.config()
	if err != nil {
		return nil, "", err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, "", err
	}
	kube, err := client.New(config, client.Options{Scheme: scheme})
	return kube, namespace, err
}

// list reads the namespace's resources of some kinds. Commands name only those
// that they need, since Tools can be thousands and a CronJob has few rights.
func (c *cluster) list(ctx context.Context, kinds ...string) (*manifest.Resources, error) {
	config, namespace, err := c.config()
	if err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion, config.NegotiatedSerializer = "/apis", &v1alpha1.GroupVersion, clientscheme.Codecs.WithoutConversion()
	api, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	var tools v1alpha1.ToolList
	var policies v1alpha1.ToolTierPolicyList
	var runners v1alpha1.ToolRunnerList
	lists := map[string]struct {
		resource string
		into     any
	}{manifest.ToolKind: {"tools", &tools}, manifest.PolicyKind: {"tooltierpolicies", &policies}, manifest.RunnerKind: {"toolrunners", &runners}}
	for _, kind := range kinds {
		// The typed client would wait for the whole list, and then scan it four times.
		body, err := api.Get().Namespace(namespace).Resource(lists[kind].resource).Stream(ctx)
		if err == nil {
			err = errors.Join(json.UnmarshalRead(body, lists[kind].into), body.Close())
		}
		if apierrors.IsNotFound(err) {
			return nil, admin.ErrNotInstalled
		} else if err != nil {
			return nil, fmt.Errorf("read the cluster: %w", err)
		}
	}
	return &manifest.Resources{Namespace: namespace, Tools: tools.Items, Policies: policies.Items, Runners: runners.Items}, nil
}

// followCluster makes c's revision the one that the operator serves, which a
// pin or a last good definition can set apart from the Tools as they are now.
// It returns that revision's number, or 0 if it is not published yet.
func (s *source) followCluster(ctx context.Context, c *compiled) (int64, error) {
	status, pin := c.Policy.Status, c.Policy.Spec.PinnedRevision
	if pin == "" && status.Digest == c.Revision.Digest {
		return status.Revision, nil
	}
	r, err := s.revisionsOf(ctx, c.Policy)
	if err != nil {
		return 0, err
	}
	state, err := store.Resolve(c.Policy, r.history, func(record store.Record) (*compile.Revision, error) { return r.reader.Read(ctx, record) })
	served := state.Served
	switch {
	case err != nil:
		return 0, err
	case state.PinError != nil && served.Content == nil:
		return 0, fmt.Errorf("policy %q serves nothing: it is pinned, but %w", c.Policy.Name, state.PinError)
	case state.PinError != nil:
		c.Warnings = append(c.Warnings, fmt.Sprintf("policy %q is pinned, but %v: revision %d is still served", c.Policy.Name, state.PinError, served.Number))
	}
	if pin != "" {
		c.Revision = served.Content.Restrict(c.Policy, c.Tools)
		return served.Number, nil
	}
	c.Revision, c.Problems, err = s.compiler().Revise(c.Policy, c.Tools, served.Content)
	if c.Revision = c.Revision.WithInstructions(c.Runners); err != nil || c.Revision.Digest == served.Digest {
		return served.Number, err
	}
	c.Warnings = append(c.Warnings, fmt.Sprintf("the operator has not published this state of policy %q yet", c.Policy.Name))
	return 0, nil
}
