package gateway

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// ModelHeader names the model whose view answers a request, as the query parameter "model" also can.
const ModelHeader = "Toolcrib-Model"

// viewFor returns the view of the model that a request names, or else the pod's own.
func (g *Gateway) viewFor(r *http.Request) (*view, error) {
	model, err := nameIn(r, ModelHeader, "model")
	if err != nil {
		return nil, err
	}
	return g.current(model)
}

// current returns a model's view of the snapshot being served. An empty name is the pod's own model.
func (g *Gateway) current(model string) (*view, error) {
	own := g.view.Load()
	switch {
	case own == nil:
		return nil, call.Errorf(call.Unavailable, "the gateway has no snapshot yet")
	case model == "" || model == own.Manifest.Model:
		return own, nil
	case own.others[model] != nil:
		return own.others[model], nil
	}
	known := ""
	if names := append([]string{own.Manifest.Model}, slices.Sorted(maps.Keys(own.others))...); strings.Join(names, "") != "" {
		known = fmt.Sprintf(", only for %s", strings.TrimPrefix(strings.Join(names, ", "), ", "))
	}
	return nil, call.Errorf(call.BadRequest, "there is no view for the model %.253q%s: add it to the pod's annotation toolcrib.dev/other-models, or for toolcrib serve and a shared gateway to the policy's models",
		model, known)
}

// addOthers gives the pod's own view those of its other models. Each keeps the MCP server that it had, and so its
// clients' subscriptions.
func (g *Gateway) addOthers(own *view) error {
	last := g.view.Load()
	own.others = map[string]*view{}
	for i := range own.Others {
		s := &snapshot.Snapshot{View: own.Others[i], Catalogue: own.Catalogue}
		ranker, err := own.selector.ForView(&s.View)
		if err != nil {
			return err
		}
		v := newView(s, ranker, own.runners)
		if v.model = s.Manifest.Model; last != nil && last.others[v.model] != nil {
			v.mcp = last.others[v.model].mcp
		} else {
			v.mcp = g.newMCPServer(v.model)
		}
		own.others[v.model] = v
	}
	return nil
}

// endStreams ends the MCP subscriptions of the other models of v that next lacks. Either may be nil.
func (v *view) endStreams(next *view) {
	if v == nil {
		return
	}
	for model, other := range v.others {
		if next == nil || next.others[model] == nil {
			other.mcp.EndStreams()
		}
	}
}
