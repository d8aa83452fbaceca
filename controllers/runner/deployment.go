package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/runnerpod"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// A Deployment's annotations record what the operator last wrote. Comparing
// with what it would write now could not tell its own upgrade from a user's
// edit, nor the API server's defaults from drift.
const (
	// templateAnnotation is the pod template. It is kept until the pods have to restart anyway.
	templateAnnotation = "toolcrib.dev/template"
	// sourceAnnotation is the digest of that template, and of what it was made from.
	sourceAnnotation = "toolcrib.dev/source"
	// replicasAnnotation is the ToolRunner's count, so that only a change of it overrides an autoscaler's.
	replicasAnnotation = "toolcrib.dev/replicas"
	// generationAnnotation is the generation that the write gave. Any later one is somebody else's edit.
	generationAnnotation = "toolcrib.dev/generation"
)

// restartAnnotation is what `kubectl rollout restart` puts on a pod template.
const restartAnnotation = "kubectl.kubernetes.io/restartedAt"

// shapeDeployment makes d the runner's Deployment. It leaves one that already is untouched.
func shapeDeployment(d *appsv1.Deployment, runner *v1alpha1.ToolRunner, render func() (corev1.PodTemplateSpec, error)) error {
	replicas := *cmp.Or(runner.Spec.Replicas, new(int32(1)))
	scaled := d.Annotations[replicasAnnotation] != strconv.Itoa(int(replicas))
	recorded, source := d.Annotations[templateAnnotation], d.Annotations[sourceAnnotation]
	// Pods that are refused may meet the namespace's new rules when they are described afresh.
	if source != sourceDigest(d, runner) || deploymentCondition(d, appsv1.DeploymentReplicaFailure).Status == corev1.ConditionTrue {
		if err := recordTemplate(d, runner, render); err != nil {
			return err
		}
	}
	outdated := d.Annotations[sourceAnnotation] != source || d.Annotations[templateAnnotation] != recorded
	edited := d.Annotations[generationAnnotation] != strconv.FormatInt(d.Generation, 10)
	if !scaled && !outdated && !edited {
		return nil
	}
	var previous, template corev1.PodTemplateSpec
	_ = json.Unmarshal([]byte(recorded), &previous) // A new Deployment has none.
	if err := json.Unmarshal([]byte(d.Annotations[templateAnnotation]), &template); err != nil {
		return fmt.Errorf("read the annotation %s: %w", templateAnnotation, err)
	}
	// Tools restart pods by annotating the template, and undoing that would restart them again.
	for key, value := range d.Spec.Template.Annotations {
		if _, wasOurs := previous.Annotations[key]; !wasOurs {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, key, cmp.Or(template.Annotations[key], value))
		}
	}
	if scaled {
		d.Spec.Replicas = &replicas
	}
	d.Spec = appsv1.DeploymentSpec{
		Replicas:             d.Spec.Replicas,
		Selector:             &metav1.LabelSelector{MatchLabels: runnerpod.Selector(runner)},
		Template:             template,
		Strategy:             strategy(runner),
		RevisionHistoryLimit: new(int32(2)),
	}
	d.Annotations[replicasAnnotation] = strconv.Itoa(int(replicas))
	// A write that changes a Deployment's annotations raises its generation by one.
	d.Annotations[generationAnnotation] = strconv.FormatInt(d.Generation+1, 10)
	return nil
}

func recordTemplate(d *appsv1.Deployment, runner *v1alpha1.ToolRunner, render func() (corev1.PodTemplateSpec, error)) error {
	template, err := render()
	if err != nil {
		return err
	}
	data, err := json.Marshal(template)
	if err != nil {
		return fmt.Errorf("encode the pod template: %w", err)
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, templateAnnotation, string(data))
	d.Annotations[sourceAnnotation] = sourceDigest(d, runner)
	return nil
}

// sourceDigest also covers a manual restart, which is how a runner moves to the operator's new version.
func sourceDigest(d *appsv1.Deployment, runner *v1alpha1.ToolRunner) string {
	// Kubernetes' types always encode.
	data, _ := json.Marshal([]any{runnerpod.PodFields(runner), d.Spec.Template.Annotations[restartAnnotation], d.Annotations[templateAnnotation]})
	return catalog.Digest(data)
}

func strategy(runner *v1alpha1.ToolRunner) appsv1.DeploymentStrategy {
	surge, unavailable := intstr.FromString("25%"), intstr.FromInt32(0)
	if runner.Spec.Workspace.ClaimName != "" {
		// A new pod on another node may not get the volume until the old one has gone.
		surge, unavailable = intstr.FromInt32(0), intstr.FromInt32(1)
	}
	return appsv1.DeploymentStrategy{
		Type:          appsv1.RollingUpdateDeploymentStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge, MaxUnavailable: &unavailable},
	}
}
