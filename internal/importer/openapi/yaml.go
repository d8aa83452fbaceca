package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// maxAliasBytes is how much YAML's aliases may add to the text.
	maxAliasBytes = 32 << 20
	maxYAMLDepth  = 256
	// maxMarks bounds the lines and commas, of which there is about one for each value, and so the parser's memory.
	maxMarks = 1_000_000
)

// yamlToJSON keeps the order of keys, and takes each for a string, as OpenAPI asks.
func yamlToJSON(text []byte) ([]byte, error) {
	if bytes.Count(text, []byte("\n"))+bytes.Count(text, []byte(",")) > maxMarks {
		return nil, errors.New("it is YAML with over 1,000,000 lines and commas: give it as JSON")
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	w := jsonWriter{json: make([]byte, 0, len(text)), left: 8*len(text) + maxAliasBytes}
	w.write(&root, 0)
	if w.left < 0 {
		return nil, errors.New("it is nested too deep, or its aliases (*name) stand for too much text")
	}
	return w.json, nil
}

type jsonWriter struct {
	json []byte
	// left is the work that may still be done, in bytes.
	left int
}

func (w *jsonWriter) spend(n *yaml.Node, depth int) bool {
	if w.left -= 4 + len(n.Value); depth > maxYAMLDepth {
		w.left = -1
	}
	return w.left >= 0
}

func (w *jsonWriter) write(n *yaml.Node, depth int) {
	if !w.spend(n, depth) {
		return
	}
	switch n.Kind {
	case yaml.DocumentNode:
		w.write(n.Content[0], depth)
	case yaml.AliasNode:
		w.write(n.Alias, depth+1)
	case yaml.SequenceNode:
		w.json = append(w.json, '[')
		for _, item := range n.Content {
			w.separate()
			w.write(item, depth+1)
		}
		w.json = append(w.json, ']')
	case yaml.MappingNode:
		w.json = append(w.json, '{')
		w.writeMembers(n, map[string]bool{}, depth)
		w.json = append(w.json, '}')
	default:
		w.json = appendScalar(w.json, n)
	}
}

func (w *jsonWriter) separate() {
	if last := w.json[len(w.json)-1]; last != '[' && last != '{' {
		w.json = append(w.json, ',')
	}
}

// writeMembers writes a mapping's own members, and then those that it merges in with "<<".
func (w *jsonWriter) writeMembers(n *yaml.Node, written map[string]bool, depth int) {
	var merged []*yaml.Node
	switch {
	case !w.spend(n, depth):
	case n.Kind == yaml.AliasNode:
		merged = append(merged, n.Alias)
	case n.Kind == yaml.SequenceNode:
		merged = n.Content
	default:
		for pair := range slices.Chunk(n.Content, 2) {
			if key := pair[0]; key.ShortTag() == "!!merge" {
				merged = append(merged, pair[1])
			} else if w.spend(key, depth) && !written[key.Value] {
				written[key.Value] = true
				w.separate()
				w.json = append(schema.NewString(key.Value).Append(w.json), ':')
				w.write(pair[1], depth+1)
			}
		}
	}
	for _, other := range merged {
		w.writeMembers(other, written, depth+1)
	}
}

func appendScalar(text []byte, n *yaml.Node) []byte {
	switch n.ShortTag() {
	case "!!null":
		return append(text, "null"...)
	case "!!bool", "!!int", "!!float":
		if json.Valid([]byte(n.Value)) {
			return append(text, n.Value...)
		}
		// YAML has other spellings, such as True, 0x1F and +.5.
		var decoded any
		if n.Decode(&decoded) == nil {
			if data, err := json.Marshal(decoded); err == nil {
				return append(text, data...)
			}
		}
	}
	return schema.NewString(n.Value).Append(text)
}
