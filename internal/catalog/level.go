package catalog

import (
	"cmp"
	"fmt"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// How much prose a level keeps, in columns: a character of Chinese, Japanese
// or Korean says, and costs, about as much as two Latin ones.
const (
	compactToolWidth      = 150
	compactParameterWidth = 50
	stubToolWidth         = 100
)

// At returns the tool as it is shown at Full, Compact or Stub. Only prose is
// shortened: every level's schema accepts exactly what the original does.
func (t Tool) At(level Level) (Tool, error) {
	parameterWidth := 0
	switch level {
	case Full:
		t.Description = cmp.Or(t.Description, t.Summary)
		return t, nil
	case Compact:
		t.Description = cmp.Or(t.Summary, shorten(t.Description, compactToolWidth))
		parameterWidth = compactParameterWidth
	case Stub:
		t.Description = cmp.Or(t.Summary, shorten(firstSentence(t.Description), stubToolWidth))
	default:
		return Tool{}, fmt.Errorf("a tool is not shown at level %q", level)
	}
	t.OutputSchema = nil
	if len(t.InputSchema) == 0 {
		return t, nil
	}
	root, err := schema.Parse(t.InputSchema)
	if err != nil {
		return Tool{}, fmt.Errorf("input schema of %q: %w", t.Name, err)
	}
	root.Walk(func(s *schema.Node) { shortenAnnotations(s, parameterWidth) })
	t.InputSchema = root.Marshal()
	return t, nil
}

func shortenAnnotations(s *schema.Node, width int) {
	for _, keyword := range [...]string{"title", "examples", "example", "$comment", "markdownDescription"} {
		s.Delete(keyword)
	}
	if text := shorten(s.Get("description").Str(), width); text != "" {
		s.Set("description", schema.NewString(text))
	} else {
		s.Delete("description")
	}
}
