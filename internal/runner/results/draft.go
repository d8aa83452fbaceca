package results

import (
	"io"
	"os"

	"github.com/toolcrib/toolcrib/internal/call"
)

// The parts of a result, in the order in which they are read.
const (
	textPart = iota
	stderrPart
	embeddedPart
	structuredPart
	partCount
)

// Files are the paths of a result's parts. A part that is empty has none.
type Files [partCount]string

func (f Files) remove() {
	for _, path := range f {
		if path != "" {
			_ = os.Remove(path) // The store's directory goes in the end.
		}
	}
}

// Draft is a result on its way to a Store. It makes no file until it is written to. One goroutine uses it at a time.
type Draft struct {
	store *Store
	parts [partCount]part
	size  int64
	// Limit is the most bytes that it takes, and starts as the store's.
	Limit int64
	// Partial says that the result is over that limit, and its end was dropped.
	Partial bool
	err     error
	kept    bool
}

type part struct {
	draft *Draft
	file  *os.File
	size  int64
}

// NewDraft returns an empty draft, which has to be closed.
func (s *Store) NewDraft() *Draft {
	d := &Draft{store: s, Limit: s.limits.Result}
	for i := range d.parts {
		d.parts[i].draft = d
	}
	return d
}

// Write never fails, since a full disk must not fail a call. The draft's Err tells of it.
func (p *part) Write(data []byte) (int, error) {
	d := p.draft
	taken := data[:min(int64(len(data)), d.Limit-d.size)]
	d.Partial = d.Partial || len(taken) < len(data)
	if d.err == nil && len(taken) > 0 && p.file == nil {
		p.file, d.err = os.CreateTemp(d.store.dir, "")
	}
	if d.err == nil && len(taken) > 0 {
		_, d.err = p.file.Write(taken)
		p.size, d.size = p.size+int64(len(taken)), d.size+int64(len(taken))
	}
	return len(data), nil
}

// WriteString spares a large text the copy that io.WriteString would make.
func (p *part) WriteString(text string) (int, error) { return p.Write([]byte(text)) }

// Overflow is where a back end writes what its result has no room for.
func (d *Draft) Overflow() call.Overflow {
	return call.Overflow{Stdout: &d.parts[textPart], Stderr: &d.parts[stderrPart]}
}

// Overflowed reports whether a back end has written to Overflow.
func (d *Draft) Overflowed() bool { return d.size > 0 || d.err != nil }

// Err is the first failure to write.
func (d *Draft) Err() error { return d.err }

// Complete adds the parts of a result that did not overflow.
func (d *Draft) Complete(r call.Result) {
	for i, kinds := range [][]call.Kind{textPart: {call.Stdout, call.Text}, stderrPart: {call.Stderr}} {
		if d.parts[i].file != nil {
			continue
		}
		for _, kind := range kinds {
			_, _ = d.parts[i].WriteString(call.Joined(r.Content, kind).String())
		}
	}
	for _, block := range r.Content {
		if file, _ := block.Embedded(); file != "" {
			_, _ = d.parts[embeddedPart].WriteString(file + "\n")
		}
	}
	_, _ = d.parts[structuredPart].Write(r.Structured)
}

// JSON returns the text, if that is JSON.
func (d *Draft) JSON() (call.JSONText, bool) {
	text := &d.parts[textPart]
	if text.file == nil || d.err != nil {
		return call.JSONText{}, false
	}
	return call.AsJSON(text.file, text.size)
}

// Files returns the parts that have been written.
func (d *Draft) Files() (files Files) {
	for i, p := range d.parts {
		if p.file != nil {
			files[i] = p.file.Name()
		}
	}
	return files
}

// Close removes the draft's files, unless a Store has kept them.
func (d *Draft) Close() {
	for _, p := range d.parts {
		if p.file != nil {
			_ = p.file.Close()
		}
	}
	if !d.kept {
		d.Files().remove()
	}
}

// CopyText writes the text that overflowed to w.
func (d *Draft) CopyText(w io.Writer) {
	if text := &d.parts[textPart]; text.file != nil {
		_, _ = io.Copy(w, io.NewSectionReader(text.file, 0, text.size)) // At worst, less is kept.
	}
}
