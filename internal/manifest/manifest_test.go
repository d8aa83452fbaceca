package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/toolcrib/toolcrib/internal/manifest"
)

const sample = `# A comment.
apiVersion: v1
kind: ConfigMap
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: grep
  labels: {toolcrib.dev/set: coding}
spec:
  description: |
    Cherche là.
    Two lines.
  readOnly: yes
--- # Another.
apiVersion: v1
kind: List
items:
  - {apiVersion: other.example/v1, kind: Tool}
  - apiVersion: toolcrib.dev/v1alpha1
    kind: ToolTierPolicy
    metadata: {name: all}
    spec:
      selector: {}
      tiers:
        - name: a
        - name: b
          minContextWindow: 9000
`

func load(t *testing.T, text string) *manifest.Resources {
	t.Helper()
	documents, faults := manifest.Parse("f", []byte(text))
	if len(faults) > 0 {
		t.Fatal(faults[0])
	}
	resources, err := manifest.Load(documents, "")
	if err != nil {
		t.Fatal(err)
	}
	return resources
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"plain": sample, "BOM": "\ufeff" + sample, "CRLF": windows, "CR": strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16LE": little, "UTF-16BE": big, "no last newline": strings.TrimSpace(sample),
	} {
		r := load(t, text)
		if len(r.Tools) != 1 || len(r.Policies) != 1 || r.Tools[0].Spec.Description != "Cherche là.\nTwo lines.\n" || !r.Tools[0].Spec.ReadOnly {
			t.Fatalf("%s: got %+v", name, r)
		}
		tool, policy := r.Origin(manifest.ToolKind, "grep"), r.Origin(manifest.PolicyKind, "all")
		lines := []int{
			tool.Position("").Line, tool.Position("metadata.labels.toolcrib.dev/set").Line, tool.Position("spec.absent").Line,
			policy.Position("").Line, policy.Position("spec.tiers[1].minContextWindow").Line,
		}
		if want := []int{5, 9, 10, 20, 28}; !slices.Equal(lines, want) {
			t.Errorf("%s: got lines %v, want %v", name, lines, want)
		}
	}
}

func TestJSONInEachOfItsForms(t *testing.T) {
	const a, b = `"metadata": {"name": "a"}, "spec": {"description": "x\/y"}`, `"metadata": {"name": "b"}, "spec": {}`
	const typed = `"apiVersion": "toolcrib.dev/v1alpha1", "kind": "Tool",`
	stream := load(t, "{\n\t"+typed+a+"}\n{"+typed+b+"}\n")
	list := load(t, `{"apiVersion": "toolcrib.dev/v1alpha1", "kind": "ToolList", "items": [{`+a+`}, {`+b+`}]}`)
	if len(list.Tools) != 2 || list.Tools[0].Spec.Description != "x/y" || !cmp.Equal(stream.Tools[0].Spec, list.Tools[0].Spec) {
		t.Errorf("got %+v", list.Tools)
	}
	if line := stream.Origin(manifest.ToolKind, "b").Position("spec").Line; line != 3 {
		t.Errorf("the second object is at line %d", line)
	}
}

func TestUnreadableTextIsPlaced(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\nb: caf\xe9\n":                           "f:2: the text is not UTF-8",
		"a: 1\n---\nb: 1\n\tc: 2\n":                    "f:4: invalid YAML",
		"kind: Tool\nspec: {}\nkind: Tool\n":           "f:3: this is a second kind",
		"a: 1\n--- b\n":                                "f:2: put --- on a line",
		"a: 1\n---\nkind: Tool\n":                      "f:3: apiVersion: write toolcrib.dev/v1alpha1",
		"apiVersion: toolcrib.dev/v1alpha1\nkind: x\n": "f:2: kind:",
	} {
		if _, faults := manifest.Parse("f", []byte(text)); len(faults) != 1 || !strings.HasPrefix(faults[0].Error(), want) {
			t.Errorf("%q: got %v, want %s", text, faults, want)
		}
	}
}

func TestTextThatWouldTakeGigabytesIsRefused(t *testing.T) {
	aliases := func(size, count int) string {
		return "a: &a " + strings.Repeat("x", size) + "\nb: [" + strings.Repeat("*a,", count) + "]\n"
	}
	doubling := "a0: &a0 x\n"
	for i := range 100 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, c := range map[string]struct{ text, want string }{
		"one string, aliased often":   {aliases(190_000, 20_000), "aliases"},
		"aliases in many documents":   {strings.Repeat(aliases(10_000, 100)+"---\n", 20), "aliases"},
		"aliases of aliases":          {doubling, "aliases"},
		"separators":                  {strings.Repeat("---\n", 200_000), "over 100,000 documents"},
		"JSON objects":                {strings.Repeat("{}", 100_001), "over 100,000 documents"},
		"a List's items":              {`{"kind":"List","items":[` + strings.Repeat("{},", 100_000) + "{}]}", "over 100,000 documents"},
		"values in a single document": {strings.Repeat("- a\n", 1_000_001), "lines and commas"},
	} {
		if _, faults := manifest.Parse("f", []byte(c.text)); len(faults) != 1 || !strings.Contains(faults[0].Message, c.want) {
			t.Errorf("%s: got %v, want %q", name, faults, c.want)
		}
	}
	if _, faults := manifest.Parse("f", []byte(aliases(10_000, 100))); len(faults) > 0 {
		t.Errorf("1 MB of aliases: %v", faults[0])
	}
}

func TestAResourceDefinedTwiceIsRefused(t *testing.T) {
	documents, _ := manifest.Parse("f", []byte(sample+"---\n"+sample))
	if _, err := manifest.Load(documents, ""); err == nil || !strings.Contains(err.Error(), "also defined at f:5") {
		t.Errorf("got %v", err)
	}
}

func TestAFolderGivesEachVisibleManifestOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, file := range []string{"a.yaml", "b.txt", ".c.yaml", ".git/d.json", "sub/e.YML"} {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if files, err := manifest.Files([]string{".", "./a.yaml", "b.txt"}); err != nil || !slices.Equal(files, []string{"a.yaml", "sub/e.YML", "b.txt"}) {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestAPipeGivesItsResourcesAtEachRead(t *testing.T) {
	out, in, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	fmt.Fprint(in, sample)
	in.Close()
	var reader manifest.Reader
	stdin := strings.NewReader(sample)
	for range 2 {
		if documents, _, err := reader.Read([]string{fmt.Sprint("/dev/fd/", out.Fd()), manifest.Stdin}, stdin); err != nil || len(documents) != 4 {
			t.Fatalf("got %d documents, %v", len(documents), err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`{"apiVersion":"toolcrib.dev/v1alpha1","kind":"ToolList","items":[{"spec":{"a":[1]}}]} {}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, _ := manifest.Parse("f", data)
		for _, d := range documents {
			if position := d.Position("spec.tiers[1].name"); position.Line < 1 {
				t.Errorf("got %v", position)
			}
		}
		_, _ = manifest.Load(documents, "")
	})
}
