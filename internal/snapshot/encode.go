package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// index is the part of a manifest or a grants file that vouches for the other files.
type index struct {
	FormatVersion int               `json:"formatVersion"`
	Parts         map[string]string `json:"parts"`
}

type grantsHead struct {
	index
	Policies map[string]Access `json:"policies"`
	// WithRules are kept apart, so that a runner from before rules finds no such policy, and refuses its calls.
	WithRules map[string]Access `json:"policiesWithRules,omitempty"`
	// WithUsers are kept apart in the same way.
	WithUsers map[string]Access `json:"policiesWithUsers,omitempty"`
}

// maxGrantsHeadBytes leaves room for a ConfigMap's own fields.
const maxGrantsHeadBytes = 960 << 10

// planFile carries the settings too, because they must arrive with the view that uses them.
type planFile struct {
	Plan
	Settings Settings `json:"settings"`
}

type vectorRecord struct {
	Key    string `json:"key"`
	Vector []byte `json:"vector"`
}

// Record encodes the entry for CatalogueSeries.
func (e Entry) Record() (Record, error) { return newRecord(e.Name, e) }

// Record encodes the grant for GrantSeries.
func (g Grant) Record() (Record, error) {
	// Marshal would check every definition byte by byte, at each edit of any tool.
	head, err := json.Marshal(Grant{Policies: g.Policies, Needs: g.Needs})
	return Record{Key: g.Name, JSON: slices.Concat(bytes.TrimSuffix(head, []byte("}")), []byte(`,"definition":`), g.Definition, []byte("}"))}, err
}

// VectorRecords encodes a catalogue's vectors for VectorSeries.
func VectorRecords(vectors map[string][]byte) ([]Record, error) {
	records := make([]Record, 0, len(vectors))
	for _, key := range slices.Sorted(maps.Keys(vectors)) {
		record, err := newRecord(key, vectorRecord{Key: key, Vector: vectors[key]})
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func newRecord(key string, value any) (Record, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return Record{}, fmt.Errorf("encode %q: %w", key, err)
	}
	return Record{Key: key, JSON: data}, nil
}

// Digests maps each file's name to the digest of its bytes.
func (f Files) Digests() map[string]string {
	digests := make(map[string]string, len(f))
	for name, data := range f {
		digests[name] = catalog.Digest(data)
	}
	return digests
}

// EncodeView returns the files of a view's ConfigMap. It completes the
// manifest with the format version and with the digests of the view's own
// files and of parts, the catalogue's.
func EncodeView(view View, settings Settings, parts map[string]string) (Files, error) {
	plan, err := json.Marshal(planFile{Plan: view.Plan, Settings: settings})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", PlanFile, err)
	}
	files := Files{ToolsFile: view.Tools, PlanFile: Compress(plan)}
	manifest := view.Manifest
	manifest.FormatVersion = FormatVersion
	manifest.Parts = files.Digests()
	maps.Copy(manifest.Parts, parts)
	if manifest.Tools == nil {
		manifest.Tools = []AdvertisedTool{}
	}
	if files[ManifestFile], err = encodeReadable(manifest); err != nil {
		return nil, fmt.Errorf("encode %s: %w", ManifestFile, err)
	}
	return files, nil
}

// EncodeGrants returns a runner's GrantsFile and its parts.
func EncodeGrants(grants Grants, packer *Packer) (Files, error) {
	records := make([]Record, len(grants.Tools))
	for i, grant := range grants.Tools {
		var err error
		if records[i], err = grant.Record(); err != nil {
			return nil, err
		}
	}
	files, err := packer.Pack(GrantSeries, records)
	if err != nil {
		return nil, err
	}
	head := grantsHead{index: index{FormatVersion: FormatVersion, Parts: files.Digests()}, Policies: map[string]Access{}, WithRules: map[string]Access{}, WithUsers: map[string]Access{}}
	for name, access := range grants.Policies {
		switch {
		case access.Users != nil:
			head.WithUsers[name] = access
		case access.HasRules():
			head.WithRules[name] = access
		default:
			head.Policies[name] = access
		}
	}
	if files[GrantsFile], err = encodeReadable(head); err != nil {
		return nil, fmt.Errorf("encode %s: %w", GrantsFile, err)
	}
	if size := len(files[GrantsFile]); size > maxGrantsHeadBytes {
		return nil, fmt.Errorf("%w: the rules of the runner's policies take %d KiB, and at most %d fit", ErrTooLarge, size>>10, maxGrantsHeadBytes>>10)
	}
	return files, nil
}

// EncodeCallers returns a runner's CallersFile.
func EncodeCallers(callers Callers) (Files, error) {
	callers.FormatVersion = FormatVersion
	data, err := json.Marshal(callers)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", CallersFile, err)
	}
	return Files{CallersFile: data}, nil
}

func encodeReadable(value any) ([]byte, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	return append(data, '\n'), err
}
