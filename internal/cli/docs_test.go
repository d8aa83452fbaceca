package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/testkit/guide"
)

var (
	codeInDocs   = regexp.MustCompile("(?s)```(?:sh|console)\n.*?```|`[^`]+`")
	toolcribLine = regexp.MustCompile("(?m)(?:^|[`$] ?|until )toolcrib ([a-z]+)((?:\\\\\n|[^\n`|>;])*)")
	flagInLine   = regexp.MustCompile(` --?([a-z][a-z-]*)`)
	quoted       = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	makeLine     = regexp.MustCompile("(?m)(?:^|`)make((?: [a-z][a-z0-9-]*)+)")
	link         = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func readManual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, path := range guide.Pages("../..") {
		pages[path] = readText(t, path)
	}
	return pages
}

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// checkCommandLines returns how many lines of text start toolcrib, having checked their commands and flags.
func checkCommandLines(t *testing.T, where, text string) int {
	t.Helper()
	lines := toolcribLine.FindAllStringSubmatch(text, -1)
	for _, line := range lines {
		root := NewRootCommand()
		root.InitDefaultCompletionCmd()
		command, _, err := root.Find(line[1:2])
		if err != nil {
			t.Errorf("%s: %q: %v", where, line[0], err)
			continue
		}
		command.InitDefaultHelpFlag()
		own, _, _ := strings.Cut(quoted.ReplaceAllString(line[2], ""), " -- ")
		for _, flag := range flagInLine.FindAllStringSubmatch(own, -1) {
			if name := flag[1]; command.Flags().Lookup(name) == nil && (len(name) > 1 || command.Flags().ShorthandLookup(name) == nil) {
				t.Errorf("%s: %q: there is no flag%s", where, line[0], flag[0])
			}
		}
	}
	return len(lines)
}

func TestManualNamesRealCommandsFlagsAndTargets(t *testing.T) {
	makefile, checked := readText(t, "../../Makefile"), 0
	for path, page := range readManual(t) {
		for _, code := range codeInDocs.FindAllString(page, -1) {
			checked += checkCommandLines(t, path, code)
			for _, line := range makeLine.FindAllStringSubmatch(code, -1) {
				for target := range strings.FieldsSeq(line[1]) {
					if !strings.Contains(makefile, "\n"+target+":") {
						t.Errorf("%s: there is no target %q", path, target)
					}
				}
			}
		}
	}
	if checked < 30 {
		t.Errorf("found only %d commands in the manual", checked)
	}
}

func TestEveryCommandHasExamplesWithRealFlags(t *testing.T) {
	for _, command := range NewRootCommand().Commands() {
		if checkExamples(t, command) == 0 {
			t.Errorf("%s has no example", command.Name())
		}
	}
}

func checkExamples(t *testing.T, command *cobra.Command) (count int) {
	t.Helper()
	for line := range strings.Lines(command.Example) {
		count += checkCommandLines(t, command.Name()+"'s help", strings.TrimSpace(line))
	}
	return count
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	for path, page := range readManual(t) {
		for _, found := range link.FindAllStringSubmatch(codeInDocs.ReplaceAllString(page, ""), -1) {
			target, anchor := path, strings.TrimPrefix(found[2], "#")
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !hasAnchor(readText(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", path, target, anchor)
			}
		}
	}
}

func hasAnchor(page, anchor string) bool {
	for _, found := range heading.FindAllStringSubmatch(page, -1) {
		if strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}
