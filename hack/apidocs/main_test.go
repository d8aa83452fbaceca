package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheReferenceHasFieldsLimitsAndWorkingLinks(t *testing.T) {
	text, err := reference()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| `priority` | string | default `Medium`; one of Critical, High, Medium, Low |",
		"| `selector` | LabelSelector | required |",
		"up to 262144 characters",
		"- set exactly one of command, script, builtin, mcp and http",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the reference lacks %q", want)
		}
	}
	headings := strings.ToLower(strings.ReplaceAll(text, ".", ""))
	for _, link := range regexp.MustCompile(`\]\(#(\w+)\)`).FindAllStringSubmatch(text, -1) {
		if !strings.Contains(headings, "# "+link[1]+"\n") {
			t.Errorf("no heading for the link to #%s", link[1])
		}
	}
}
