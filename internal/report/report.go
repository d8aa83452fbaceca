// Package report writes one HTML page about a policy. The page loads nothing,
// and runs no script but its own.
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
	// Since names that state, as in "revision 6".
	Since string
	diff.Report
}

// Usage is what call logs showed.
type Usage struct {
	Totals   usage.Totals
	Tools    []usage.ToolUse
	Evidence []usage.Evidence
}

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// page is what the template reads.
type page struct {
	Input
	Manifest snapshot.Manifest
	Budgets  []budget
	Costs    costs
	Levels   levels

	SecurityPolicy string
	Style          template.CSS
	Script         template.JS
}

// Write writes the page.
func Write(w io.Writer, in Input) error {
	numbers := message.NewPrinter(language.English)
	t, err := template.New("page").Funcs(template.FuncMap{
		"number":  func(n int) string { return numbers.Sprintf("%d", n) },
		"signed":  func(from, to int) string { return numbers.Sprintf("%+d", to-from) },
		"percent": func(part, whole int) string { return fmt.Sprintf("%d%%", part*100/max(whole, 1)) },
		"share":   share,
		"short":   store.ShortDigest,
		"clip":    func(value []byte) string { return clip(string(value), maxValueRunes) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	p := page{
		Input: in, Manifest: in.Views[0].Manifest, Costs: costsOf(in.Views[0]), Levels: levelsOf(in),
		SecurityPolicy: fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'", hash(style), hash(script)),
		Style:          template.CSS(style), Script: template.JS(script),
	}
	for _, view := range in.Views {
		p.Budgets = append(p.Budgets, budgetOf(view))
	}
	return t.Execute(w, p)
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

func clip(text string, runes int) string {
	if clipped := fmt.Sprintf("%.*s", runes, text); len(clipped) < len(text) {
		return clipped + "…"
	}
	return text
}

func modelName(m snapshot.Manifest) string { return cmp.Or(m.Model, "Any model") }
