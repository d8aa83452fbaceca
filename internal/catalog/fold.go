package catalog

import (
	"fmt"
	"strings"
)

// FoldProblem explains why a fold is ignored, which leaves its tool advertised.
type FoldProblem struct {
	Tool    string
	Message string
}

// Folding is the result of resolving the folds of a set of tools.
type Folding struct {
	// Into maps each folded tool to the end of its chain, which is not folded.
	Into map[string]string
	// Hints maps each target to the hints that it gains, in the order of their tools.
	Hints    map[string][]string
	Problems []FoldProblem
}

// ResolveFolds follows the folds of tools, whose names are distinct. A fold
// that names no tool, or that is part of a cycle, is reported and ignored.
func ResolveFolds(tools []*Tool) Folding {
	f := Folding{Into: map[string]string{}, Hints: map[string][]string{}}
	next := make(map[string]string, len(tools))
	for _, t := range tools {
		next[t.Name] = t.FoldInto.Tool
	}
	for _, t := range tools {
		if _, exists := next[t.FoldInto.Tool]; t.FoldInto.Tool != "" && !exists {
			f.ignore(next, t.Name, "which is not among the policy's tools")
		}
	}
	type targetHint struct{ target, hint string }
	given := map[targetHint]bool{}
	for _, t := range tools {
		f.follow(next, t.Name)
		gain := targetHint{f.Into[t.Name], strings.TrimSpace(t.FoldInto.Hint)}
		if gain.target != "" && gain.hint != "" && !given[gain] {
			f.Hints[gain.target], given[gain] = append(f.Hints[gain.target], gain.hint), true
		}
	}
	return f
}

// follow resolves the chain that starts at name, as far as it is still unknown.
func (f *Folding) follow(next map[string]string, name string) {
	var chain []string
	position := map[string]int{}
	for next[name] != "" && f.Into[name] == "" {
		if start, repeated := position[name]; repeated {
			for _, member := range chain[start:] {
				f.ignore(next, member, "which leads back to it")
			}
			chain = chain[:start]
			break
		}
		position[name], chain, name = len(chain), append(chain, name), next[name]
	}
	if end := f.Into[name]; end != "" {
		name = end
	}
	for _, folded := range chain {
		f.Into[folded] = name
	}
}

func (f *Folding) ignore(next map[string]string, name, why string) {
	f.Problems = append(f.Problems, FoldProblem{name, fmt.Sprintf("tool %q folds into %q, %s: the fold is ignored", name, next[name], why)})
	next[name] = ""
}

// maxShortHints is how many bytes of hints a tool keeps below Full.
const maxShortHints = 512

// WithHints returns the tool with the hints of those folded into it. A hint is
// all that a model sees of a folded tool, so the lower levels keep them too.
func (t Tool) WithHints(hints []string) (Tool, error) {
	stub, err := t.At(Stub)
	if err != nil {
		return Tool{}, err
	}
	t.Description = strings.TrimSpace(t.Description) + "\n" + strings.Join(hints, "\n")
	t.Summary = stub.Description
	for _, hint := range hints {
		if len(t.Summary)-len(stub.Description)+len(hint) <= maxShortHints {
			t.Summary += " " + hint
		}
	}
	return t, nil
}
