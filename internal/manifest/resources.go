package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// Resources are Toolcrib's resources in one namespace.
type Resources struct {
	Namespace string
	// NamespaceIsAssumed is set when Namespace is "default" only because nothing names one.
	NamespaceIsAssumed bool

	Tools    []v1alpha1.Tool
	Policies []v1alpha1.ToolTierPolicy
	Runners  []v1alpha1.ToolRunner

	origins map[identity]*Document
}

type identity struct{ kind, name string }

// Origin returns the document of a resource, or nil if it is not from a file.
func (r *Resources) Origin(kind, name string) *Document { return r.origins[identity{kind, name}] }

// Namespaces returns those that documents name, sorted.
func Namespaces(documents []*Document) []string {
	named := map[string]bool{}
	for _, d := range documents {
		named[d.Namespace] = true
	}
	delete(named, "")
	return slices.Sorted(maps.Keys(named))
}

// Add decodes documents into the namespace, and returns for each its fault or nil.
// Like kubectl, it refuses a field that it does not know.
func (r *Resources) Add(documents ...*Document) []*Fault {
	objects, faults := make([]metav1.Object, len(documents)), make([]*Fault, len(documents))
	forEach(len(documents), func(i int) { objects[i], faults[i] = decode(documents[i]) })
	if r.origins == nil {
		r.origins = make(map[identity]*Document, len(documents))
	}
	r.Tools = slices.Grow(r.Tools, len(documents))
	for i, d := range documents {
		if first := r.Origin(d.Kind, d.Name); first != nil {
			faults[i] = d.Fault("metadata.name", fmt.Sprintf("%s %q is also defined at %s: rename or remove one", d.Kind, d.Name, first.Position("")))
		}
		if faults[i] != nil {
			continue
		}
		r.origins[identity{d.Kind, d.Name}] = d
		objects[i].SetNamespace(r.Namespace)
		switch object := objects[i].(type) {
		case *v1alpha1.Tool:
			r.Tools = append(r.Tools, *object)
		case *v1alpha1.ToolRunner:
			r.Runners = append(r.Runners, *object)
		case *v1alpha1.ToolTierPolicy:
			r.Policies = append(r.Policies, *object)
		}
	}
	return faults
}

// embeddedStruct matches the names of Go types, which the decoder puts in a field's path.
var embeddedStruct = regexp.MustCompile(`\.[A-Z]\w*`)

func decode(d *Document) (object metav1.Object, _ *Fault) {
	switch d.Kind {
	case ToolKind:
		object = new(v1alpha1.Tool)
	case RunnerKind:
		object = new(v1alpha1.ToolRunner)
	default:
		if fault := requireSelector(d); fault != nil {
			return nil, fault
		}
		object = new(v1alpha1.ToolTierPolicy)
	}
	unknown, err := kjson.UnmarshalStrict(d.JSON, object, kjson.DisallowUnknownFields)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, d.Fault(embeddedStruct.ReplaceAllString(mistyped.Field, ""), fmt.Sprintf("a %s is the wrong type here (toolcrib lint says more)", mistyped.Value))
	}
	switch {
	case err != nil:
		return nil, d.Fault("", err.Error()+" (toolcrib lint says more)")
	case len(unknown) > 0:
		field := ""
		if located, ok := errors.AsType[kjson.FieldError](unknown[0]); ok {
			field = located.FieldPath()
		}
		return nil, d.Fault(field, "unknown field (toolcrib lint says more)")
	case d.Name == "":
		return nil, d.Fault("metadata.name", "name the "+d.Kind)
	}
	return object, nil
}

// requireSelector keeps a forgotten selector from granting every tool.
func requireSelector(d *Document) *Fault {
	var policy struct {
		Spec struct {
			Selector *json.RawMessage `json:"selector"`
		} `json:"spec"`
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(d.JSON, &policy) == nil && policy.Spec.Selector == nil {
		return d.Fault("spec.selector", "set a selector: {} selects every Tool")
	}
	return nil
}

// Load decodes the documents of namespace, and those that name none. With no
// namespace given, the documents must not name several.
func Load(documents []*Document, namespace string) (*Resources, error) {
	if named := Namespaces(documents); namespace == "" && len(named) > 1 {
		return nil, fmt.Errorf("the files hold several namespaces (%s): choose one with --namespace", strings.Join(named, ", "))
	} else if namespace == "" && len(named) == 1 {
		namespace = named[0]
	}
	r := &Resources{Namespace: cmp.Or(namespace, metav1.NamespaceDefault), NamespaceIsAssumed: namespace == ""}
	documents = slices.DeleteFunc(slices.Clone(documents), func(d *Document) bool { return d.Namespace != "" && d.Namespace != r.Namespace })
	if fault := cmp.Or(r.Add(documents...)...); fault != nil {
		return nil, fault
	}
	if len(r.origins) == 0 {
		return nil, fmt.Errorf("the files hold nothing of namespace %q", r.Namespace)
	}
	return r, nil
}

// EveryTool is the policy that stands in when the files hold none.
func EveryTool(namespace string) *v1alpha1.ToolTierPolicy {
	return &v1alpha1.ToolTierPolicy{ObjectMeta: metav1.ObjectMeta{Name: "default", Namespace: namespace}}
}

// ErrNone is for files that hold none of Toolcrib's resources.
var ErrNone = errors.New("the files hold no Tool, ToolTierPolicy or ToolRunner: toolcrib import makes Tools of MCP, OpenAI and Anthropic definitions")
