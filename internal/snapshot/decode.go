package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/toolcrib/toolcrib/internal/catalog"
)

// ErrIncomplete means that a file is missing or belongs to another revision,
// as happens for a moment while a mount is updated.
var ErrIncomplete = errors.New("snapshot is incomplete")

// Source reads one file of a mount.
type Source func(name string) ([]byte, error)

// Read makes Files a Source.
func (f Files) Read(name string) ([]byte, error) {
	data, ok := f[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

// Decode reads and verifies an agent pod's mount, with the views of its other models.
func Decode(read Source, otherModels ...string) (*Snapshot, error) {
	var s Snapshot
	files, err := readVerified(read, ManifestFile, &s.Manifest)
	if err != nil {
		return nil, err
	}
	s.Tools = files[ToolsFile]
	plan, err := decodePlan(files[PlanFile])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", PlanFile, err)
	}
	s.Plan, s.Catalogue.Settings = plan.Plan, plan.Settings
	if s.Catalogue.Tools, err = decodeSeries[Entry](CatalogueSeries, files); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Catalogue.Tools, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	if err := s.Catalogue.check(&s.Plan); err != nil {
		return nil, err
	}
	for _, model := range otherModels {
		view, err := s.decodeOther(read, files, model)
		if err != nil {
			return nil, fmt.Errorf("the view of model %q: %w", model, err)
		}
		s.Others = append(s.Others, view)
	}
	if s.Catalogue.Vectors, err = DecodeVectors(files); err != nil {
		return nil, err
	}
	return &s, nil
}

func (c *Catalogue) check(plan *Plan) error {
	if !slices.EqualFunc(c.Tools, plan.Tools, func(e Entry, p Placement) bool { return e.Name == p.Name }) {
		return fmt.Errorf("%s and the catalogue list different tools", PlanFile)
	}
	return nil
}

func decodePlan(data []byte) (planFile, error) {
	var plan planFile
	plain, err := Decompress(data)
	if err != nil {
		return plan, err
	}
	err = json.Unmarshal(plain, &plan)
	return plan, err
}

// DecodeVectors returns the vectors in whichever of their parts are among files.
func DecodeVectors(files Files) (map[string][]byte, error) {
	records, err := decodeSeries[vectorRecord](VectorSeries, files)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	vectors := make(map[string][]byte, len(records))
	for _, record := range records {
		vectors[record.Key] = record.Vector
	}
	return vectors, nil
}

// DecodeGrants reads and verifies the grants in a runner's mount.
func DecodeGrants(read Source) (*Grants, error) {
	var head grantsHead
	files, err := readVerified(read, GrantsFile, &head)
	if err != nil {
		return nil, err
	}
	tools, err := decodeSeries[Grant](GrantSeries, files)
	if err != nil {
		return nil, err
	}
	for i := range tools {
		var named struct {
			Name string `json:"name"`
		}
		if err := json.Unmarshal(tools[i].Definition, &named); err != nil {
			return nil, fmt.Errorf("%s: %w", GrantsFile, err)
		}
		tools[i].Name, tools[i].Digest = named.Name, catalog.Digest(tools[i].Definition)
	}
	policies := map[string]Access{}
	maps.Copy(policies, head.Policies)
	maps.Copy(policies, head.WithRules)
	maps.Copy(policies, head.WithUsers)
	return &Grants{Policies: policies, Tools: tools}, nil
}

// DecodeCallers reads the callers in a runner's mount.
func DecodeCallers(read Source) (*Callers, error) {
	var callers Callers
	if _, err := readVerified(read, CallersFile, &callers); err != nil {
		return nil, err
	}
	return &callers, nil
}

func decodeSeries[T any](series Series, files Files) ([]T, error) {
	var records []T
	for index := range series.Slots {
		name := series.Slot(index) + partSuffix
		plain, err := Decompress(files[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for line := range bytes.Lines(plain) {
			var record T
			if err := json.Unmarshal(line, &record); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			records = append(records, record)
		}
	}
	return records, nil
}

// readVerified decodes the file name into head, and returns the files that it vouches for.
func readVerified(read Source, name string, head any) (Files, error) {
	data, err := readPresent(read, name)
	if err != nil {
		return nil, err
	}
	var listed index
	if err := json.Unmarshal(data, &listed); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if listed.FormatVersion != FormatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this program reads version %d: restart the pod to upgrade it",
			name, listed.FormatVersion, FormatVersion)
	}
	files := make(Files, len(listed.Parts))
	for part, digest := range listed.Parts {
		if files[part], err = readPresent(read, part); err != nil {
			return nil, err
		}
		if catalog.Digest(files[part]) != digest {
			return nil, fmt.Errorf("%w: %s does not match its digest in %s", ErrIncomplete, part, name)
		}
	}
	if err := json.Unmarshal(data, head); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return files, nil
}

func readPresent(read Source, name string) ([]byte, error) {
	data, err := read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrIncomplete, name)
	}
	return data, err
}
