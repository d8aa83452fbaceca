package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/rules"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// toolRules are the rules that can decide a tool's calls, in their order, and its rate limits.
type toolRules struct {
	Rules      []snapshot.Rule `json:"rules,omitempty"`
	RateLimits []string        `json:"rateLimits,omitempty"`
}

func rulesOf(c *compiled, entry snapshot.Entry) (found toolRules) {
	if entry.Runner == "" {
		return found
	}
	access := compile.Access(&c.Policy.Spec)
	found.Rules = slices.DeleteFunc(access.Rules, func(r snapshot.Rule) bool { return !r.Tools.Cover(entry.Name) })
	if last := slices.IndexFunc(found.Rules, func(r snapshot.Rule) bool { return r.When == "" }); last >= 0 {
		found.Rules = found.Rules[:last+1]
	}
	for _, limit := range access.LimitsOn(entry.Name) {
		found.RateLimits = append(found.RateLimits, rules.DescribeLimit(limit))
	}
	return found
}

func (t toolRules) printRules(w io.Writer, colours palette) {
	for _, r := range t.Rules {
		text := fmt.Sprintf("%s: %s", r.Name, r.Action)
		if r.When != "" {
			text += " when " + strings.TrimSpace(r.When)
		}
		printField(w, colours, "Rule", printable(text))
	}
	for _, limit := range t.RateLimits {
		printField(w, colours, "Limit", limit)
	}
}
