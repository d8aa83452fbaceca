// Package webhook gives a pod that names a policy its snapshot and its gateway.
package webhook

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/internal/guest"
	"github.com/toolcrib/toolcrib/controllers/internal/workload"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// Path is the route that the chart's MutatingWebhookConfiguration calls.
const Path = "/inject"

// Injector admits labelled pods. It writes nothing, so every replica serves it.
type Injector struct {
	Cached, Live client.Reader
	Settings     workload.Settings
}

// NewInjector returns an Injector that reads through mgr.
func NewInjector(mgr ctrl.Manager, settings workload.Settings) (*Injector, error) {
	// A replica that does not lead runs no reconciler that would start this watch.
	_, err := mgr.GetCache().GetInformer(context.Background(), &v1alpha1.ToolTierPolicy{})
	return &Injector{Cached: mgr.GetCache(), Live: mgr.GetAPIReader(), Settings: settings}, err
}

// Handle answers the creation of a pod with a patch, or with a refusal that names the fix.
func (i *Injector) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	name, labelled := pod.Labels[v1alpha1.PolicyLabel]
	if !labelled {
		return admission.Allowed("")
	}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return admission.Denied(fmt.Sprintf("the label %s is %.70q: set it to the name of a ToolTierPolicy, or remove it", v1alpha1.PolicyLabel, name))
	}
	pod.Namespace = request.Namespace
	steps := annotateFromLabels(&pod)
	policy, refusal, err := i.allowedPolicy(ctx, &pod)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("read ToolTierPolicy %q: %w", name, err))
	} else if refusal != "" {
		return admission.Denied(refusal)
	}
	view, err := compile.RequestFromAnnotations(pod.Annotations)
	others, badOthers := compile.OtherRequests(v1alpha1.OtherModelsAnnotation, pod.Annotations[v1alpha1.OtherModelsAnnotation])
	if err := cmp.Or(err, badOthers); err != nil {
		return admission.Denied("the annotation " + err.Error())
	}
	limits, err := workload.ReadLimits(ctx, i.Live, request.Namespace)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	add := newInjection(&pod, policy, view.Name(), i.Settings, limits)
	add.addModels(others)
	if err := add.fits(&pod); err != nil {
		return admission.Denied(err.Error())
	}
	// A Job counts the restarts of such a pod's containers as failures, so it must not risk one.
	add.useHook = add.hasGateway() && pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure && i.hasViews(ctx, pod.Namespace, add)
	response := admission.Allowed("").WithWarnings(warnings(&pod, policy, append(others, view))...)
	if steps = append(steps, add.patch(&pod)...); len(steps) > 0 {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		if response.Patch, err = json.Marshal(steps); err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
	}
	return response
}

// hasViews reports whether every view that a pod mounts is known to be published.
func (i *Injector) hasViews(ctx context.Context, namespace string, add injection) bool {
	for _, view := range append([]string{add.view}, add.otherViews...) {
		configMap := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
		if i.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha1.ViewConfigMapName(add.mountName, view)}, configMap) != nil {
			return false
		}
	}
	return true
}

// allowedPolicy returns the pod's policy, or else why it cannot have it. A pod that is refused does not learn what another namespace holds.
func (i *Injector) allowedPolicy(ctx context.Context, pod *corev1.Pod) (_ *v1alpha1.ToolTierPolicy, refusal string, _ error) {
	key := owned.PolicyOf(pod)
	if len(validation.IsDNS1123Label(key.Namespace)) > 0 {
		return nil, fmt.Sprintf("the annotation %s is %.70q: set it to the name of a namespace, or remove it", v1alpha1.PolicyNamespaceAnnotation, key.Namespace), nil
	}
	policy, err := i.policy(ctx, key)
	if key.Namespace == pod.Namespace {
		if apierrors.IsNotFound(err) {
			return nil, fmt.Sprintf("namespace %s has no ToolTierPolicy %q: create it first, or correct the pod's %s label", key.Namespace, key.Name, v1alpha1.PolicyLabel), nil
		}
		return policy, "", err
	}
	allowed := false
	if err == nil {
		allowed, err = guest.Allows(ctx, i.Live, policy, pod.Namespace)
	}
	// The operator is forbidden to read a namespace that it does not watch.
	if !allowed && (err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
		return nil, fmt.Sprintf("namespace %s has no ToolTierPolicy %q whose allowedNamespaces picks namespace %s: ask its owner, or correct the pod's %s annotation",
			key.Namespace, key.Name, pod.Namespace, v1alpha1.PolicyNamespaceAnnotation), nil
	}
	return policy, "", err
}

// policy asks the API server before giving up, as one `kubectl apply` often makes the policy and the pod.
func (i *Injector) policy(ctx context.Context, key client.ObjectKey) (*v1alpha1.ToolTierPolicy, error) {
	var policy v1alpha1.ToolTierPolicy
	if i.Cached.Get(ctx, key, &policy) == nil {
		return &policy, nil
	}
	return &policy, i.Live.Get(ctx, key, &policy)
}
