package review

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/store/owned"
)

// writtenAnnotation holds a written, as JSON.
const writtenAnnotation = "toolcrib.dev/import-written"

// written is what the operator last wrote to a Tool, which tells its own work from a person's.
type written struct {
	// Name differs in a copy.
	Name       string   `json:"name"`
	Generation int64    `json:"generation"`
	Spec       string   `json:"spec"`
	Labels     []string `json:"labels"`
}

func writtenTo(tool *v1alpha1.Tool) (w written) {
	_ = json.Unmarshal([]byte(tool.Annotations[writtenAnnotation]), &w) // A Tool that a person wrote has none.
	return w
}

func exactDigest(spec *v1alpha1.ToolSpec) string {
	data, _ := json.Marshal(spec) // Kubernetes' types always encode.
	if stored, err := schema.Canonical(data); err == nil {
		data = stored // Kubernetes sorts the keys of a structured field.
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}

// IsImported reports whether the runner's import made a Tool, and nobody has edited its spec since. Either sign is
// enough: restoring a backup resets the generation, and an admission rule can change the spec that was sent.
func IsImported(runner *v1alpha1.ToolRunner, tool *v1alpha1.Tool) bool {
	if !owned.BelongsTo(runner, tool) {
		return false
	}
	w := writtenTo(tool)
	return w.Name == tool.Name && (w.Generation == tool.Generation || w.Spec == exactDigest(&tool.Spec))
}

// Writes are what make a namespace's Tools follow a plan.
type Writes struct{ Create, Update, Delete []*v1alpha1.Tool }

// Writes changes no spec that a person wrote, and none of existing.
func (p Plan) Writes(runner *v1alpha1.ToolRunner, existing []v1alpha1.Tool) Writes {
	var writes Writes
	imported := map[string]*v1alpha1.Tool{}
	for i := range existing {
		if tool := &existing[i]; IsImported(runner, tool) {
			imported[tool.Name] = tool
		} else if owned.BelongsTo(runner, tool) && tool.Annotations[writtenAnnotation] != "" {
			writes.Update = append(writes.Update, released(runner, tool))
		}
	}
	for i := range p.Tools {
		want := &p.Tools[i]
		if have := imported[want.Name]; have == nil {
			writes.Create = append(writes.Create, updated(runner, &v1alpha1.Tool{ObjectMeta: metav1.ObjectMeta{Namespace: want.Namespace, Name: want.Name}}, want))
		} else if tool := updated(runner, have, want); !equality.Semantic.DeepEqual(tool.ObjectMeta, have.ObjectMeta) {
			writes.Update = append(writes.Update, tool)
		}
		delete(imported, want.Name)
	}
	for _, tool := range imported {
		if tool.DeletionTimestamp == nil {
			writes.Delete = append(writes.Delete, tool)
		}
	}
	return writes
}

// updated returns have with want's spec and labels. It keeps the labels and annotations that others added.
func updated(runner *v1alpha1.ToolRunner, have, want *v1alpha1.Tool) *v1alpha1.Tool {
	tool, last := have.DeepCopy(), writtenTo(have)
	next := written{Name: want.Name, Generation: have.Generation, Spec: exactDigest(&want.Spec), Labels: slices.Sorted(maps.Keys(want.Labels))}
	if next.Spec != last.Spec {
		// A write that changes the spec raises the generation by one.
		tool.Spec, next.Generation = want.Spec, have.Generation+1
	}
	maps.DeleteFunc(tool.Labels, func(key, _ string) bool { return slices.Contains(last.Labels, key) })
	tool.Labels, tool.Annotations = labels.Merge(tool.Labels, want.Labels), labels.Merge(tool.Annotations, want.Annotations)
	record, _ := json.Marshal(next) // Strings always encode.
	tool.Annotations[writtenAnnotation] = string(record)
	_ = owned.Claim(runner, tool) // It is new, or the runner's already.
	return tool
}

// released makes a Tool that a person has edited or copied theirs, so that it does not go with the runner.
func released(runner *v1alpha1.ToolRunner, edited *v1alpha1.Tool) *v1alpha1.Tool {
	tool := edited.DeepCopy()
	tool.OwnerReferences = slices.DeleteFunc(tool.OwnerReferences, func(r metav1.OwnerReference) bool {
		return r.Kind == owned.RunnerKind && r.Name == runner.Name && strings.HasPrefix(r.APIVersion, v1alpha1.GroupVersion.Group+"/")
	})
	delete(tool.Labels, owned.OwnerLabel)
	delete(tool.Labels, v1alpha1.ManagedByLabel)
	delete(tool.Annotations, writtenAnnotation)
	return tool
}
