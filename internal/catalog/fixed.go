package catalog

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// fixedValues are a tool's fixed arguments, as canonical JSON.
type fixedValues map[string]json.RawMessage

// hideIn removes the fixed parameters from a schema, and the branches that their values exclude.
func (fixed fixedValues) hideIn(root *schema.Node) {
	root.Rearrange(func() {
		targets := root.Targets()
		for _, s := range topLevelSchemas(root) {
			fixed.dropExcludedBranches(s, targets)
		}
	})
	root.Rearrange(func() {
		for _, s := range topLevelSchemas(root) {
			fixed.hideParameters(s)
		}
	})
}

// topLevelSchemas returns root, and the schemas in it that describe the
// arguments as a whole too, such as the branches of its anyOf.
func topLevelSchemas(root *schema.Node) []*schema.Node {
	found, seen := []*schema.Node{root}, map[*schema.Node]bool{root: true}
	targets := root.Targets()
	add := func(s *schema.Node) {
		if s.Is(schema.Object) && !seen[s] {
			found, seen[s] = append(found, s), true
		}
	}
	for i := 0; i < len(found); i++ { //nolint:intrange // The list grows as it is read.
		add(targets[found[i].Get("$ref").Str()])
		for step, inner := range found[i].Subschemas() {
			if step.InPlace() {
				add(inner)
			}
		}
	}
	return found
}

// dropExcludedBranches removes the branches that the fixed values exclude. Once
// the fixed parameter is hidden, the model could not tell them from those that work.
func (fixed fixedValues) dropExcludedBranches(s *schema.Node, targets map[string]*schema.Node) {
	ruledOut := func(branch *schema.Node) bool { return fixed.contradict(branch, targets) }
	for _, keyword := range [...]string{"anyOf", "oneOf"} {
		branches := s.Get(keyword).Elements()
		switch left := slices.DeleteFunc(slices.Clone(branches), ruledOut); len(left) {
		case 0, len(branches):
		case 1:
			s.Delete(keyword)
			alsoApply(s, left[0])
		default:
			s.Set(keyword, schema.NewArray(left...))
		}
	}
	if ruledOut(s.Get("not")) {
		s.Delete("not")
	}
	if ruledOut(s.Get("if")) {
		s.Delete("if")
		s.Delete("then")
		alsoApply(s, s.Delete("else"))
	}
	for _, m := range s.Get("dependentRequired").Take(fixed.has) {
		alsoApply(s, schema.NewObject(schema.Member{Key: "required", Value: m.Value}))
	}
	for _, m := range s.Get("dependentSchemas").Take(fixed.has) {
		alsoApply(s, m.Value)
	}
}

func (fixed fixedValues) has(parameter schema.Member) bool { return fixed[parameter.Key] != nil }

func alsoApply(s, part *schema.Node) {
	if part != nil {
		all := s.Ensure("allOf", schema.Array)
		all.Items = append(all.Items, part)
	}
}

// contradict reports whether s lists the values of a fixed parameter, and its value is not among them.
func (fixed fixedValues) contradict(s *schema.Node, targets map[string]*schema.Node) bool {
	for _, p := range s.Get("properties").Fields() {
		listed := p.Value.Get("enum").Elements()
		if only := p.Value.Get("const"); only != nil {
			listed = []*schema.Node{only}
		}
		isFixed := func(value *schema.Node) bool {
			canonical, err := schema.Canonical(value.Marshal())
			return err == nil && bytes.Equal(canonical, fixed[p.Key])
		}
		if fixed[p.Key] != nil && len(listed) > 0 && !slices.ContainsFunc(listed, isFixed) {
			return true
		}
	}
	parts := slices.Concat(s.Get("allOf").Elements(), []*schema.Node{targets[s.Get("$ref").Str()]})
	return slices.ContainsFunc(parts, func(part *schema.Node) bool { return part != nil && fixed.contradict(part, targets) })
}

func (fixed fixedValues) hideParameters(s *schema.Node) {
	isFixed := func(name *schema.Node) bool { return fixed[name.Str()] != nil }
	s.Get("properties").Take(fixed.has)
	if required := s.Get("required"); required.Is(schema.Array) {
		if required.Items = slices.DeleteFunc(required.Items, isFixed); len(required.Items) == 0 {
			s.Delete("required")
		}
	}
	for _, dependent := range slices.Concat(s.Get("dependentRequired").Fields(), s.Get("dependencies").Fields()) {
		dependent.Value.Items = slices.DeleteFunc(dependent.Value.Items, isFixed)
	}
	// An example or default of all the arguments would reveal the fixed ones.
	s.Delete("examples")
	s.Delete("default")
}
