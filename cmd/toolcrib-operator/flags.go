package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/controllers"
)

// settings are the checked flags.
type settings struct {
	manager  controllers.ManagerOptions
	parts    controllers.Options
	logLevel slog.Level
}

// flags hold the settings, and beside them those that need parsing.
type flags struct {
	raw           settings
	home          client.ObjectKey
	leaderElect   bool
	webhookListen string
	podEnv        []string
}

func (f *flags) bind(set *pflag.FlagSet) {
	manager, pods := &f.raw.manager, &f.raw.parts.Pods
	set.StringVar(&f.home.Name, "name", "toolcrib", "name of the operator's Service, Lease and MutatingWebhookConfiguration")
	set.StringVar(&f.home.Namespace, "namespace", "toolcrib-system", "namespace of that Service and Lease")
	set.BoolVar(&f.leaderElect, "leader-elect", false, "reconcile only while holding the Lease; needed with more than one replica")
	set.StringSliceVar(&manager.Namespaces, "watch-namespaces", nil, "namespaces to serve (default all)")
	set.StringVar(&manager.MetricsAddress, "metrics-listen", "", "address for /metrics (default off)")
	set.StringVar(&manager.HealthAddress, "health-listen", "", "address for /healthz and /readyz (default off)")
	set.StringVar(&f.webhookListen, "webhook-listen", ":9443", `address for the webhook, or "" for none`)
	set.StringVar(&f.raw.parts.Webhook.CertDir, "cert-dir", "", "directory with the webhook's tls.crt and tls.key (default: keep a certificate in a Secret)")
	set.StringVar(&f.raw.parts.Sessions.Listen, "sessions-listen", ":8444", "address at which gateways ask for their sessions' pods")
	set.StringVar(&f.raw.parts.Sessions.URL, "sessions-url", "", "how gateways reach that address (default: port 8444 of the operator's Service)")
	set.StringSliceVar(&f.raw.parts.EmbeddingHosts, "embedding-hosts", nil, "hosts of the embedding services that the operator may call")
	set.StringVar(&f.raw.parts.EmbeddingsServer.URL, "embeddings-url", "", "the /v1/embeddings endpoint for policies whose embeddings have no url")
	set.StringVar(&f.raw.parts.EmbeddingsServer.Model, "embeddings-model", "", "the model at that endpoint; a new name has the tools embedded again")
	set.StringSliceVar(&f.raw.parts.NotifyHosts, "notify-hosts", nil, "hosts of the webhooks that the operator may tell of approvals")
	set.StringSliceVar(&f.raw.parts.IssuerHosts, "issuer-hosts", nil, "hosts of the OpenID Connect providers whose keys the operator may fetch")
	set.StringVar(&pods.Image, "image", "", "Toolcrib's image, for gateways and runners (required)")
	set.StringVar((*string)(&pods.PullPolicy), "image-pull-policy", string(corev1.PullIfNotPresent), "pull policy of that image")
	set.StringSliceVar(&pods.PullSecrets, "image-pull-secrets", nil, "Secrets for that image, in each pod's own namespace")
	set.Int32Var(&pods.GatewayMetricsPort, "gateway-metrics-port", 0, "port on which gateways serve /metrics (default off)")
	set.Int32Var(&pods.RunnerMetricsPort, "runner-metrics-port", 0, "port on which runners serve /metrics (default off)")
	set.StringArrayVar(&f.podEnv, "pod-env", nil, "NAME=VALUE for gateways and runners, such as an OTEL_ variable (repeatable)")
	set.TextVar(&f.raw.logLevel, "log-level", slog.LevelInfo, "the least `level` that is logged: debug, info, warn or error")
}

func (f *flags) settings() (settings, error) {
	s := f.raw
	s.parts.Webhook.Service = f.home
	s.parts.Sessions.URL = cmp.Or(s.parts.Sessions.URL, "https://"+f.home.Name+"."+f.home.Namespace+".svc:8444")
	if f.leaderElect {
		s.manager.Lease = f.home
	}
	err := errors.Join(
		checkPods(s.parts.Pods),
		checkNamespaces(s.manager.Namespaces),
		parseEnv(f.podEnv, &s.parts.Pods),
		parseWebhookAddress(f.webhookListen, &s.parts.Webhook),
	)
	return s, err
}

func checkPods(pods controllers.PodOptions) error {
	if pods.Image == "" {
		return errors.New("set --image to Toolcrib's image, which gateways and runners need")
	}
	if policies := []corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}; !slices.Contains(policies, pods.PullPolicy) {
		return fmt.Errorf("--image-pull-policy is %q: write one of %v", pods.PullPolicy, policies)
	}
	for _, port := range []int32{pods.GatewayMetricsPort, pods.RunnerMetricsPort} {
		if port != 0 && len(validation.IsValidPortNum(int(port))) > 0 {
			return fmt.Errorf("a metrics port is %d: write one from 1 to 65535, or 0 for none", port)
		}
	}
	return nil
}

// checkNamespaces also keeps out an empty name, which a cache takes to mean every namespace.
func checkNamespaces(names []string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--watch-namespaces has %q, which is not a namespace's name", name)
		}
	}
	return nil
}

func parseEnv(assignments []string, pods *controllers.PodOptions) error {
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok || len(validation.IsEnvVarName(name)) > 0 {
			return fmt.Errorf("--pod-env is %q: write NAME=VALUE", assignment)
		}
		pods.Env = append(pods.Env, corev1.EnvVar{Name: name, Value: value})
	}
	return nil
}

func parseWebhookAddress(address string, webhook *controllers.WebhookOptions) error {
	if address == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	if len(validation.IsValidPortNum(number)) > 0 {
		return fmt.Errorf("--webhook-listen is %q: write HOST:PORT or :PORT, such as :9443", address)
	}
	webhook.Host, webhook.Port = host, number
	return nil
}
