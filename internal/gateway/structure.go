package gateway

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// withStructure takes a command's output as the structure that its tool declares.
func withStructure(r call.Result, outputSchema json.RawMessage) call.Result {
	if outputSchema == nil || r.Status != call.OK || r.Structured != nil {
		return r
	}
	stdout := call.Joined(r.Content, call.Stdout)
	if stdout == (call.Output{}) {
		stdout = call.Joined(r.Content, call.Text)
	}
	if output := jsontext.Value(strings.ToValidUTF8(stdout.String(), "\uFFFD")); stdout.Omitted > 0 || r.Shape != "" {
		return r.WithNote(tooLargeNote)
	} else if output.Compact() == nil && output.Kind() == '{' {
		r.Structured = json.RawMessage(output)
		return r
	}
	return r.WithNote("the call succeeded, but its output is not the JSON object that the tool declares")
}

// withStructureInText adds the structured content to a text that lacks any of
// its data, since many agents give the model only the text.
func withStructureInText(r call.Result) call.Result {
	if r.Structured == nil || r.Shape != "" || slices.ContainsFunc(r.Content, func(b call.Block) bool { return b.Kind == call.Stdout }) {
		return r
	}
	if !says(call.Joined(r.Content, call.Text), r.Structured) {
		r.Content, r.Tokens = append(slices.Clip(r.Content), call.TextBlock(string(r.Structured))), 0
	}
	return r
}

// says reports whether a text has every word of a structure's values.
func says(text call.Output, structure []byte) bool {
	// MCP asks servers to repeat the structure as text, and most do.
	if text.Head == string(structure) {
		return true
	}
	data := valuesOf(structure)
	if text.Omitted > 0 && len(data) <= len(text.Head)+int(text.Omitted)+len(text.Tail) {
		// The data may well be in the part that was cut, and adding it would only cut more.
		return true
	}
	prose := text.String()
	inJSON := valuesOf([]byte(prose))
	if data != "" && (inJSON == data || strings.TrimSpace(data) == strings.TrimSpace(prose)) {
		return true
	}
	said := map[string]bool{}
	for _, text := range []string{prose, inJSON} {
		for word := range strings.FieldsFuncSeq(text, endsWord) {
			said[word] = true
		}
	}
	for word := range strings.FieldsFuncSeq(data, endsWord) {
		if !said[word] {
			return false
		}
	}
	return len(said) > 0
}

func endsWord(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// valuesOf returns the strings, numbers and booleans of as much of a text as is JSON, without the keys.
func valuesOf(text []byte) string {
	var values []byte
	// The decoder reads a bytes.Buffer in place.
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text), call.Lenient); ; {
		container, length := decoder.StackIndex(decoder.StackDepth())
		kind, isKey := decoder.PeekKind(), container == '{' && length%2 == 0
		if isKey || kind != '"' && kind != '0' && kind != 't' && kind != 'f' {
			if _, err := decoder.ReadToken(); err != nil {
				return string(values)
			}
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return string(values)
		}
		if kind == '"' {
			values, _ = jsontext.AppendUnquote(values, value) // Half of a pair becomes U+FFFD.
		} else {
			values = append(values, value...)
		}
		values = append(values, ' ')
	}
}

const tooLargeNote = "the call itself ran, so do not repeat a change that it made: only its result is too large"

// fitStructure leaves a result as much of its structure as fits in room beside its text.
//
// A client that was given an output schema rejects a success with no structure,
// and any structure that the schema refuses. So then there is always one: whole,
// shortened, or at worst empty, which every listed schema allows.
func fitStructure(r call.Result, listed *catalog.Validator, room int) call.Result {
	whole := r.Structured
	cost := call.TokensUpTo(whole, room)
	if listed == nil {
		if cost <= room && cost+textCost(r, room) <= room {
			return r
		}
		r.Structured = nil
		return r.WithNote("the result was too large to be given in structured form as well")
	}
	if r.Structured = nil; succeededOverMCP(r) {
		r.Structured = emptyObject
	}
	if whole == nil {
		return r
	}
	if refusal, ok := errors.AsType[*jsonschema.ValidationError](listed.Validate(whole)); ok {
		for len(refusal.Causes) > 0 {
			refusal = refusal.Causes[0]
		}
		return r.WithNote(fmt.Sprintf("the call itself ran, but its result is not what the tool declares: %.200v", refusal))
	}
	forText := textCost(r, room)
	share := min(max(room-forText-leftOutTokens, room/2), room-leftOutTokens)
	if cost+forText <= room || cost <= share {
		r.Structured = whole
		return r
	}
	if cut := shortenStructure(whole, listed, share); cut != nil {
		r.Structured = cut
		return r.WithNote("long lists and strings were cut in the result's structured form")
	}
	if cost+leftOutTokens <= room {
		r.Structured = whole
		return r
	}
	return r.WithNote(tooLargeNote)
}

var emptyObject = json.RawMessage("{}")

// shortenStructure cuts a structure's long strings and arrays until it fits
// tokens, or returns nil if its schema does not allow that.
func shortenStructure(whole json.RawMessage, listed *catalog.Validator, tokens int) json.RawMessage {
	value, err := schema.Parse(whole)
	if err != nil {
		return nil
	}
	// Some clients give the model the structure alone, so it has to say that it was cut.
	value.Set("_truncated", schema.NewString("Long lists and strings were cut to fit."))
	for each := tokens * 3 / 4; each >= leftOutTokens; each /= 2 {
		shorten(value, each)
		if cut := value.Marshal(); call.EstimateTokens(string(cut)) <= tokens && listed.Validate(cut) == nil {
			return cut
		}
	}
	return nil
}

// shorten makes each string and each array in a value fit about that many tokens.
func shorten(value *schema.Node, tokens int) {
	if value.Is(schema.String) && len(value.Text) > tokens && call.EstimateTokens(value.Text) > tokens {
		value.Text, _ = explained(call.OK, value.Text).Text(tokens)
	}
	for _, member := range value.Members {
		shorten(member.Value, tokens)
	}
	spent := 0
	for i, item := range value.Items {
		shorten(item, tokens)
		if spent += call.EstimateTokens(string(item.Marshal())) + 1; spent > tokens && i > 0 {
			value.Items = value.Items[:i]
			return
		}
	}
}
