package manifest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/util/workqueue"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// The kinds of Toolcrib's resources.
const (
	ToolKind   = "Tool"
	PolicyKind = "ToolTierPolicy"
	RunnerKind = "ToolRunner"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse returns Toolcrib's documents in one file, and skips all others.
func Parse(file string, data []byte) ([]*Document, []*Fault) { return new(Parser).Parse(file, data) }

// Parser applies one set of limits to all that it parses. The zero value is ready.
type Parser struct{ documents, aliasBytes int }

// Parse is like the function Parse.
func (p *Parser) Parse(file string, data []byte) ([]*Document, []*Fault) {
	return parseAll(p.split(file, data))
}

// split cuts a file into chunks. A file that cannot be cut, or is over a limit, gives one chunk with the fault.
func (p *Parser) split(file string, data []byte) []*chunk {
	text, err := DecodeText(data)
	if err != nil {
		return []*chunk{{faults: []*Fault{{Position{file, 1 + bytes.Count(text, []byte{'\n'})}, "", "the text is not UTF-8: save the file as UTF-8"}}}}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = []byte(lineEnds.Replace(string(text)))
	}
	chunks, fault := splitJSON(file, text)
	if chunks == nil && fault == nil {
		chunks, fault = splitYAML(file, text)
	}
	for i := 0; i < len(chunks) && fault == nil; i++ {
		fault = p.checkLimits(chunks[i])
	}
	if fault != nil {
		return []*chunk{{faults: []*Fault{fault}}}
	}
	return chunks
}

func parseAll(chunks []*chunk) (documents []*Document, faults []*Fault) {
	forEach(len(chunks), func(i int) { chunks[i].parse() })
	for _, c := range chunks {
		documents, faults = append(documents, c.documents...), append(faults, c.faults...)
	}
	return documents, faults
}

// forEach calls do with each index below n, on every processor.
func forEach(n int, do func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), runtime.GOMAXPROCS(0), n, do)
}

// DecodeText returns a file's text as UTF-8, with no byte order mark. With an error, it returns the text before the bad byte.
func DecodeText(data []byte) ([]byte, error) {
	if utf8.Valid(data) { // This saves a copy. UTF-16's marks are not valid UTF-8.
		return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		err = errors.New("it is not UTF-8 text")
	}
	return text, err
}

// chunk is the text of one YAML or JSON document, which a List makes several resources.
type chunk struct {
	start  Position
	text   []byte
	isJSON bool
	tree   tree

	documents []*Document
	faults    []*Fault
}

// splitJSON returns nothing for text that does not start with a JSON object.
func splitJSON(file string, text []byte) ([]*chunk, *Fault) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, nil
	}
	var chunks []*chunk
	decoder, line := json.NewDecoder(bytes.NewReader(text)), 1
	for {
		start := decoder.InputOffset()
		err := decoder.Decode(new(json.RawMessage))
		switch {
		case errors.Is(err, io.EOF):
			return chunks, nil
		case len(chunks) == MaxDocuments:
			return nil, &Fault{Position{file, line}, "", tooManyDocuments}
		case err != nil && len(chunks) <= 1:
			// It may be YAML in flow style, or JSON objects between --- lines.
			return nil, nil
		case err != nil:
			return nil, &Fault{Position{file, line}, "", "the JSON from here on is invalid: " + err.Error()}
		}
		c := &chunk{start: Position{file, line}, text: text[start:decoder.InputOffset()], isJSON: true}
		chunks, line = append(chunks, c), line+bytes.Count(c.text, []byte{'\n'})
	}
}

