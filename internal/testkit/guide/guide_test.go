package guide_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/guide"
)

func follow(t *testing.T, page string) error {
	root := t.TempDir()
	if err := os.CopyFS(filepath.Join(root, "examples"), os.DirFS("../../../examples/sre")); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, "page.md"), []byte(strings.ReplaceAll(page, "~~~", "```")), 0o644); err != nil {
		t.Fatal(err)
	}
	reader, err := guide.Open(root, "page.md", []string{"WHO=ada"}, "on-call", "stand-in")
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.Finish()
}

func TestAPagePassesOnlyIfItTellsTheTruth(t *testing.T) {
	for _, c := range []struct{ commands, shown, want string }{
		{"echo one; echo two; echo ' a  long line'", "one\na ... line", "<nil>"},
		{"echo $WHO; grep -o 'stand.in' examples/access.yaml", "ada\non-call", "<nil>"},
		{"echo one; false # exits with 1", "one", "<nil>"},
		{"sleep 600 &\necho one", "one", "<nil>"},
		{"echo one; echo two", "two\none", `"one", which was not printed`},
		{"echo one more", "one", "not printed"},
		{"false\necho one", "one", "exit code"},
		{"false | echo one", "one", "exit code"},
		{"echo one # exits with 1", "one", "exit code"},
		{"echo (", "one", "EOF"},
		{"echo one\n~~~\n~~~console\n$ skipped", "one", "neither commands"},
	} {
		err := follow(t, fmt.Sprintf("~~~sh\n%s\n~~~\n\n~~~text\n%s\n~~~\n", c.commands, c.shown))
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %v, want %s", c.commands, err, c.want)
		}
	}
}

func TestAStepSeesEarlierVariablesButNotEarlierOutput(t *testing.T) {
	const first = "~~~sh\nname=ada; echo first\n~~~\n~~~sh\necho $name\n~~~\n"
	if err := follow(t, first+"~~~text\nada\n~~~\n"); err != nil {
		t.Error(err)
	}
	if follow(t, first+"~~~text\nfirst\n~~~\n") == nil {
		t.Error("an earlier step's output was accepted")
	}
}
