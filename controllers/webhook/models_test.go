package webhook

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
)

func withOtherModels(policy, models string) *corev1.Pod {
	pod := agent(policy)
	pod.Annotations = map[string]string{v1alpha1.OtherModelsAnnotation: models}
	return pod
}

func TestOtherModelsAreMountedAndWaitedFor(t *testing.T) {
	i := newInjector()
	for _, policy := range []string{"coding", "files"} {
		pod := i.inject(t, withOtherModels(policy, " openai/gpt-5 ,\n$(HOME), openai/gpt-5,"))
		first, second := compile.ViewRequest{Model: "openai/gpt-5"}.Name(), compile.ViewRequest{Model: "$(HOME)"}.Name()
		sources := pod.Spec.Volumes[0].Projected.Sources
		source, args := sources[len(sources)-2].ConfigMap, pod.Spec.InitContainers[0].Args
		if source.Name != v1alpha1.ViewConfigMapName(policy, first) || source.Items[0] != (corev1.KeyToPath{Key: "tools.json", Path: "models/openai/gpt-5/tools.json"}) {
			t.Errorf("%s mounts %+v", policy, source)
		}
		if !slices.Equal(args[len(args)-2:], []string{"--other-model=openai/gpt-5", "--other-model=$$(HOME)"}) || pod.Annotations[v1alpha1.OtherViewsAnnotation] != first+","+second {
			t.Errorf("%s has %q and %v", policy, args, pod.Annotations)
		}

		delete(pod.Annotations, v1alpha1.OtherModelsAnnotation)
		if copied := i.inject(t, pod); copied.Annotations[v1alpha1.OtherViewsAnnotation] != "" || strings.Contains(string(encode(t, copied.Spec)), "gpt-5") {
			t.Errorf("a copy with one model has %s", encode(t, copied))
		}
	}
}

func TestOtherModelsThatCannotBeMountedAreRefused(t *testing.T) {
	for _, models := range []string{"../a", "/a", "a/", ".", "a/tools.json", strings.Repeat("a", 254), "a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q"} {
		response := newInjector().review(encode(t, withOtherModels("coding", models)))
		if response.Allowed || !strings.Contains(response.Result.Message, v1alpha1.OtherModelsAnnotation) {
			t.Errorf("%s: got %+v", models, response.Result)
		}
	}
}
