package snapshot

import (
	"path"
	"slices"
	"time"
)

// Action is what a rule does with a call.
type Action string

// The actions. A runner takes any other for Deny.
const (
	Allow Action = "Allow"
	Ask   Action = "Ask"
	Deny  Action = "Deny"
)

// Patterns are tools' names, in which * stands for any characters. None covers every tool.
type Patterns []string

// Cover reports whether the tool is among them.
func (p Patterns) Cover(tool string) bool {
	return len(p) == 0 || slices.ContainsFunc(p, func(pattern string) bool {
		matches, _ := path.Match(pattern, tool) // The API admits no character that could make a pattern malformed.
		return matches
	})
}

// Rule decides the calls of its tools for which the CEL expression When, if it has one, is true.
type Rule struct {
	Name    string   `json:"name"`
	Tools   Patterns `json:"tools,omitempty"`
	When    string   `json:"when,omitempty"`
	Action  Action   `json:"action"`
	Message string   `json:"message,omitempty"`
}

// Scope says who has a count of their own under a rate limit.
type Scope string

// The scopes. Any other counts as ByPolicy, which is the strictest.
const (
	BySession Scope = "Session"
	ByUser    Scope = "User"
	ByPolicy  Scope = "Policy"
)

// RateLimit lets at most Calls calls of its tools start in any period of the length Per.
type RateLimit struct {
	Tools Patterns      `json:"tools,omitempty"`
	Calls int           `json:"calls"`
	Per   time.Duration `json:"per"`
	By    Scope         `json:"by"`
}

// Audit says what the audit log holds of a call's arguments.
type Audit struct {
	Arguments bool     `json:"arguments,omitempty"`
	Redact    []string `json:"redact,omitempty"`
}

// HasRules reports whether the policy has rules or rate limits, which a runner must not skip.
func (a Access) HasRules() bool { return len(a.Rules)+len(a.RateLimits) > 0 }

// LimitsOn returns the rate limits that cover a tool.
func (a Access) LimitsOn(tool string) (limits []RateLimit) {
	for _, limit := range a.RateLimits {
		if limit.Tools.Cover(tool) {
			limits = append(limits, limit)
		}
	}
	return limits
}
