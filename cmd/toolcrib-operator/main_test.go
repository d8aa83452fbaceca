package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/controllers"
)

func parse(args ...string) (parsed settings, err error) {
	command := newCommand(func(_ context.Context, s settings) error {
		parsed = s
		return nil
	})
	command.SetArgs(args)
	command.SetErr(io.Discard)
	err = command.Execute()
	return parsed, err
}

func TestTheShippedArgumentsAreUnderstood(t *testing.T) {
	manifest, err := os.ReadFile("../../config/manager/operator.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var deployment appsv1.Deployment
	for document := range strings.SplitSeq(strings.NewReplacer("$(POD_NAMESPACE)", "system", "$(TOOLCRIB_IMAGE)", "toolcrib:1").Replace(string(manifest)), "---\n") {
		if strings.Contains(document, "kind: Deployment") {
			err = yaml.Unmarshal([]byte(document), &deployment)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	got, err := parse(append(deployment.Spec.Template.Spec.Containers[0].Args,
		"--watch-namespaces=a", "--watch-namespaces=b", "--pod-env=OTEL_RESOURCE_ATTRIBUTES=k=v,l=w", "--image-pull-secrets=registry",
		"--embedding-hosts=tei:8080", "--gateway-metrics-port=9090", "--runner-metrics-port=9091")...)
	if err != nil {
		t.Fatal(err)
	}
	home := client.ObjectKey{Namespace: "system", Name: "toolcrib"}
	want := settings{
		manager: controllers.ManagerOptions{Namespaces: []string{"a", "b"}, Lease: home, MetricsAddress: ":8080", HealthAddress: ":8081"},
		parts: controllers.Options{
			Pods: controllers.PodOptions{
				Image: "toolcrib:1", PullPolicy: corev1.PullIfNotPresent, PullSecrets: []string{"registry"},
				Env:                []corev1.EnvVar{{Name: "OTEL_RESOURCE_ATTRIBUTES", Value: "k=v,l=w"}},
				GatewayMetricsPort: 9090, RunnerMetricsPort: 9091,
			},
			Webhook:        controllers.WebhookOptions{Port: 10250, Service: home},
			Sessions:       controllers.SessionOptions{Listen: ":8444", URL: "https://toolcrib.system.svc:8444"},
			EmbeddingHosts: []string{"tei:8080"},
		},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(settings{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNarrationIsLeftForTheDebugLevel(t *testing.T) {
	for level, want := range map[slog.Level]int{slog.LevelInfo: 2, slog.LevelDebug: 3} {
		var out strings.Builder
		logger := newLogger(&out, level).With("controller", "tool")
		logger.Info("Starting EventSource")
		logger.Error("Starting failed")
		logger.Info("published")
		if got := strings.Count(out.String(), "\n"); got != want {
			t.Errorf("at %s, %d lines, want %d: %s", level, got, want, &out)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for flag, want := range map[string]string{
		"--image=":                    "set --image",
		"--image-pull-policy=always":  "--image-pull-policy",
		"--watch-namespaces=a,":       "--watch-namespaces",
		"--webhook-listen=9443":       "--webhook-listen",
		"--pod-env=OTEL":              "--pod-env",
		"--runner-metrics-port=70000": "metrics port",
		"--log-level=loud":            "--log-level",
	} {
		if _, err := parse("--image=toolcrib:1", flag); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", flag, err, want)
		}
	}
}
