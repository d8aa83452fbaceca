// Package lint says, with file and line, what the API server and the compiler
// would say of a set of resources, and warns where YAML would misread them.
package lint

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// Severity says whether a finding fails the check.
type Severity string

// The severities.
const (
	// Error is for what would be refused, or would not work as it is written.
	Error Severity = "error"
	// Warning is for what works, but may not be what was meant.
	Warning Severity = "warning"
)

// Finding is one thing to fix. Its message says how.
type Finding struct {
	Severity Severity `json:"severity"`
	// Resource is a kind and a name, such as "Tool/grep", if the document could be read.
	Resource string `json:"resource,omitempty"`
	manifest.Fault
}

// Budget is what one model would get of a policy.
type Budget struct {
	Policy string `json:"policy"`
	v1alpha1.ViewStatus
}

// Report is the outcome of a check.
type Report struct {
	// Resources is how many were checked.
	Resources int `json:"resources"`
	// Findings are in the order of their files and lines.
	Findings []Finding `json:"findings"`
	Budgets  []Budget  `json:"budgets"`
}

// Count returns how many findings have a severity.
func (r *Report) Count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// Options narrow a check.
type Options struct {
	// Namespace and Policy leave the others out.
	Namespace, Policy string
	// Request is a view to check besides each policy's own.
	Request compile.ViewRequest
	// Import, unless it is nil, adds to files the Tools that their runners import.
	Import func(*manifest.Resources) error
}

// Documents checks what manifest.Read returned. Each namespace is checked apart from the others.
func Documents(documents []*manifest.Document, unreadable []*manifest.Fault, o Options) (*Report, error) {
	kinds, err := loadKinds()
	if err != nil {
		return nil, err
	}
	report := newReport()
	for _, fault := range unreadable {
		report.Findings = append(report.Findings, Finding{Severity: Error, Fault: *fault})
	}
	unnamed := o.Namespace
	if named := manifest.Namespaces(documents); unnamed == "" && len(named) == 1 {
		unnamed = named[0]
	}
	namespaces := map[string][]*manifest.Document{}
	for _, d := range documents {
		if namespace := cmp.Or(d.Namespace, unnamed, metav1.NamespaceDefault); o.Namespace == "" || namespace == o.Namespace {
			namespaces[namespace] = append(namespaces[namespace], d)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		resources := &manifest.Resources{Namespace: namespace}
		report.admit(resources, namespaces[namespace], kinds)
		if report.checkImports(resources) && o.Import != nil {
			if err := o.Import(resources); err != nil {
				return nil, err
			}
		}
		report.compile(resources, o)
	}
	report.sort()
	return report, nil
}

// Cluster checks resources that an API server has already admitted.
func Cluster(resources *manifest.Resources, o Options) *Report {
	report := newReport()
	report.Resources = len(resources.Tools) + len(resources.Policies) + len(resources.Runners)
	report.checkImports(resources)
	report.compile(resources, o)
	report.sort()
	return report
}

func newReport() *Report { return &Report{Findings: []Finding{}, Budgets: []Budget{}} }

// review is the check of one document by itself.
type review struct {
	*manifest.Document
	findings []Finding
	// refused is set when compiling the document could only fail, or repeat a finding.
	refused bool
	// rejections counts what the API server would say of it.
	rejections int
}

func (r *review) add(severity Severity, fault *manifest.Fault) {
	r.findings = append(r.findings, Finding{Severity: severity, Resource: r.Kind + "/" + r.Name, Fault: *fault})
}

// admit checks each document, and adds to resources those that can be compiled.
func (r *Report) admit(resources *manifest.Resources, documents []*manifest.Document, kinds map[string]*kind) {
	reviews := make([]review, len(documents))
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), len(documents), func(i int) {
		d := *documents[i] // checkAdmission changes its JSON.
		reviews[i].Document = &d
		reviews[i].checkSyntax(kinds[d.Kind].structural)
		reviews[i].checkAdmission(kinds[d.Kind], resources.Namespace)
		d.DropTree()
	})
	var admitted []*review
	var toAdd []*manifest.Document
	for i := range reviews {
		if !reviews[i].refused {
			admitted, toAdd = append(admitted, &reviews[i]), append(toAdd, reviews[i].Document)
		}
	}
	for i, fault := range resources.Add(toAdd...) {
		if fault != nil {
			admitted[i].add(Error, fault)
		}
	}
	for _, review := range reviews {
		r.Findings = append(r.Findings, review.findings...)
	}
	r.Resources += len(documents)
}

// sort also drops repeats, as when two policies share a tool's fault.
func (r *Report) sort() {
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Resource, b.Resource),
			cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	r.Findings = slices.Compact(r.Findings)
}
