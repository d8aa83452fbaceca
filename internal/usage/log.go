// Package usage reads the gateways' call logs, and suggests the tiers that
// suit them. It reads no clock, file or cluster.
package usage

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
)

const (
	maxSessions = 2_000_000
	// maxOtherPolicies is how many other policies' names are kept, to show that the wrong log was given.
	maxOtherPolicies = 8
)

// Filter chooses the calls that count. A zero time or window sets no limit.
type Filter struct {
	Policy               string
	Since                time.Time
	MinWindow, MaxWindow int
}

func (f Filter) admits(line *call.LogLine) bool {
	return !line.Time.Before(f.Since) && line.Session != call.ManualSession && line.Via != call.ViaFiles &&
		line.ContextWindow >= f.MinWindow && (f.MaxWindow == 0 || line.ContextWindow <= f.MaxWindow)
}

// Totals say what became of the lines that were read.
type Totals struct {
	Lines int `json:"lines"`
	// Damaged lines look like calls, but cannot be read.
	Damaged     int    `json:"damaged"`
	FirstDamage string `json:"firstDamage,omitempty"`
	// OtherPolicies names the first few other policies that the logs mention.
	OtherPolicies []string `json:"otherPolicies,omitempty"`
	// Filtered counts the policy's calls that the filter left out.
	Filtered int `json:"filtered"`
	// Calls counts the rest. It includes Discoveries, and Unknown calls, which name no granted tool.
	Calls       int       `json:"calls"`
	Discoveries int       `json:"discoveries"`
	Unknown     int       `json:"unknown"`
	Sessions    int       `json:"sessions"`
	First       time.Time `json:"first,omitzero"`
	Last        time.Time `json:"last,omitzero"`
}

func (t *Totals) addDamage(cause error) {
	t.Damaged++
	if t.Damaged == 1 {
		t.FirstDamage = cause.Error()
	}
}

// ToolUse is how much one tool was called.
type ToolUse struct {
	Name     string
	Sessions int
	Calls    int
	// Failed calls ended with any status but ok.
	Failed int
	// Indirect calls came through call_tool or call_read_only_tool.
	Indirect int
}

// Log sums up one policy's call logs. Its memory grows with the sessions, and not with the lines.
type Log struct {
	filter Filter
	index  map[string]int32
	// members are the revision's tools.
	members []*compile.Member

	mu     sync.Mutex
	totals Totals
	// tools are in the revision's order.
	tools []ToolUse
	views map[compile.ViewRequest]sessions
	// includesAgentCalls is set once a call is seen that the agent ran itself, which a gateway never logs.
	includesAgentCalls bool
}

// sessions holds the tools that each session used, as sorted indexes. The key is a digest of the session's name,
// which an agent chooses and could make long.
type sessions map[[16]byte][]int32

// NewLog returns an empty log of the use of a revision's tools.
func NewLog(filter Filter, revision *compile.Revision) *Log {
	l := &Log{filter: filter, members: revision.Tools, index: map[string]int32{}, views: map[compile.ViewRequest]sessions{}}
	for i, member := range revision.Tools {
		l.index[member.Definition.Name] = int32(i)
		l.tools = append(l.tools, ToolUse{Name: member.Definition.Name})
	}
	return l
}

func (l *Log) add(line *call.LogLine, damage error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := &l.totals
	t.Lines++
	switch {
	case damage != nil:
		t.addDamage(damage)
	case line == nil:
	case line.Policy != l.filter.Policy:
		if len(t.OtherPolicies) < maxOtherPolicies && !slices.Contains(t.OtherPolicies, line.Policy) {
			t.OtherPolicies = append(t.OtherPolicies, line.Policy)
		}
	case !l.filter.admits(line):
		t.Filtered++
	default:
		return l.addCall(line)
	}
	return nil
}

func (l *Log) addCall(line *call.LogLine) error {
	t := &l.totals
	view := compile.ViewRequest{Model: line.Model, ContextWindow: line.ContextWindow}
	if l.views[view] == nil {
		if damage := view.Check("model", "contextWindow", "format"); damage != nil {
			t.addDamage(damage)
			return nil
		}
		l.views[view] = sessions{}
	}
	digest := sha256.Sum256([]byte(line.Session + " " + line.User))
	session := [16]byte(digest[:])
	used, known := l.views[view][session]
	if !known {
		if t.Sessions == maxSessions {
			return fmt.Errorf("the logs hold more than %d sessions: read fewer days", maxSessions)
		}
		t.Sessions++
	}
	t.Calls++
	if t.First.IsZero() || line.Time.Before(t.First) {
		t.First = line.Time
	}
	if line.Time.After(t.Last) {
		t.Last = line.Time
	}
	l.views[view][session] = l.addUse(used, line)
	return nil
}

// addUse counts a call even if it failed, since the model still chose the tool. It returns the session's tools.
func (l *Log) addUse(used []int32, line *call.LogLine) []int32 {
	i, granted := l.index[line.Tool]
	switch {
	case line.Tool == catalog.DiscoverTools:
		l.totals.Discoveries++
		return used
	case !granted && line.Tool == catalog.ReadResult:
		return used
	case !granted || line.Status == string(call.UnknownTool):
		l.totals.Unknown++
		return used
	}
	l.includesAgentCalls = l.includesAgentCalls || l.members[i].Definition.Run == nil && line.Status == string(call.OK)
	tool := &l.tools[i]
	tool.Calls++
	if !call.Status(line.Status).IsSuccess() {
		tool.Failed++
	}
	if line.Via != "" {
		tool.Indirect++
	}
	if at, seen := slices.BinarySearch(used, i); !seen {
		tool.Sessions++
		used = slices.Insert(used, at, i)
	}
	return used
}

// Totals returns the counts so far. It may be called while logs are read.
func (l *Log) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := l.totals
	totals.OtherPolicies = slices.Sorted(slices.Values(totals.OtherPolicies))
	return totals
}

// Used returns the tools that were called, the one in most sessions first.
func (l *Log) Used() []ToolUse {
	used := slices.DeleteFunc(slices.Clone(l.tools), func(t ToolUse) bool { return t.Calls == 0 })
	slices.SortStableFunc(used, func(a, b ToolUse) int {
		return cmp.Or(cmp.Compare(b.Sessions, a.Sessions), cmp.Compare(b.Calls, a.Calls))
	})
	return used
}

// viewsByWindow returns the models and windows that made calls, the smallest window first.
func (l *Log) viewsByWindow() []compile.ViewRequest {
	return slices.SortedFunc(maps.Keys(l.views), func(a, b compile.ViewRequest) int {
		return cmp.Or(cmp.Compare(a.ContextWindow, b.ContextWindow), cmp.Compare(a.Model, b.Model))
	})
}
