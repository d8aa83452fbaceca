package catalog_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

func TestResolveFolds(t *testing.T) {
	var tools []*catalog.Tool
	for fold := range strings.FieldsSeq("a>b b>c c> intoCycle>x x>y y>x self>self lost>absent afterLost>lost") {
		name, target, _ := strings.Cut(fold, ">")
		tools = append(tools, &catalog.Tool{Name: name, FoldInto: catalog.Fold{Tool: target, Hint: "from " + name}})
	}
	folding := catalog.ResolveFolds(tools)
	if want := map[string]string{"a": "c", "b": "c", "intoCycle": "x", "afterLost": "lost"}; !maps.Equal(folding.Into, want) {
		t.Errorf("got %v, want %v", folding.Into, want)
	}
	if want := []string{"from a", "from b"}; !slices.Equal(folding.Hints["c"], want) || len(folding.Hints) != 3 {
		t.Errorf("got hints %v", folding.Hints)
	}
	var ignored []string
	for _, problem := range folding.Problems {
		ignored = append(ignored, problem.Tool)
	}
	if want := []string{"lost", "x", "y", "self"}; !slices.Equal(ignored, want) {
		t.Errorf("ignored %v, want %v", ignored, want)
	}
}
