package call

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// shape describes a value to each depth, from its type alone to four levels of what it holds.
type shape [5]string

const (
	// shapeMembers is how many of an object's members a shape names.
	shapeMembers = 16
	// maxShapeTokens keeps a shape short for a model with a large window too.
	maxShapeTokens = 400
)

// Shape describes the JSON, such as {"items":[5000 of {"id":number}]}, in as much detail as suits a result of maxTokens.
func (t JSONText) Shape(maxTokens int) string {
	tokens := maxShapeTokens
	if maxTokens > 0 {
		tokens = min(tokens, maxTokens/5)
	}
	for _, text := range slices.Backward(t.shape[1:]) {
		if fitting(text, tokens) == len(text) {
			return text
		}
	}
	return t.shape[0]
}

// ShapeNote tells the model that JSON of that shape was shortened.
func ShapeNote(shape string) string {
	return "the JSON's long arrays and strings were cut. The whole is " + shape
}

// readShape reads one value, and looks depth levels into it. An array is described by its first item.
func readShape(decoder *jsontext.Decoder, depth int) (s shape, err error) {
	token, err := decoder.ReadToken()
	kind := token.Kind()
	if err != nil || kind != '{' && kind != '[' {
		return shape(slices.Repeat([]string{typeNames[kind]}, len(s))), err
	}
	var inner [len(s)][]string
	count := 0
	for ; err == nil && !atEnd(decoder); count++ {
		if depth == 0 || kind == '[' && count > 0 || count >= shapeMembers {
			err = skipMember(decoder, kind, count)
			continue
		}
		label := ""
		if kind == '{' {
			name, _ := decoder.ReadToken() // After a failure, reading the value fails too.
			label = fmt.Sprintf("%.64q:", name.String())
		}
		var member shape
		member, err = readShape(decoder, depth-1)
		for level, text := range member[:len(s)-1] {
			inner[level+1] = append(inner[level+1], label+text)
		}
	}
	if err != nil {
		return s, err
	}
	for level, members := range inner {
		s[level] = describe(kind, count, members)
	}
	_, err = decoder.ReadToken()
	return s, err
}

var typeNames = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", 'n': "null"}

func describe(kind jsontext.Kind, count int, members []string) string {
	switch {
	case kind == '[' && members == nil:
		return fmt.Sprintf("[%d items]", count)
	case kind == '[':
		return fmt.Sprintf("[%d of %s]", count, members[0])
	case members == nil:
		return fmt.Sprintf("{%d keys}", count)
	case count > len(members):
		return fmt.Sprintf("{%s and %d more keys}", strings.Join(members, ","), count-len(members))
	}
	return "{" + strings.Join(members, ",") + "}"
}
