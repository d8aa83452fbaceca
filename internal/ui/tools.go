package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/report"
	"github.com/toolcrib/toolcrib/internal/selector"
)

// policyChoice is the policy that a tab shows, among the others.
type policyChoice struct {
	Name  string
	Names []string
	// Missing is the name that was asked for, if there is no such policy.
	Missing string
}

// choosePolicy returns the policy that the place or the options name, or else the first. That is nil if there is none.
func (s *Server) choosePolicy(at place, policies []v1alpha1.ToolTierPolicy) (choice policyChoice, policy *v1alpha1.ToolTierPolicy) {
	if len(policies) == 0 {
		return choice, nil
	}
	for i := range policies {
		choice.Names = append(choice.Names, policies[i].Name)
	}
	slices.Sort(choice.Names)
	if choice.Name = cmp.Or(at.Get("policy"), s.options.Policy); !slices.Contains(choice.Names, choice.Name) {
		choice.Missing, choice.Name = choice.Name, choice.Names[0]
	}
	return choice, &policies[slices.IndexFunc(policies, func(p v1alpha1.ToolTierPolicy) bool { return p.Name == choice.Name })]
}

// compiled is a policy, with all that its tab draws again and again.
type compiled struct {
	Policy
	report.Sections
	// version is that of the definitions.
	version int64
	// levels is the data of the table of tools. The page fetches it apart, and only when LevelsVersion changes.
	levels        []byte
	LevelsVersion string
}

// question is a search or a tool's name, for one model of one policy.
type question struct {
	policy string
	model  compile.ViewRequest
	text   string
}

type toolsTab struct {
	At place
	// Definitions and Compiled each keep their last good value when they fail.
	Definitions result[definitions]
	Policy      policyChoice
	NoPolicy    bool
	Compiled    result[*compiled]
	Warnings    []string

	// Model is the chosen one's name as a view. OtherModels are the known ones that the policy has no view for.
	Model       string
	OtherModels []compile.ViewRequest
	// Found and Tool are nil unless the place has a query or a tool.
	Found *result[selector.Discovery]
	Tool  *result[Tool]
}

func (s *Server) toolsTab(at place) *toolsTab {
	t := &toolsTab{At: at, Definitions: s.definitions()}
	defined := t.Definitions.Value
	if !t.Definitions.Ready {
		return t
	}
	t.Policy, _ = s.choosePolicy(at, defined.policies)
	if t.NoPolicy = len(defined.policies) == 0 && s.cluster != nil; t.NoPolicy {
		return t
	}
	name := t.Policy.Name
	t.Compiled = s.policies.get(name, defined.version, func(ctx context.Context) (*compiled, error) { return s.compile(ctx, defined, name) })
	if !t.Compiled.Ready {
		return t
	}
	policy := t.Compiled.Value
	t.Warnings = slices.Concat(defined.warnings, policy.Warnings)
	model := t.chooseModel(policy.Views)
	if query := strings.TrimSpace(at.Get("query")); query != "" {
		t.Found = new(s.searches.get(question{name, model, query}, policy.version, func(ctx context.Context) (selector.Discovery, error) {
			return policy.Search(ctx, model, query)
		}))
	}
	if tool := at.Get("tool"); tool != "" {
		t.Tool = new(s.tools.get(question{name, model, tool}, policy.version, func(context.Context) (Tool, error) { return policy.Explain(model, tool) }))
	}
	return t
}

func (s *Server) compile(ctx context.Context, defined definitions, name string) (*compiled, error) {
	policy, err := s.options.Source.Compile(ctx, defined.resources(), name)
	if err != nil {
		return nil, err
	}
	c := &compiled{Policy: policy, Sections: report.SectionsOf(policy.Report()), version: defined.version}
	c.levels, err = json.Marshal(report.LevelsOf(c.Input))
	c.LevelsVersion, c.Live = versionOf(c.levels), true
	return c, err
}

// chooseModel returns the model that the place names, or else the first view's.
func (t *toolsTab) chooseModel(views []compile.View) compile.ViewRequest {
	var models []compile.ViewRequest
	for _, view := range views {
		models = append(models, view.Request)
	}
	for _, known := range provider.Models() {
		if model := (compile.ViewRequest{Model: known.ID}); !slices.Contains(models, model) {
			t.OtherModels = append(t.OtherModels, model)
		}
	}
	models = append(models, t.OtherModels...)
	chosen := models[max(0, slices.IndexFunc(models, func(m compile.ViewRequest) bool { return m.Name() == t.At.Get("model") }))]
	t.Model = chosen.Name()
	return chosen
}

func (s *Server) serveLevels(w http.ResponseWriter, r *http.Request) {
	policy := s.toolsTab(place{"policy": {r.URL.Query().Get("policy")}}).Compiled
	if !policy.Ready {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("ETag", policy.Value.LevelsVersion)
	_, _ = w.Write(policy.Value.levels) // The page asks again.
}
