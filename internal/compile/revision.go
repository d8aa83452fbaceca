package compile

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/tier"
)

// revisionFormat is the version of a revision's bytes. Changing it, or
// anything else about those bytes, changes every digest.
const revisionFormat = 1

// Revision is what a policy selects, with the rules for fitting it to models.
// The policy's other fields are in no revision: they apply to whichever one is served.
type Revision struct {
	// Digest is the SHA-256 of what Encode returns.
	Digest string
	Rules  Rules
	// Tools are sorted by the name that models call them.
	Tools []*Member

	// header is the first line of the revision's bytes.
	header []byte
}

// Rules are the part of a policy that belongs to a revision, with every default applied.
type Rules struct {
	// Tiers are sorted by window. None means the default tiers.
	Tiers          []tier.Tier `json:"tiers,omitempty"`
	BudgetPercent  int         `json:"budgetPercent"`
	ReservedTokens int         `json:"reservedTokens,omitempty"`
	MaxTools       int         `json:"maxTools,omitempty"`
	// Instructions are those of the tools' MCP servers, by runner.
	Instructions map[string]string `json:"instructions,omitempty"`
}

// Member is one tool of a revision. Revisions share their members.
type Member struct {
	// Resource is the metadata.name of the Tool.
	Resource   string
	Definition catalog.Definition
	// Digest is the definition's.
	Digest string

	// line is the member's line of the revision's bytes, and encoded is the definition within it.
	line, encoded []byte
}

type revisionHeader struct {
	FormatVersion int `json:"formatVersion"`
	Rules
}

type memberLine struct {
	Resource   string          `json:"resource"`
	Definition json.RawMessage `json:"definition"`
}

func newMember(resource string, definition catalog.Definition) (*Member, error) {
	data, digest, err := definition.Encode()
	if err != nil {
		return nil, err
	}
	quoted, err := json.Marshal(resource)
	if err != nil {
		return nil, err
	}
	line := fmt.Appendf(nil, "{\"resource\":%s,\"definition\":%s}\n", quoted, data)
	return &Member{Resource: resource, Definition: definition, Digest: digest, line: line, encoded: within(line, data)}, nil
}

// within returns the bytes of whole that equal part, so that they are held only once.
func within(whole, part []byte) []byte {
	start := bytes.Index(whole, part)
	return whole[start : start+len(part)]
}

func newRevision(rules Rules, members []*Member) (*Revision, error) {
	header, err := json.Marshal(revisionHeader{FormatVersion: revisionFormat, Rules: rules})
	if err != nil {
		return nil, fmt.Errorf("encode the policy's rules: %w", err)
	}
	r := &Revision{Rules: rules, Tools: members, header: append(header, '\n')}
	hash := sha256.New()
	hash.Write(r.header)
	for _, member := range members {
		hash.Write(member.line)
	}
	r.Digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	return r, nil
}

// Encode returns the revision's canonical bytes, which are JSON lines: the
// format version and the rules, and then one line for each tool.
func (r *Revision) Encode() []byte {
	lines := [][]byte{r.header}
	for _, member := range r.Tools {
		lines = append(lines, member.line)
	}
	return bytes.Join(lines, nil)
}

// DecodeRevision reverses Encode. It keeps each line as it was, so a field that
// a newer operator wrote still counts in the digest. The result shares the members
// that it has in common with similar, which may be nil.
func DecodeRevision(data []byte, similar *Revision) (*Revision, error) {
	first, rest, _ := bytes.Cut(data, []byte{'\n'})
	var header revisionHeader
	if err := json.Unmarshal(first, &header); err != nil {
		return nil, fmt.Errorf("decode a revision's rules: %w", err)
	}
	if header.FormatVersion != revisionFormat {
		return nil, fmt.Errorf("the revision has format version %d, and this program reads version %d", header.FormatVersion, revisionFormat)
	}
	r := &Revision{Digest: catalog.Digest(data), Rules: header.Rules, header: bytes.Clone(data[:len(data)-len(rest)])}
	known := map[uint64]*Member{}
	if similar != nil {
		for _, member := range similar.Tools {
			known[maphash.Bytes(lineSeed, member.line)] = member
		}
	}
	lines := slices.Collect(bytes.Lines(rest))
	r.Tools = make([]*Member, len(lines))
	failures := make([]error, len(lines))
	forEach(len(lines), func(i int) {
		if r.Tools[i] = known[maphash.Bytes(lineSeed, lines[i])]; r.Tools[i] == nil || !bytes.Equal(r.Tools[i].line, lines[i]) {
			r.Tools[i], failures[i] = decodeMember(lines[i])
		}
	})
	for i, member := range r.Tools {
		if failures[i] != nil {
			return nil, fmt.Errorf("decode tool %d of a revision: %w", i+1, failures[i])
		}
		if i > 0 && r.Tools[i-1].Definition.Name >= member.Definition.Name {
			return nil, fmt.Errorf("tool %q of a revision is out of order", member.Definition.Name)
		}
	}
	return r, nil
}

var lineSeed = maphash.MakeSeed()

func decodeMember(line []byte) (*Member, error) {
	var stored memberLine
	if err := json.Unmarshal(line, &stored); err != nil {
		return nil, err
	}
	member := &Member{Resource: stored.Resource, Digest: catalog.Digest(stored.Definition), line: bytes.Clone(line)}
	member.encoded = within(member.line, stored.Definition)
	return member, json.Unmarshal(stored.Definition, &member.Definition)
}
