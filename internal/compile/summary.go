package compile

import (
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// summarize says, for the policy's status, what the limits did to a view.
func (b *viewBuilder) summarize(view *View, fitted tier.Result) {
	m := view.Manifest
	view.Status = v1alpha1.ViewStatus{
		ConfigMap: v1alpha1.ViewConfigMapName(m.Policy, view.Name),
		Model:     m.Model, ContextWindow: int32(m.ContextWindow), Format: string(m.Format), Tier: m.Tier,
		Budget: int32(m.Budget), Tokens: int32(m.Tokens), Advertised: int32(len(m.Tools)), Hidden: int32(m.Hidden), Listed: int32(m.Listed),
	}
	demoted := map[catalog.Level][]string{}
	for i, p := range fitted.Placements {
		if !p.Demoted {
			continue
		}
		tool := &b.problem.Tools[i]
		view.Status.Demoted++
		demoted[p.Level] = append(demoted[p.Level], tool.Name)
		if tool.Priority == catalog.Critical {
			view.CriticalDemoted = append(view.CriticalDemoted, tool.Name)
		}
	}
	var steps []string
	for _, level := range []catalog.Level{catalog.Compact, catalog.Stub, catalog.Listed, catalog.Hidden} {
		if names := demoted[level]; len(names) > 0 {
			steps = append(steps, fmt.Sprintf("%d lowered to %s (%s)", len(names), level, listNames(names)))
		}
	}
	view.Status.Message = strings.Join(steps, "; ")
}
