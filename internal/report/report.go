// Package report writes one HTML page about a policy. The page loads nothing,
// and runs no script but its own. The live page shares its sections, style and script.
package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/store"
	"github.com/toolcrib/toolcrib/internal/usage"
)

// Input is all that a page shows.
type Input struct {
	Namespace string
	Created   time.Time
	Tools     []snapshot.Entry
	// Views has at least one. Costs and changes are those of the first.
	Views    []compile.View
	Warnings []string
	// Changes and Usage may be nil.
	Changes *Changes
	Usage   *Usage
}

// Changes are the differences from an earlier state of the policy.
type Changes struct {
	// Title names that state, as in "Changes since revision 6".
	Title string
	// Model starts a sentence about the view whose tokens are counted.
	Model string
	diff.Report
}

// Usage is what call logs showed.
type Usage struct {
	Totals   usage.Totals
	Tools    []usage.ToolUse
	Evidence []usage.Evidence
}

var (
	//go:embed page.css
	style string
	//go:embed shared.js
	script string
	//go:embed sections.html
	sectionsSource string
	//go:embed page.html
	pageSource string
	//go:embed page.js
	pageScript string
)

// Sections is what the templates of a policy's sections read.
type Sections struct {
	Input
	Manifest snapshot.Manifest
	Budgets  []budget
	Costs    costs
	// Live is set on the live page.
	Live bool
}

// SectionsOf works out the figures of a policy's sections.
func SectionsOf(in Input) Sections {
	s := Sections{Input: in, Manifest: in.Views[0].Manifest, Costs: costsOf(in.Views[0])}
	for _, view := range in.Views {
		s.Budgets = append(s.Budgets, budgetOf(view))
	}
	return s
}

// Assets are a page's own style and script, and the Content-Security-Policy that allows those alone.
type Assets struct {
	SecurityPolicy string
	Style          template.CSS
	Script         template.JS
}

// AssetsOf returns the shared style and script, each followed by a page's own.
func AssetsOf(ownStyle, ownScript string) Assets {
	css, js := style+ownStyle, script+ownScript
	return Assets{
		SecurityPolicy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'", hash(css), hash(js)),
		Style:          template.CSS(css), Script: template.JS(js),
	}
}

// Templates returns a new set of the shared templates, with their functions.
func Templates() *template.Template {
	numbers := message.NewPrinter(language.English)
	return template.Must(template.New("sections").Funcs(template.FuncMap{
		"number":  func(n int) string { return numbers.Sprintf("%d", n) },
		"signed":  func(from, to int) string { return numbers.Sprintf("%+d", to-from) },
		"percent": func(part, whole int) string { return fmt.Sprintf("%d%%", part*100/max(whole, 1)) },
		"share":   share,
		"short":   store.ShortDigest,
		"clipped": clipped,
		"visible": visible,
		"marked":  marked,
		"levels":  LevelsOf,
	}).Parse(sectionsSource))
}

// Write writes the page.
func Write(w io.Writer, in Input) error {
	return template.Must(Templates().New("page").Parse(pageSource)).Execute(w, struct {
		Sections
		Assets
	}{SectionsOf(in), AssetsOf("", pageScript)})
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

// share is a length in an SVG bar. Bars are SVG since the page's policy allows no style attribute.
func share(part, whole int) string {
	return fmt.Sprintf("%.2f%%", float64(part)*100/float64(max(whole, 1)))
}

// These limits keep the page small for any catalogue.
const (
	maxDescriptionRunes = 600
	maxValueRunes       = 2000
	maxChangedTools     = 200
	maxChangedFields    = 20
	maxChartedTools     = 12
)

func modelName(m snapshot.Manifest) string { return cmp.Or(m.Model, "Any model") }
