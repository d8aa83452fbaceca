// Package testenv runs the operator's parts against a real API server, with
// the permissions that the chart gives them and no others.
package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/toolcrib/toolcrib/controllers"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Where config/default installs the operator, and under which name.
const (
	OperatorNamespace = "toolcrib-system"
	OperatorName      = "toolcrib"
)

const usualIssuer = "https://kubernetes.default.svc"

// cluster is the one control plane of a test binary.
type cluster struct {
	*envtest.Environment
	admin client.WithWatch
}

var (
	running *cluster
	// shared starts the control plane on first use, so that a run of unit tests does not wait for it.
	shared = sync.OnceValue(start)
)

// Main runs a package's tests, and then stops the control plane. Call it from TestMain.
// Set TESTENV_LOG to see the operator's log.
func Main(m *testing.M) {
	logger := logr.Discard()
	if os.Getenv("TESTENV_LOG") != "" {
		logger = klog.Background()
	} else {
		klog.SetLogger(logger)
	}
	ctrl.SetLogger(logger)
	code := m.Run()
	if running != nil {
		if err := errors.Join(running.Stop(), os.RemoveAll(running.ControlPlane.APIServer.CertDir)); err != nil {
			fmt.Fprintln(os.Stderr, "stop the control plane:", err)
		}
	}
	os.Exit(code)
}

func start() error {
	scheme, err := controllers.NewScheme()
	if err != nil {
		return err
	}
	environment := &envtest.Environment{
		CRDInstallOptions:        envtest.CRDInstallOptions{Paths: []string{Path("config/crd")}, MaxTime: testkit.Patience},
		ControlPlaneStartTimeout: testkit.Patience,
		ControlPlaneStopTimeout:  testkit.Patience,
		// Tests must never reach a developer's own cluster.
		UseExistingCluster: new(false),
	}
	server := environment.ControlPlane.GetAPIServer()
	// Left to itself, envtest makes new certificates at each restart.
	if server.CertDir, err = os.MkdirTemp("", "toolcrib-testenv-"); err != nil {
		return err
	}
	server.Configure().
		Set("service-cluster-ip-range", "10.0.0.0/16").
		Set("service-account-issuer", usualIssuer).
		// As on OpenShift, where setting an owner takes a permission.
		Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		// Open watches would otherwise hold up a restart for a minute.
		Set("shutdown-watch-termination-grace-period", "1s")
	cfg, err := environment.Start()
	if err != nil {
		return err
	}
	running = &cluster{Environment: environment}
	if running.admin, err = client.NewWithWatch(cfg, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	return running.install("config/default/namespace.yaml", "config/rbac/rbac.yaml")
}

func (c *cluster) install(files ...string) error {
	for _, file := range files {
		data, err := os.ReadFile(Path(file))
		if err != nil {
			return err
		}
		objects, err := Decode(data)
		if err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		for _, object := range objects {
			if err := client.IgnoreAlreadyExists(c.admin.Create(context.Background(), object)); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	return nil
}

// as returns the configuration of a service account's client.
func (c *cluster) as(namespace, account string) *rest.Config {
	cfg := rest.CopyConfig(c.Config)
	cfg.Impersonate.UserName = "system:serviceaccount:" + namespace + ":" + account
	cfg.QPS = -1
	return cfg
}

// Decode returns the objects of a YAML stream.
func Decode(data []byte) ([]*unstructured.Unstructured, error) {
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	var objects []*unstructured.Unstructured
	for {
		var fields map[string]any
		if err := decoder.Decode(&fields); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if fields != nil {
			objects = append(objects, &unstructured.Unstructured{Object: fields})
		}
	}
}

// root is the repository's directory. It is found from the one in which a test starts, as -trimpath hides the source's.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Path returns the absolute path of a file of the repository.
func Path(name string) string { return filepath.Join(root, name) }

// RestartAPIServer stops and starts the API server, which keeps its data and
// its address. A test that calls it must not be parallel.
func RestartAPIServer(t testing.TB) {
	t.Helper()
	server := running.ControlPlane.GetAPIServer()
	if err := errors.Join(server.Stop(), server.Start()); err != nil {
		t.Fatalf("restart the API server: %v", err)
	}
}

// RotateSigningKey restarts the API server with a new key for service-account tokens.
func RotateSigningKey(t testing.TB) {
	t.Helper()
	server := running.ControlPlane.GetAPIServer()
	file := filepath.Join(server.CertDir, "rotated.key")
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err = errors.Join(err, os.WriteFile(file, key, 0o600)); err != nil {
		t.Fatalf("make a signing key: %v", err)
	}
	server.Configure().Set("service-account-signing-key-file", file).Set("service-account-key-file", file)
	RestartAPIServer(t)
}

// UseIssuer restarts the API server with another issuer of service-account tokens, until the test ends.
func UseIssuer(t testing.TB, issuer string) {
	t.Helper()
	arguments := running.ControlPlane.GetAPIServer().Configure()
	t.Cleanup(func() {
		arguments.Set("service-account-issuer", usualIssuer)
		RestartAPIServer(t)
	})
	arguments.Set("service-account-issuer", issuer)
	RestartAPIServer(t)
}
