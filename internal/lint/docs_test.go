package lint_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/toolcrib/toolcrib/internal/lint"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/testkit/guide"
)

const root = "../.."

var (
	fencedYAML = regexp.MustCompile("(?ms)^ *```ya?ml\n(.*?)^ *```")
	// hereDocument is YAML that a shell example gives to kubectl.
	hereDocument = regexp.MustCompile(`(?ms)<<-? ?'?(?:EOF|END)'?[^\n]*\n(.*?)^(?:EOF|END)$`)
)

func TestTheDocsYAMLHasNoErrors(t *testing.T) {
	checked := 0
	for _, page := range guide.Pages(root) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range append(fencedYAML.FindAllSubmatchIndex(text, -1), hereDocument.FindAllSubmatchIndex(text, -1)...) {
			block := text[match[2]:match[3]]
			if !bytes.Contains(block, []byte("apiVersion: toolcrib.dev/")) {
				continue
			}
			// Blank lines make the positions those of the page.
			padding := bytes.Repeat([]byte("\n"), bytes.Count(text[:match[2]], []byte("\n")))
			documents, unreadable := manifest.Parse(page, append(padding, block...))
			report := check(t, documents, unreadable)
			checked += report.Resources
			for _, f := range report.Findings {
				if f.Severity == lint.Error {
					t.Error(f.Error())
				}
			}
		}
	}
	if checked == 0 {
		t.Error("found no resource in the docs")
	}
}

// Each example is applied by itself, so each is checked by itself.
func TestTheExamplesHaveNoFindings(t *testing.T) {
	examples, err := filepath.Glob(root + "/examples/*")
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for _, example := range examples {
		documents, unreadable, err := manifest.Read([]string{example}, nil)
		if err != nil {
			t.Fatal(err)
		}
		report := check(t, documents, unreadable)
		checked += report.Resources
		for _, f := range report.Findings {
			t.Error(f.Error())
		}
	}
	if checked == 0 {
		t.Error("found no resource in the examples")
	}
}

func check(t *testing.T, documents []*manifest.Document, unreadable []*manifest.Fault) *lint.Report {
	t.Helper()
	report, err := lint.Documents(documents, unreadable, lint.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return report
}
