package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// ModelsDir holds a folder for each of a pod's other models, with the files of its view.
const ModelsDir = "models"

// ViewFiles are the files that each view has for itself. The catalogue's are shared.
func ViewFiles() []string { return []string{ToolsFile, ManifestFile, PlanFile} }

// ModelFile is the path, in a mount, of a file of another model's view. A slash in the name makes a further folder.
func ModelFile(model, file string) string { return ModelsDir + "/" + model + "/" + file }

// CheckModelFolder refuses a name that cannot be a folder of its own under ModelsDir.
func CheckModelFolder(model string) error {
	isViewFile := func(part string) bool { return slices.Contains(ViewFiles(), part) }
	if !fs.ValidPath(model) || model == "." || slices.ContainsFunc(strings.Split(model, "/"), isViewFile) {
		return errors.New("it cannot be a folder's name")
	}
	return nil
}

// decodeOther reads another model's view, which must be of the same revision and catalogue as s.
func (s *Snapshot) decodeOther(read Source, shared Files, model string) (View, error) {
	var view View
	files, err := readVerified(func(name string) ([]byte, error) {
		if slices.Contains(ViewFiles(), name) {
			return read(ModelFile(model, name))
		}
		return shared.Read(name)
	}, ManifestFile, &view.Manifest)
	if err != nil {
		return view, err
	}
	if m := &view.Manifest; m.Revision != s.Manifest.Revision || m.Digest != s.Manifest.Digest || len(files) != len(shared) {
		return view, fmt.Errorf("%w: it is of revision %d, and the pod's own view of %d", ErrIncomplete, m.Revision, s.Manifest.Revision)
	}
	plan, err := decodePlan(files[PlanFile])
	if err != nil {
		return view, fmt.Errorf("%s: %w", PlanFile, err)
	}
	view.Tools, view.Plan = files[ToolsFile], plan.Plan
	return view, s.Catalogue.check(&view.Plan)
}

// WatchViews is Watch for an agent's mount. It calls load with each snapshot in which every view verifies.
func WatchViews(ctx context.Context, dir string, otherModels []string, load func(*Snapshot) error, report func(error)) {
	var others []string
	for _, model := range otherModels {
		others = append(others, ModelFile(model, ManifestFile))
	}
	Watch(ctx, dir, ManifestFile, func(read Source) error {
		s, err := Decode(read, otherModels...)
		if err != nil {
			return err
		}
		return load(s)
	}, report, others...)
}
