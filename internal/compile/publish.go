package compile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Input is all that a policy's files depend on.
type Input struct {
	Policy *v1alpha1.ToolTierPolicy
	// Revision is the one to serve, already restricted if it is pinned.
	Revision *Revision
	Number   int64
	// Requests are the views to make. A repeated one is made once.
	Requests []ViewRequest
	// Runners are those of the policy's namespace.
	Runners  []v1alpha1.ToolRunner
	Operator snapshot.Operator
	Vectors  map[string][]byte
	// Packer may be nil. A caller that publishes many policies keeps one for each.
	Packer *Packer
	// OnlyViews leaves out the parts, for a caller that will mount nothing.
	OnlyViews bool
}

// layouts are those of the valid requests.
func (in Input) layouts() (layouts []layout) {
	for _, request := range in.Requests {
		if request.Check("", "", "") == nil {
			target, _ := Resolve(in.Policy, request)
			layouts = append(layouts, target.layout())
		}
	}
	return layouts
}

// Packer remembers a policy's compressed parts, so that an edit compresses only one. The zero value is ready.
type Packer struct {
	mu                 sync.Mutex
	catalogue, vectors snapshot.Packer
}

// Output is a policy's files.
type Output struct {
	// Parts are the catalogue's and the vectors' files, one for each slot in use.
	Parts     snapshot.Files
	Catalogue snapshot.Catalogue
	// Views are in the order of their requests.
	Views   []View
	Notices []Notice
}

// Publish returns the files that a policy's pods mount. If only some views
// fail, it returns the others together with the error. An error for data that
// is too large wraps snapshot.ErrTooLarge.
func (c *Compiler) Publish(in Input) (*Output, error) {
	tools, foldProblems, err := c.prepareAll(in.Policy.Namespace, in.Revision)
	if err != nil {
		return nil, err
	}
	out := &Output{Catalogue: snapshot.Catalogue{Tools: entries(tools), Settings: Settings(in.Policy, in.Runners, in.Operator), Vectors: in.Vectors}}
	// Packing takes one processor, so the others measure meanwhile.
	var packing sync.WaitGroup
	if !in.OnlyViews {
		packing.Go(func() { out.Parts, err = cmp.Or(in.Packer, &c.packer).pack(tools, in.Vectors) })
	}
	if layouts := in.layouts(); len(layouts) > 0 {
		forEach(len(tools), func(i int) { tools[i].measure(layouts...) })
	}
	if packing.Wait(); err != nil {
		return nil, err
	}
	out.Notices = slices.Concat(runnerNotices(out.Catalogue), tierNotices(in, out.Catalogue.Tools), foldNotices(in, out.Catalogue.Tools, foldProblems))
	out.Notices = append(out.Notices, accessNotices(in)...)
	// A runner that no tool uses must not rewrite the policy's views.
	out.Catalogue.Settings.Runners = usedRunners(out.Catalogue)

	shared := viewInput{Input: in, tools: tools, groups: groupsBySize(tools), settings: out.Catalogue.Settings, parts: out.Parts.Digests()}
	var failures []error
	for i, request := range in.Requests {
		if slices.Contains(in.Requests[:i], request) {
			continue
		}
		view, notices, err := shared.build(request)
		if err != nil {
			failures = append(failures, fmt.Errorf("view %s: %w", request.Name(), err))
			continue
		}
		out.Views, out.Notices = append(out.Views, view), append(out.Notices, notices...)
	}
	out.Notices = withoutRepeats(out.Notices)
	return out, errors.Join(failures...)
}

func (p *Packer) pack(tools []*preparedTool, vectors map[string][]byte) (snapshot.Files, error) {
	records := make([]snapshot.Record, len(tools))
	for i, tool := range tools {
		records[i] = tool.record
	}
	vectorRecords, err := snapshot.VectorRecords(vectors)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	parts, err := p.catalogue.Pack(snapshot.CatalogueSeries, records)
	if err != nil {
		return nil, err
	}
	vectorParts, err := p.vectors.Pack(snapshot.VectorSeries, vectorRecords)
	maps.Copy(parts, vectorParts)
	return parts, err
}

func usedRunners(catalogue snapshot.Catalogue) map[string]snapshot.Endpoint {
	used := map[string]snapshot.Endpoint{}
	for i := range catalogue.Tools {
		name := catalogue.Tools[i].Runner
		if endpoint, exists := catalogue.Settings.Runners[name]; exists {
			used[name] = endpoint
		}
	}
	return used
}
