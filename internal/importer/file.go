package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// File is a file of manifests that can be edited a document at a time. The
// other documents keep every byte.
type File struct {
	Path      string
	documents []*document
	// ending is how the last line ends. New documents end their lines the same way.
	ending []byte
	edited bool
}

// document starts with its separator line, if it has one.
type document struct {
	file  *File
	text  []byte
	tools []v1alpha1.Tool
}

var separatorLine = regexp.MustCompile(`(?m)^---.*\n?`)

// ParseFile reads the Tools in a file, and fails on any manifest that kubectl would refuse to read.
func ParseFile(path string, data []byte) (*File, error) {
	text, err := manifest.DecodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	end := bytes.LastIndexByte(text, '\n') + 1
	f := &File{Path: path, ending: text[max(end-len(crlf), 0):end]}
	var parser manifest.Parser
	start, lines := 0, 0
	// The parser refuses the file before any separator past this limit would matter.
	for _, next := range append(separatorLine.FindAllIndex(text, manifest.MaxDocuments), []int{len(text)}) {
		d := &document{file: f, text: text[start:next[0]]}
		if fault := d.parse(&parser); fault != nil {
			fault.Line += lines
			return nil, fault
		}
		f.documents = append(f.documents, d)
		start, lines = next[0], lines+bytes.Count(d.text, lf)
	}
	return f, nil
}

func (d *document) parse(parser *manifest.Parser) *manifest.Fault {
	parsed, faults := parser.Parse(d.file.Path, d.text)
	var resources manifest.Resources
	for _, p := range parsed {
		if p.Kind == manifest.ToolKind {
			resources.Namespace = p.Namespace
			faults = append(faults, resources.Add(p)...)
		}
	}
	d.tools = resources.Tools
	return cmp.Or(faults...)
}

// HasTools reports whether the file held a Tool when it was read.
func (f *File) HasTools() bool {
	return slices.ContainsFunc(f.documents, func(d *document) bool { return len(d.tools) > 0 })
}

// Edited reports whether Bytes differs from what was read.
func (f *File) Edited() bool { return f.edited }

// Bytes returns the file as it is now.
func (f *File) Bytes() []byte {
	var text []byte
	for _, d := range f.documents {
		text = append(text, d.text...)
	}
	return text
}

var lf, crlf = []byte("\n"), []byte("\r\n")

// endingLike gives new text the line ends of old.
func endingLike(old, text []byte) []byte {
	if bytes.Contains(old, crlf) {
		return bytes.ReplaceAll(text, lf, crlf)
	}
	return text
}

var errNotPlain = errors.New("only YAML with one Tool in each document, and no anchors, can be merged into")

// tree returns a document's separator line and its content.
func (d *document) tree() (start []byte, root *yaml.Node, err error) {
	if found := separatorLine.FindIndex(d.text); found != nil {
		start = d.text[:found[1]]
	}
	root = &yaml.Node{}
	content := bytes.ReplaceAll(d.text[len(start):], crlf, lf)
	if yaml.Unmarshal(content, root) != nil || len(root.Content) == 0 || !manifest.Editable(root.Content[0]) {
		return nil, nil, fmt.Errorf("%s: %w", d.file.Path, errNotPlain)
	}
	return start, root, nil
}

func (d *document) edit(change func(tool *yaml.Node)) error {
	start, root, err := d.tree()
	if err != nil {
		return err
	}
	change(root.Content[0])
	text, err := encode(root)
	d.text, d.file.edited = slices.Concat(start, endingLike(d.text, text)), true
	return err
}

func (d *document) remove() error {
	if _, _, err := d.tree(); err != nil {
		return err
	}
	d.text, d.file.edited = nil, true
	return nil
}

func (f *File) add(t v1alpha1.Tool) error {
	text, err := Encode([]v1alpha1.Tool{t})
	if last := f.documents[len(f.documents)-1]; len(last.text) > 0 && !bytes.HasSuffix(last.text, lf) {
		text = slices.Concat(lf, text)
	}
	text = endingLike(f.ending, text)
	f.documents, f.edited = append(f.documents, &document{file: f, text: text}), true
	return err
}
