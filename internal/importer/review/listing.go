// Package review follows a runner's import: it makes a listing of what the source
// offers, decides which listing is accepted, and makes the Tools of that one.
package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/listing"
)

// maxInstructions is the status's limit, in characters.
const maxInstructions = 16384

// Listing is all that a source offered at one time, converted. It holds nothing of
// the runner's import, so that an edit of that needs no review. It never changes.
type Listing struct {
	// Digest does not depend on the order of the tools, or of the keys in their schemas.
	Digest       string `json:"-"`
	Instructions string `json:"instructions,omitempty"`
	// Tools are sorted by name.
	Tools []Entry `json:"tools"`
}

// Entry is one of a source's tools.
type Entry struct {
	// Name is the source's own.
	Name string `json:"name"`
	// Spec is nil for a tool that cannot be imported, and Skipped says why.
	Spec    *v1alpha1.ToolSpec `json:"spec,omitempty"`
	Skipped string             `json:"skipped,omitempty"`

	digest string
}

// anyRunner stands for the runner while a source is converted. No source is likely to have a group of that name.
const anyRunner = "toolcrib-import"

// Convert makes a Listing of what a runner has listed.
func Convert(source *listing.Listing) (*Listing, error) {
	var definitions []importer.Definition
	if source.OpenAPI != nil {
		var err error
		if definitions, err = importer.ReadOpenAPI(source.OpenAPI); err != nil {
			return nil, fmt.Errorf("the OpenAPI document: %w", err)
		}
	}
	for _, tool := range source.Tools {
		d := importer.Definition{JSON: tool.JSON}
		if tool.Refusal != "" {
			d.Refusal = errors.New(tool.Refusal)
		}
		definitions = append(definitions, d)
	}
	converted := importer.Convert(definitions, importer.Options{Runner: anyRunner})
	l := &Listing{Instructions: fmt.Sprintf("%.*s", maxInstructions, strings.TrimSpace(source.Instructions))}
	for _, tool := range converted.Tools {
		spec := tool.Spec
		spec.Name, spec.Run.Runner = "", ""
		if spec.Group == anyRunner {
			spec.Group = ""
		}
		l.Tools = append(l.Tools, Entry{Name: importer.SourceName(&tool), Spec: &spec})
	}
	for _, note := range converted.Skipped {
		l.Tools = append(l.Tools, Entry{Name: note.Tool, Skipped: note.Message})
	}
	// Of two tools with one name, the one that was converted stays first, and is the one that find returns.
	slices.SortStableFunc(l.Tools, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	l.setDigests()
	return l, nil
}

func (l *Listing) setDigests() {
	var all bytes.Buffer
	fmt.Fprintf(&all, "%q\n", l.Instructions)
	for i := range l.Tools {
		entry := &l.Tools[i]
		entry.digest = specDigest(entry.Spec)
		fmt.Fprintf(&all, "%q %s\n", entry.Name, entry.digest)
	}
	l.Digest = catalog.Digest(all.Bytes())
}

// specDigest ignores the order of a schema's keys, which some servers change at every start.
func specDigest(spec *v1alpha1.ToolSpec) string {
	if spec == nil {
		return ""
	}
	sorted := *spec
	for _, text := range []*string{&sorted.InputSchemaJSON, &sorted.OutputSchemaJSON} {
		if canonical, err := schema.Canonical([]byte(*text)); err == nil {
			*text = string(canonical)
		}
	}
	data, _ := json.Marshal(sorted) // Kubernetes' types always encode.
	return catalog.Digest(data)
}

// find returns the entry of a name, or nil. A nil listing has none.
func (l *Listing) find(name string) *Entry {
	if l == nil {
		return nil
	}
	if i, found := slices.BinarySearchFunc(l.Tools, name, func(e Entry, name string) int { return cmp.Compare(e.Name, name) }); found {
		return &l.Tools[i]
	}
	return nil
}

// Encode returns the bytes that Decode reads.
func (l *Listing) Encode() []byte {
	data, _ := json.Marshal(l) // Kubernetes' types always encode.
	return data
}

// Decode returns the listing in data, if it has the digest.
func Decode(data []byte, digest string) (*Listing, error) {
	l := &Listing{}
	if err := json.Unmarshal(data, l); err != nil {
		return nil, err
	}
	if l.setDigests(); l.Digest != digest {
		return nil, errors.New("its content does not match its digest")
	}
	return l, nil
}
