package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
)

// The large texts: what readDocument returns, and what writeDocument is given.
var (
	largeResult   = sync.OnceValue(func() string { return newDocument(1_000_000).text })
	largeArgument = newDocument(100_000)
)

const (
	documentTitle = "Notes on the services"
	// wholeDocument stands in a message for a document that arrived unchanged.
	wholeDocument = "the whole document"
)

// document is a large text with what real ones have: lines, tabs, quotes, backslashes, markup and some non-ASCII.
type document struct {
	text string
	// encodings has, as keys, the JSON strings that were found to hold text. Each program escapes it in its own way.
	encodings sync.Map
}

func newDocument(size int) *document {
	paragraphs := []string{
		"\n\n## How to %[1]s a %[2]s\n\nThe %[3]s service keeps each %[2]s for %[4]d days, and its owner can %[1]s it at any time before then.",
		"\n\n\tif err := %[3]s.Do(ctx, \"%[1]s\", &%[2]s); err != nil && tries < %[4]d {\n\t\tlog.Printf(\"cannot %[1]s: %%v\\n\", err)\n\t}",
		"\n\nA request to %[1]s a %[2]s is checked against the quota of its project, which is %[4]d unless an administrator of %[3]s has raised it.",
		"\n\nZoë in Kraków asked the %[3]s team to %[1]s the “%[2]s” of order %[4]d, and the office in 東京 agreed on the same day. ✅",
	}
	random := rand.New(rand.NewPCG(1, 1))
	text := []byte(documentTitle)
	for len(text) < size {
		verb, noun, service := subject(random.IntN(sampleSize))
		text = fmt.Appendf(text, paragraphs[random.IntN(len(paragraphs))], verb, noun, service, random.IntN(1000))
	}
	return &document{text: strings.ToValidUTF8(string(text[:size-1]), "") + "."}
}

// abridge replaces each unchanged copy of the document in a JSON message with wholeDocument.
// Decoding it in every message would take the processors from the program that is being timed.
func (d *document) abridge(message []byte) []byte {
	start := bytes.Index(message, []byte(`"`+documentTitle))
	if start < 0 {
		return message
	}
	length := d.encodedLength(message[start:])
	if length == 0 {
		return message
	}
	return fmt.Appendf(nil, "%s%q%s", message[:start], wholeDocument, d.abridge(message[start+length:]))
}

// encodedLength returns the length of the JSON string that data starts with, or 0 unless that is the document.
func (d *document) encodedLength(data []byte) int {
	for key := range d.encodings.Range {
		if known := key.(string); len(data) >= len(known) && string(data[:len(known)]) == known {
			return len(known)
		}
	}
	var text string
	decoder := json.NewDecoder(bytes.NewReader(data))
	if decoder.Decode(&text) != nil || text != d.text {
		return 0
	}
	length := int(decoder.InputOffset())
	d.encodings.Store(string(data[:length]), nil)
	return length
}
