package webhook

import (
	"bytes"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/toolcrib/toolcrib/controllers/internal/benign"
)

// A server-side apply, unlike a plain creation, can be limited to a name. Setting an owner takes delete.
// +kubebuilder:rbac:roleName=home,groups="",resources=secrets,resourceNames=FULLNAME-webhook,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:roleName=cluster,groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations,resourceNames=FULLNAME,verbs=get;list;watch;patch

const (
	day          = 24 * time.Hour
	caLifetime   = 3650 * day
	certLifetime = 365 * day
	renewBefore  = 90 * day
	checkEvery   = time.Hour

	caName = "toolcrib-webhook-ca"
	caCert = "ca.crt"
	caKey  = "ca.key"
)

// Certificate keeps the webhook's certificate in a Secret, renews it, and keeps
// its authority in the webhook's configuration. Every replica does so, and they
// all serve whatever the Secret holds.
//
// cert-controller makes and checks the certificates. Its own loop is not used,
// because it watches every Secret of the namespace, and waits for the kubelet
// to mount the result, which takes a minute.
type Certificate struct {
	// Service is the webhook's. The MutatingWebhookConfiguration has the same name.
	Service client.ObjectKey

	reader  client.Reader
	writer  client.Writer
	serving atomic.Pointer[tls.Certificate]
	trusted atomic.Bool
}

// CacheOptions select the only two objects that the Certificate may read.
func (c *Certificate) CacheOptions() cache.Options {
	return cache.Options{
		ReaderFailOnMissingInformer: true,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {
				Namespaces: map[string]cache.Config{c.Service.Namespace: {}},
				Field:      fields.OneTermEqualSelector("metadata.name", c.secret().Name),
			},
			&admissionv1.MutatingWebhookConfiguration{}: {Field: fields.OneTermEqualSelector("metadata.name", c.Service.Name)},
		},
	}
}

// Setup adds the reconciler. objects must have been made with CacheOptions.
func (c *Certificate) Setup(mgr ctrl.Manager, objects cache.Cache) error {
	c.reader, c.writer = objects, mgr.GetClient()
	wake := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: c.secret()}}
	})
	return ctrl.NewControllerManagedBy(mgr).Named("certificate").
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		WatchesRawSource(source.Kind[client.Object](objects, &corev1.Secret{}, wake)).
		WatchesRawSource(source.Kind[client.Object](objects, &admissionv1.MutatingWebhookConfiguration{}, wake)).
		Complete(benign.Reconciler(c))
}

// Get is a tls.Config's GetCertificate.
func (c *Certificate) Get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := c.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

// Check fails until the API server has been told to trust the certificate.
func (c *Certificate) Check(*http.Request) error {
	if !c.trusted.Load() {
		return fmt.Errorf("the MutatingWebhookConfiguration %s does not trust the certificate yet", c.Service.Name)
	}
	return nil
}

// Reconcile takes one step: it renews the Secret, or else puts it to use.
func (c *Certificate) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	var configuration admissionv1.MutatingWebhookConfiguration
	if err := c.reader.Get(ctx, client.ObjectKey{Name: c.Service.Name}, &configuration); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var secret corev1.Secret
	if err := c.reader.Get(ctx, c.secret(), &secret); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	renewed, err := renew(secret.Data, c.Service.Name+"."+c.Service.Namespace+".svc", time.Now())
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("make the webhook's certificate: %w", err)
	}
	if renewed != nil {
		return ctrl.Result{}, c.store(ctx, renewed, &configuration)
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return ctrl.Result{}, err
	}
	c.serving.Store(&pair)
	if err := c.trust(ctx, &configuration, secret.Data[caCert]); err != nil {
		return ctrl.Result{}, err
	}
	c.trusted.Store(true)
	return ctrl.Result{RequeueAfter: checkEvery}, nil
}

func (c *Certificate) secret() client.ObjectKey {
	return client.ObjectKey{Namespace: c.Service.Namespace, Name: c.Service.Name + "-webhook"}
}

// store writes all of the Secret at once, so that of two replicas the later simply wins.
// It is not among the chart's objects, where each upgrade or GitOps sync could
// empty it; it is deleted with its owner at an uninstall.
func (c *Certificate) store(ctx context.Context, data map[string][]byte, owner client.Object) error {
	secret := corev1apply.Secret(c.secret().Name, c.secret().Namespace).WithData(data).
		WithOwnerReferences(metav1apply.OwnerReference().
			WithAPIVersion(admissionv1.SchemeGroupVersion.String()).WithKind("MutatingWebhookConfiguration").
			WithName(owner.GetName()).WithUID(owner.GetUID()))
	return c.writer.Apply(ctx, secret, client.ForceOwnership)
}

func (c *Certificate) trust(ctx context.Context, configuration *admissionv1.MutatingWebhookConfiguration, ca []byte) error {
	before, changed := configuration.DeepCopy(), false
	for i := range configuration.Webhooks {
		config := &configuration.Webhooks[i].ClientConfig
		changed = changed || !bytes.Equal(config.CABundle, ca)
		config.CABundle = ca
	}
	if !changed {
		return nil
	}
	return c.writer.Patch(ctx, configuration, client.StrategicMergeFrom(before))
}

// renew returns a Secret's new data, or nil if the old is good for a while yet.
// It keeps the authority as long as it can, so that renewing interrupts nothing.
func renew(data map[string][]byte, dnsName string, now time.Time) (map[string][]byte, error) {
	lasts := func(cert, key, name string) bool {
		valid, _ := rotator.ValidCert(data[caCert], data[cert], data[key], name, nil, now.Add(renewBefore))
		return valid
	}
	issuer := rotator.CertRotator{CAName: caName, CAOrganization: "toolcrib", DNSName: dnsName,
		ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	// The API server's clock may be behind.
	begin := now.Add(-time.Hour)

	ca, err := parseAuthority(data)
	if err != nil || !lasts(caCert, caKey, caName) {
		if ca, err = issuer.CreateCACert(begin, now.Add(caLifetime)); err != nil {
			return nil, err
		}
	} else if lasts(corev1.TLSCertKey, corev1.TLSPrivateKeyKey, dnsName) {
		return nil, nil
	}
	cert, key, err := issuer.CreateCertPEM(ca, begin, now.Add(certLifetime))
	return map[string][]byte{caCert: ca.CertPEM, caKey: ca.KeyPEM, corev1.TLSCertKey: cert, corev1.TLSPrivateKeyKey: key}, err
}

func parseAuthority(data map[string][]byte) (*rotator.KeyPairArtifacts, error) {
	pair, err := tls.X509KeyPair(data[caCert], data[caKey])
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(*rsa.PrivateKey)
	if !ok {
		return nil, errors.New("the authority's key is not RSA")
	}
	return &rotator.KeyPairArtifacts{Cert: pair.Leaf, Key: key, CertPEM: data[caCert], KeyPEM: data[caKey]}, nil
}
