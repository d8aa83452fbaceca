package charts_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/controllers/testenv"
)

func TestTheEmbeddingsServerIsRestrictedAndServesOneModel(t *testing.T) {
	env := testenv.New(t)
	env.Restrict()
	var lastPod labels.Set
	for values, argument := range map[string]string{
		"embeddings.server.enabled=true": "--hf-repo second-state/",
		"embeddings.server.enabled=true,embeddings.server.model.file=a.gguf,embeddings.server.model.volume.persistentVolumeClaim.claimName=models": "--model /models/a.gguf",
	} {
		objects := byName(t, template(t, "--set", values))
		var server, operator appsv1.Deployment
		var service, operatorService corev1.Service
		for name, into := range map[string]any{
			"Deployment/toolcrib-embeddings": &server, "Service/toolcrib-embeddings": &service, "Deployment/toolcrib": &operator, "Service/toolcrib": &operatorService,
		} {
			env.Must(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(objects[name].Object, into, true))
		}
		pod := corev1.Pod{ObjectMeta: server.Spec.Template.ObjectMeta, Spec: server.Spec.Template.Spec}
		pod.Name, pod.Namespace = "server", env.Namespace
		env.Must(env.Client.Create(t.Context(), &pod, client.DryRunAll))

		selects, own := labels.SelectorFromSet(service.Spec.Selector), labels.Set(pod.Labels)
		if !selects.Matches(own) || selects.Matches(lastPod) || labels.SelectorFromSet(operatorService.Spec.Selector).Matches(own) {
			t.Errorf("the Service selects %v, and the pod has %v", selects, own)
		}
		args := strings.Join(append(pod.Spec.Containers[0].Args, operator.Spec.Template.Spec.Containers[0].Args...), " ")
		if !strings.Contains(args, argument) || !strings.Contains(args, "--embeddings-url=http://"+service.Name+"."+service.Namespace+".svc:8080/") {
			t.Errorf("%s gives %s", values, args)
		}
		lastPod = own
	}
}
