package diff

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// Field is a value that differs. From or To is nil where the field is absent.
type Field struct {
	// Path is as in a resource's spec, such as inputSchema.properties.path.type.
	Path string          `json:"path"`
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
	// Reordered marks an object with the same members in another order, which a model does see.
	Reordered bool `json:"reordered,omitempty"`
}

var plainKey = regexp.MustCompile(`^[\w$-]+$`)

// compare appends the deepest fields in which two values differ. A list is one value.
func compare(fields []Field, path string, from, to json.RawMessage) []Field {
	if bytes.Equal(from, to) {
		return fields
	}
	var before, after map[string]json.RawMessage
	if json.Unmarshal(from, &before) != nil || json.Unmarshal(to, &after) != nil || before == nil || after == nil {
		return append(fields, Field{Path: path, From: from, To: to})
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(keys)
	found := len(fields)
	for _, key := range slices.Compact(keys) {
		step := key
		if !plainKey.MatchString(key) {
			step = strconv.Quote(key)
		}
		if path != "" {
			step = path + "." + step
		}
		fields = compare(fields, step, before[key], after[key])
	}
	if len(fields) == found {
		return append(fields, Field{Path: path, Reordered: true})
	}
	return fields
}

// encode takes only what has been encoded before, in a revision, so it cannot fail.
func encode(value any) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(buffer.Bytes())
}

// writtenRules keys the tiers by name, so that each is compared with its own.
func writtenRules(rules compile.Rules) json.RawMessage {
	tiers := map[string]tier.Tier{}
	for _, t := range rules.Tiers {
		tiers[t.Name] = t
	}
	return encode(struct {
		compile.Rules
		Tiers map[string]tier.Tier `json:"tiers"`
	}{rules, tiers})
}

// writtenTool spells a definition as a Tool does, where the two differ.
func writtenTool(member *compile.Member) json.RawMessage {
	type arguments struct {
		Validation string                     `json:"validation"`
		Fixed      map[string]json.RawMessage `json:"fixed,omitempty"`
	}
	d := member.Definition
	rules := arguments{Validation: "Strict", Fixed: d.Arguments.Fixed}
	if d.Arguments.Lenient {
		rules.Validation = "Lenient"
	}
	return encode(struct {
		catalog.Tool
		Resource  string    `json:"resource"`
		Arguments arguments `json:"arguments"`
		Run       *run      `json:"run,omitempty"`
	}{d.Tool, member.Resource, rules, writtenRun(d.Run)})
}

// run shadows some fields of the one that it embeds.
type run struct {
	catalog.Run
	MCP     map[string]string `json:"mcp,omitempty"`
	Timeout string            `json:"timeout,omitempty"`
	Cache   struct {
		TTL      string         `json:"ttl,omitempty"`
		Prefixes []cachedPrefix `json:"prefixes,omitempty"`
	} `json:"cache,omitzero"`
}

type cachedPrefix struct {
	Prefix string `json:"prefix"`
	TTL    string `json:"ttl"`
}

func writtenRun(stored *catalog.Run) *run {
	if stored == nil {
		return nil
	}
	r := &run{Run: *stored, Timeout: writtenDuration(stored.Timeout)}
	if stored.MCPTool != "" {
		r.MCP, r.MCPTool = map[string]string{"tool": stored.MCPTool}, ""
	}
	r.Cache.TTL = writtenDuration(stored.Cache.TTL)
	for _, cached := range stored.Cache.Prefixes {
		r.Cache.Prefixes = append(r.Cache.Prefixes, cachedPrefix{cached.Prefix, writtenDuration(cached.TTL)})
	}
	return r
}

func writtenDuration(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}
