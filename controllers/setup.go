package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	server "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/toolcrib/toolcrib/controllers/approval"
	"github.com/toolcrib/toolcrib/controllers/gateway"
	"github.com/toolcrib/toolcrib/controllers/internal/signer"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/controllers/policy"
	"github.com/toolcrib/toolcrib/controllers/runner"
	"github.com/toolcrib/toolcrib/controllers/session"
	"github.com/toolcrib/toolcrib/controllers/source"
	"github.com/toolcrib/toolcrib/controllers/users"
	"github.com/toolcrib/toolcrib/controllers/webhook"
	protocol "github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Options configure the operator's parts.
type Options struct {
	Pods    PodOptions
	Webhook WebhookOptions
	// Sessions says where gateways ask for their sessions' pods.
	Sessions SessionOptions
	// These are the only hosts that the operator calls, besides the API server and the issuer of its tokens.
	EmbeddingHosts, NotifyHosts, IssuerHosts []string
	// EmbeddingsServer is for the policies that name no service, and may be called too.
	EmbeddingsServer policy.EmbeddingsServer
}

// PodOptions are the installer's choices for gateways and runners.
type PodOptions struct {
	// Image is Toolcrib's own.
	Image      string
	PullPolicy corev1.PullPolicy
	// PullSecrets must exist in each pod's own namespace.
	PullSecrets []string
	// Env is given to gateways and runners.
	Env []corev1.EnvVar
	// A metrics port is not served when 0.
	GatewayMetricsPort, RunnerMetricsPort int32
}

func (o PodOptions) settings(metricsPort int32) workload.Settings {
	return workload.Settings{Image: o.Image, PullPolicy: o.PullPolicy, PullSecrets: o.PullSecrets, Env: o.Env, MetricsPort: metricsPort}
}

// WebhookOptions say where the webhook listens, and with which certificate.
type WebhookOptions struct {
	Host string
	// Port is 0 for no webhook.
	Port int
	// CertDir holds tls.crt and tls.key. Without it, the operator keeps a certificate of its own.
	CertDir string
	// Service is what that certificate is for, and shares its name with the MutatingWebhookConfiguration.
	Service client.ObjectKey
}

// SessionOptions say where the operator listens for gateways.
type SessionOptions struct {
	// Listen is an address, and URL is how gateways reach it.
	Listen, URL string
}

// Setup adds the whole operator to the manager.
func (m *Manager) Setup(ctx context.Context, o Options) error {
	keys, err := signer.New(m, 0)
	if err != nil {
		return err
	}
	key, err := session.LoadKey(ctx, m.GetAPIReader(), m.GetClient(), o.Webhook.Service)
	if err != nil {
		return err
	}
	endpoint := snapshot.Operator{URL: o.Sessions.URL, Key: string(protocol.PublicKeyOf(key))}
	runners := o.Pods.settings(o.Pods.RunnerMetricsPort)
	routes := http.NewServeMux()
	userKeys, err := users.Setup(m, o.IssuerHosts, routes)
	if err != nil {
		return err
	}
	return errors.Join(
		policy.Setup(m, policy.Options{RunnerPods: m.RunnerPods, Endpoint: endpoint, EmbeddingHosts: o.EmbeddingHosts, EmbeddingsServer: o.EmbeddingsServer}),
		runner.Setup(m, runner.Options{
			Settings: runners, RunnerPods: m.RunnerPods, Signer: keys, OperatorKey: endpoint.Key, OperatorURL: endpoint.URL, OperatorNamespace: o.Webhook.Service.Namespace,
		}),
		source.Setup(m, source.Options{RunnerPods: m.RunnerPods, Key: key}),
		session.Setup(m, session.Options{Settings: runners, RunnerPods: m.RunnerPods, Signer: keys, Users: userKeys, Key: key, Listen: o.Sessions.Listen, Routes: routes}),
		approval.Setup(m, approval.Options{Signer: keys, Key: key, NotifyHosts: o.NotifyHosts, Routes: routes}),
		gateway.Setup(m, o.Pods.settings(o.Pods.GatewayMetricsPort)),
		m.setupWebhook(o),
		m.AddHealthzCheck("ping", healthz.Ping),
		m.AddReadyzCheck("caches", m.checkCaches),
	)
}

func (m *Manager) checkCaches(request *http.Request) error {
	if !m.GetCache().WaitForCacheSync(request.Context()) {
		return errors.New("the caches are still filling")
	}
	return nil
}

func (m *Manager) setupWebhook(o Options) error {
	if o.Webhook.Port == 0 {
		return nil
	}
	injector, err := webhook.NewInjector(m, o.Pods.settings(o.Pods.GatewayMetricsPort))
	if err != nil {
		return fmt.Errorf("watch ToolTierPolicies (are the CRDs installed?): %w", err)
	}
	options := server.Options{Host: o.Webhook.Host, Port: o.Webhook.Port, CertDir: o.Webhook.CertDir}
	hasCertificate := healthz.Ping
	if o.Webhook.CertDir == "" {
		certificate, err := m.keepCertificate(o.Webhook.Service)
		if err != nil {
			return err
		}
		options.TLSOpts = append(options.TLSOpts, func(c *tls.Config) { c.GetCertificate = certificate.Get })
		hasCertificate = certificate.Check
	}
	listener := server.NewServer(options)
	listener.Register(webhook.Path, &server.Admission{Handler: injector})
	listens := listener.StartedChecker()
	return errors.Join(m.Add(listener), m.AddReadyzCheck("webhook", func(request *http.Request) error {
		if err := hasCertificate(request); err != nil {
			return err
		}
		return listens(request)
	}))
}

func (m *Manager) keepCertificate(service client.ObjectKey) (*webhook.Certificate, error) {
	certificate := &webhook.Certificate{Service: service}
	objects, err := addCache(m, certificate.CacheOptions())
	if err != nil {
		return nil, err
	}
	return certificate, certificate.Setup(m, objects)
}
