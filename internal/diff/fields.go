package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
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
	line, _ := call.JSONLine(value)
	return bytes.TrimSpace(line)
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

// writtenTool returns a definition as it is stored, but for the few fields that a Tool spells differently.
func writtenTool(member *compile.Member) json.RawMessage {
	d := member.Definition
	tool, arguments := fieldsOf(d), fieldsOf(d.Arguments)
	delete(arguments, "lenient")
	arguments["validation"] = encode(map[bool]string{false: "Strict", true: "Lenient"}[d.Arguments.Lenient])
	tool["resource"], tool["arguments"] = encode(member.Resource), encode(arguments)
	if d.Run != nil {
		run := fieldsOf(d.Run)
		if d.Run.MCPTool != "" {
			delete(run, "mcpTool")
			run["mcp"] = encode(v1alpha1.MCPTool{Tool: d.Run.MCPTool})
		}
		if d.Run.Timeout != 0 {
			run["timeout"] = encode(d.Run.Timeout.String())
		}
		if cache := run["cache"]; cache != nil {
			run["cache"] = storedTTL.ReplaceAllFunc(cache, func(field []byte) []byte {
				key, digits, _ := strings.Cut(string(field), ":")
				nanoseconds, _ := strconv.ParseInt(digits, 10, 64)
				return fmt.Appendf(nil, "%s:%q", key, time.Duration(nanoseconds))
			})
		}
		tool["run"] = encode(run)
	}
	return encode(tool)
}

// storedTTL cannot match inside a prefix, where JSON escapes every quote.
var storedTTL = regexp.MustCompile(`"ttl":\d+`)

func fieldsOf(value any) (fields map[string]json.RawMessage) {
	_ = json.Unmarshal(encode(value), &fields)
	return fields
}
