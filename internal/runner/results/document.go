package results

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/jq"
)

// document is a result in a reader's memory.
type document [partCount]string

var headings = document{stderrPart: "[stderr]", structuredPart: "[structured content]"}

// answer does a reader's work.
func (r request) answer(out io.Writer) error {
	var d document
	for i, path := range r.Files {
		if path == "" {
			continue
		}
		var err error
		if d[i], err = readText(path); err != nil {
			return errors.New("it has expired")
		}
	}
	if r.Room == nil {
		d[stderrPart] = ""
		return d.filter(r.Query.JQ, func(value string) bool {
			_, err := fmt.Fprintln(out, value)
			return err == nil
		})
	}
	p := page{room: *r.Room, offset: max(r.Query.Offset, 1), filtered: r.Query.JQ != ""}
	var err error
	if r.Query.Pattern != "" {
		if p.pattern, err = regexp.Compile(r.Query.Pattern); err != nil {
			return err
		}
	}
	if p.filtered {
		err = d.filter(r.Query.JQ, func(value string) bool {
			for line := range strings.SplitSeq(strings.TrimSuffix(value, "\n"), "\n") {
				p.add(line)
			}
			// A filter's output may have no end.
			return p.next == 0
		})
	} else {
		p.sliceable = d.json() == ""
		for line := range d.lines() {
			p.add(line)
		}
	}
	if err == nil {
		_, err = io.WriteString(out, p.String())
	}
	return err
}

// readText takes half the memory that converting a file's bytes would.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	if info, err := file.Stat(); err == nil {
		text.Grow(int(info.Size()))
	}
	_, err = io.Copy(&text, file)
	return text.String(), err
}

// json returns the JSON that a filter reads, if the result has any.
func (d *document) json() string {
	if d[structuredPart] != "" {
		return d[structuredPart]
	}
	if _, ok := call.StringAsJSON(d[textPart]); ok {
		return d[textPart]
	}
	return ""
}

// lines yields every part in turn. JSON on one line is indented, so that it has lines to page through.
func (d *document) lines() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, text := range d {
			if text == "" || i == structuredPart && text == d[textPart] {
				continue
			}
			if headings[i] != "" && !yield(headings[i]) {
				return
			}
			for line := range strings.Lines(readable(text)) {
				if !yield(strings.TrimSuffix(line, "\n")) {
					return
				}
			}
		}
	}
}

func readable(text string) string {
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		if value := jsontext.Value(text); value.Indent(jsontext.WithIndent(" ")) == nil {
			text = string(value)
		}
	}
	return call.Plain(text)
}

// inputs yields each JSON value of the result, or else one array of its lines.
func (d *document) inputs(yield func(any) bool) {
	data := d.json()
	if data == "" {
		lines := []any{}
		for line := range d.lines() {
			lines = append(lines, line)
		}
		yield(lines)
		return
	}
	decoder := json.NewDecoder(strings.NewReader(data))
	decoder.UseNumber()
	for {
		var value any
		if decoder.Decode(&value) != nil || !yield(value) {
			return
		}
	}
}

// filter yields what jq --raw-output --compact-output would print.
func (d *document) filter(filter string, yield func(value string) bool) error {
	code, err := jq.Compile(filter)
	if err != nil {
		return err
	}
	for input := range d.inputs {
		outputs := code.Run(input)
		for output, more := outputs.Next(); more; output, more = outputs.Next() {
			if halt, ok := output.(*gojq.HaltError); ok && halt.Value() == nil {
				return nil
			} else if err, ok := output.(error); ok {
				return d.explain(err)
			}
			text, isString := output.(string)
			if !isString {
				encoded, _ := gojq.Marshal(output) // It takes whatever a filter gives.
				text = string(encoded)
			}
			if !yield(text) {
				return nil
			}
		}
	}
	return nil
}

func (d *document) explain(err error) error {
	if d.json() == "" {
		return fmt.Errorf("it is not JSON, so jq got an array of its lines: %w", err)
	}
	return fmt.Errorf("jq: %w", err)
}
