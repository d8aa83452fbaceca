package provider

import (
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// takesParameter reports whether the provider accepts a top-level parameter's name.
func (f Format) takesParameter(name string) bool {
	switch f {
	case Anthropic, Bedrock:
		return isName(name, 64, "_.-")
	case Gemini:
		return catalog.SafeParameterName(name) == name
	default:
		return true
	}
}

// renameParameters gives a safe name to each top-level parameter that the provider would refuse.
func (r *rewriter) renameParameters(f Format) error {
	if !slices.ContainsFunc(parameterNames(r.root), func(name *string) bool { return !f.takesParameter(*name) }) {
		return nil
	}
	r.inline()
	r.renamed = map[string]string{}
	owners := map[string]string{}
	for _, name := range parameterNames(r.root) {
		own := *name
		if !f.takesParameter(own) {
			*name = catalog.SafeParameterName(own)
			r.renamed[*name] = own
		}
		if other, taken := owners[*name]; taken && other != own {
			return fmt.Errorf("the parameters %q and %q would both be shown as %q: rename one", other, own, *name)
		}
		owners[*name] = own
	}
	// These match names, so they would no longer mean the same.
	r.moveRootRules(isOneOf("propertyNames", "patternProperties"))
	return nil
}

// parameterNames returns each place where s, or a branch of it, names one of its properties.
func parameterNames(s *schema.Node) (names []*string) {
	lists := []*schema.Node{s.Get("required")}
	for _, keyword := range [...]string{"properties", "dependentRequired", "dependentSchemas"} {
		members := s.Get(keyword).Fields()
		for i := range members {
			names, lists = append(names, &members[i].Key), append(lists, members[i].Value)
		}
	}
	for _, list := range lists {
		for _, name := range list.Elements() {
			names = append(names, &name.Text)
		}
	}
	for step, inner := range s.Subschemas() {
		if step.InPlace() {
			names = append(names, parameterNames(inner)...)
		}
	}
	return names
}