// splitYAML cuts text where kubectl does.
func splitYAML(file string, text []byte) ([]*chunk, *Fault) {
	var chunks []*chunk
	start, startLine, offset, number, hasKind := 0, 1, 0, 0, false
	for line := range bytes.Lines(text) {
		number++
		if rest, found := bytes.CutPrefix(line, []byte("---")); found {
			if rest = bytes.TrimSpace(rest); len(rest) > 0 && rest[0] != '#' {
				return nil, &Fault{Position{file, number}, "", "put --- on a line of its own"}
			}
			if len(chunks) > MaxDocuments {
				return nil, &Fault{Position{file, number}, "", tooManyDocuments}
			}
			chunks = append(chunks, &chunk{start: Position{file, startLine}, text: text[start:offset]})
			start, startLine, hasKind = offset+len(line), number+1, false
		} else if bytes.HasPrefix(line, []byte("kind:")) {
			// Of files that were joined with cat, YAML would silently keep only the last.
			if hasKind {
				return nil, &Fault{Position{file, number}, "", "this is a second kind in one document: put a --- line between resources"}
			}
			hasKind = true
		}
		offset += len(line)
	}
	return append(chunks, &chunk{start: Position{file, startLine}, text: text[start:]}), nil
}

var yamlError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// yamlFixes are for the parser's commonest errors, which do not name their cause.
var yamlFixes = map[string]string{
	"found character that cannot start any token":    ": indent with spaces, not tabs, and quote a text that starts with @, ` or %",
	"mapping values are not allowed in this context": `: quote a text that holds ": ", or fix the indentation`,
}

func (c *chunk) parse() {
	data, err := c.text, error(nil)
	if len(c.faults) > 0 { // Splitting showed that it is invalid.
		return
	} else if !c.isJSON {
		data, err = yaml.YAMLToJSON(c.text)
	}
	if err != nil {
		c.faults = append(c.faults, c.syntaxFault(err))
		return
	}
	c.collect(&Document{JSON: data, chunk: c})
}

func (c *chunk) syntaxFault(err error) *Fault {
	fault := &Fault{Position: c.start, Message: err.Error()}
	if match := yamlError.FindStringSubmatch(fault.Message); match != nil {
		line, _ := strconv.Atoi(match[1])
		fault.Line, fault.Message = fault.Line+max(line, 1)-1, match[2]
	}
	fault.Message = "invalid YAML: " + fault.Message + yamlFixes[fault.Message]
	return fault
}

// header is what tells one document from another.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

// maxListDepth bounds Lists within Lists, each of which is decoded again.
const maxListDepth = 4

// collect keeps d if it is one of Toolcrib's, or its items if it is a List.
func (c *chunk) collect(d *Document) {
	h := header{APIVersion: d.apiVersion, Kind: d.Kind}
	// A field of the wrong type is skipped here, and reported when the resource is decoded.
	_ = kjson.UnmarshalCaseSensitivePreserveInts(d.JSON, &h)
	d.apiVersion, d.Kind, d.Name, d.Namespace = h.APIVersion, h.Kind, h.Metadata.Name, h.Metadata.Namespace

	group, _, _ := strings.Cut(h.APIVersion, "/")
	ours, known := group == v1alpha1.GroupVersion.Group, slices.Contains([]string{ToolKind, PolicyKind, RunnerKind}, h.Kind)
	switch itemKind, isList := strings.CutSuffix(h.Kind, "List"); {
	case isList && len(d.items) >= maxListDepth:
		c.faults = append(c.faults, d.Fault("kind", "Lists are nested too deeply: make them one"))
	case isList && len(h.Items) > MaxDocuments:
		c.faults = append(c.faults, &Fault{c.start, "", tooManyDocuments})
	case isList:
		for i, item := range h.Items {
			// The items of a typed list may leave their own type out.
			c.collect(&Document{JSON: item, Kind: itemKind, apiVersion: h.APIVersion, chunk: c, items: append(slices.Clip(d.items), i)})
		}
	case ours && !known:
		c.faults = append(c.faults, d.Fault("kind", fmt.Sprintf("%.40q is not one of %s, %s and %s", h.Kind, ToolKind, PolicyKind, RunnerKind)))
	case known && h.APIVersion == v1alpha1.GroupVersion.String():
		c.documents = append(c.documents, d)
	case known && (ours || !strings.Contains(group, ".") || strings.HasPrefix(group, "toolcrib")):
		c.faults = append(c.faults, d.Fault("apiVersion", fmt.Sprintf("write %s, not %.60s", v1alpha1.GroupVersion, cmp.Or(h.APIVersion, "nothing"))))
	}
}
