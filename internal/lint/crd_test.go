package lint

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/toolcrib/toolcrib/internal/manifest"
)

// withEachFieldRemoved calls check once for each field in or below value, while that field is absent.
func withEachFieldRemoved(value any, check func()) {
	object, _ := value.(map[string]any)
	for _, name := range slices.Collect(maps.Keys(object)) {
		inner := object[name]
		delete(object, name)
		check()
		if object[name] = inner; name != "inputSchema" {
			withEachFieldRemoved(inner, check)
		}
	}
}

func TestANarrowedValidatorGivesTheSameAnswers(t *testing.T) {
	documents, _, readErr := manifest.Read([]string{"../../examples/sre", "../../examples/rest", "../../examples/coding/builtins.yaml"}, nil)
	kinds, err := loadKinds()
	if readErr != nil || err != nil {
		t.Fatal(readErr, err)
	}
	refusals := 0
	for _, d := range documents {
		var object map[string]any
		if err := utiljson.Unmarshal(d.JSON, &object); err != nil {
			t.Fatal(err)
		}
		k := kinds[d.Kind]
		answer := func(v *cel.Validator) (messages []string) {
			faults, _ := v.Validate(t.Context(), nil, k.structural, object, nil, celconfig.RuntimeCELCostBudget)
			for _, fault := range faults {
				messages = append(messages, fmt.Sprint(fault.Field, fault.Detail))
			}
			return slices.Sorted(slices.Values(messages))
		}
		withEachFieldRemoved(object, func() {
			got, want := answer(narrow(k.rules(), object)), answer(k.rules())
			if refusals += len(want); !slices.Equal(got, want) {
				t.Errorf("%s: got %q, want %q", d.Name, got, want)
			}
		})
	}
	if refusals == 0 {
		t.Error("no rule refused anything")
	}
}
