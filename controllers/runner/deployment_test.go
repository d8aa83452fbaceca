package runner

import (
	"errors"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
)

// If this fails, upgrading to this build restarts every runner. A new field of the spec must be omitted when unset.
func TestADeploymentOfAnEarlierBuildIsLeftAlone(t *testing.T) {
	const (
		storedRunner = `spec: {image: busybox, replicas: 1, limits: {timeout: 10m, keepOutput: 64Ki}, workspace: {setup: [sh]},
  env: [{name: A, value: b}], resources: {limits: {memory: 1Gi}}, tls: {secretName: tls}, placement: {nodeSelector: {a: b, c: d}}}`
		storedDeployment = `
metadata:
  generation: 4
  annotations:
    toolcrib.dev/generation: "4"
    toolcrib.dev/replicas: "1"
    toolcrib.dev/template: '{"spec":{"containers":[{"name":"as that build made it"}]}}'
    toolcrib.dev/source: sha256:ed5efb4c937da1375b45f09c699047ec7935515a17078f5550a82cca200d8d5c`
	)
	var runner v1alpha1.ToolRunner
	var deployment appsv1.Deployment
	if err := errors.Join(yaml.Unmarshal([]byte(storedRunner), &runner), yaml.Unmarshal([]byte(storedDeployment), &deployment)); err != nil {
		t.Fatal(err)
	}
	before := deployment.DeepCopy()
	if err := shapeDeployment(&deployment, &runner, func() (corev1.PodTemplateSpec, error) {
		return runnerpod.Template(&runner, workload.Settings{Image: "toolcrib:next"}, workload.Namespace{})
	}); err != nil || !reflect.DeepEqual(&deployment, before) {
		t.Errorf("the Deployment changed (%v): its source's digest is now %s", err, sourceDigest(before, &runner))
	}
}
