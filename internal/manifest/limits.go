package manifest

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// These limits keep a small file from taking gigabytes to parse.
const (
	// MaxDocuments counts empty documents too.
	MaxDocuments = 100_000
	// maxMarks bounds a document's lines and commas, of which there is about one for each value.
	maxMarks = 1_000_000
	// maxAliasBytes is how much YAML's aliases may add to the text.
	maxAliasBytes = 16 << 20
	// bytesPerValue is what a value counts for besides its text.
	bytesPerValue = 16
)

const tooManyDocuments = "there are over 100,000 documents: remove the empty ones, or give fewer files"

// checkLimits counts a chunk against the limits, before it is converted to JSON.
func (p *Parser) checkLimits(c *chunk) *Fault {
	if len(bytes.TrimSpace(c.text)) > 0 || c.start.Line > 1 { // The text before a leading --- is no document.
		p.documents++
	}
	switch {
	case p.documents > MaxDocuments:
		return &Fault{c.start, "", tooManyDocuments}
	case bytes.Count(c.text, []byte("\n"))+bytes.Count(c.text, []byte(",")) > maxMarks:
		return &Fault{c.start, "", "this document has over 1,000,000 lines and commas: give each resource a document of its own"}
	case c.isJSON || !bytes.Contains(c.text, []byte("&")) || !bytes.Contains(c.text, []byte("*")):
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(c.text, &root); err != nil {
		c.faults = append(c.faults, c.syntaxFault(err))
		return nil
	}
	if p.expandedSize(&root, map[*yaml.Node]int{}); p.aliasBytes > maxAliasBytes {
		return &Fault{c.start, "", "the aliases (*name) up to here stand for over 16 MiB of text: use fewer, or shorten what they repeat"}
	}
	return nil
}

// expandedSize returns a node's size with its aliases written out, and adds their share to p.aliasBytes.
func (p *Parser) expandedSize(node *yaml.Node, anchors map[*yaml.Node]int) int {
	if node.Alias != nil {
		p.aliasBytes += anchors[node.Alias]
		return anchors[node.Alias]
	}
	size := bytesPerValue + len(node.Value)
	for i := 0; i < len(node.Content) && p.aliasBytes <= maxAliasBytes; i++ {
		size += p.expandedSize(node.Content[i], anchors)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size
}
