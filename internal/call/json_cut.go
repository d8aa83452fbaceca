package call

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSONText is a text that holds one or more JSON objects or arrays, and nothing else.
// It is read as a stream, so its size costs little memory.
type JSONText struct {
	source *io.SectionReader
	shape  shape
}

// AsJSON reports false for any other text.
func AsJSON(source io.ReaderAt, size int64) (JSONText, bool) {
	text := JSONText{source: io.NewSectionReader(source, 0, size)}
	decoder, count := text.decoder(), 0
	for ; decoder.PeekKind() == '{' || decoder.PeekKind() == '['; count++ {
		var err error
		if count == 0 {
			text.shape, err = readShape(decoder, len(text.shape)-1)
		} else {
			err = decoder.SkipValue()
		}
		if err != nil {
			return text, false
		}
	}
	if count > 1 {
		for depth, first := range text.shape {
			text.shape[depth] = fmt.Sprintf("%d values, the first %s", count, first)
		}
	}
	_, err := decoder.ReadToken()
	return text, count > 0 && err == io.EOF //nolint:errorlint // A wrapped one is a value that was cut short.
}

// StringAsJSON is AsJSON for a string.
func StringAsJSON(text string) (JSONText, bool) {
	return AsJSON(strings.NewReader(text), int64(len(text)))
}

func (t JSONText) decoder() *jsontext.Decoder {
	// The decoder alone would read a file 4 KiB at a time.
	size := t.source.Size()
	return jsontext.NewDecoder(bufio.NewReaderSize(io.NewSectionReader(t.source, 0, size), int(min(size, 32<<10))), Lenient)
}

// compact returns the JSON without its white space. If that is over limit bytes, it returns only a start of it.
func (t JSONText) compact(limit int) (text string, whole bool) {
	// No part is cut, since none can be longer than the whole.
	s := shortener{Decoder: t.decoder(), each: bytesPerMember * (limit + 1), limit: limit}
	err := s.values()
	text = validUTF8(string(s.out))
	return text, err == nil && !s.cut && len(text) <= limit
}

// Shorten returns valid JSON of at most that many bytes and tokens, where zero tokens means any number.
// It drops white space first, and then the tails of long arrays, strings and objects, which makes whole false.
func (t JSONText) Shorten(bytes, tokens int) (text string, whole bool) {
	text, whole = t.compact(bytes)
	for each, finished := 2*bytes, whole; ; {
		fit := min(len(text), bytes)
		if tokens > 0 {
			fit = fitting(text[:fit], tokens)
		}
		if finished && (each == 0 || fit == len(text)) {
			return text, whole
		}
		// One part cannot have more than fits in all, less a little for the others.
		each = min(each*3/4, fit*15/16)
		s := shortener{Decoder: t.decoder(), each: each, limit: 4 * bytes}
		finished = s.values() == nil || each == 0
		if text, whole = validUTF8(string(s.out)), false; finished {
			// Shortening this further gives what shortening the whole would, for far less reading.
			t.source = io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
		}
	}
}

// shortener copies JSON, and gives each string and array about the same number of bytes.
type shortener struct {
	*jsontext.Decoder
	each, limit int
	out         []byte
	cut         bool
}

// bytesPerMember sets how many members an object keeps. They go by count, so that a long one hides none after it.
const bytesPerMember = 4

var errOverLimit = errors.New("over the limit")

func (s *shortener) values() error {
	err := s.value()
	for err == nil && s.PeekKind() != 0 {
		if len(s.out) >= s.each {
			s.cut = true
			break
		}
		s.out = append(s.out, '\n')
		err = s.value()
	}
	return err
}

func (s *shortener) value() error {
	if s.each > 0 && len(s.out) > s.limit {
		return errOverLimit
	}
	kind := s.PeekKind()
	if kind == '{' || kind == '[' {
		return s.container(kind)
	}
	raw, err := s.ReadValue()
	if kind == '"' && len(raw) > s.each {
		// The only error of either is for invalid UTF-8, which they replace.
		if text, _ := jsontext.AppendUnquote(nil, raw); len(text) > s.each {
			raw, _ = jsontext.AppendQuote(nil, strings.ToValidUTF8(string(text[:s.each]), "")+"…")
			s.cut = true
		}
	}
	s.out = append(s.out, raw...)
	return err
}

func (s *shortener) container(kind jsontext.Kind) error {
	_, err := s.ReadToken()
	s.out = append(s.out, byte(kind))
	start := len(s.out)
	for count := 0; err == nil && !atEnd(s.Decoder); count++ {
		if kind == '[' && len(s.out)-start >= s.each || kind == '{' && count >= s.each/bytesPerMember {
			s.cut, err = true, skipMember(s.Decoder, kind, count)
			continue
		}
		if count > 0 {
			s.out = append(s.out, ',')
		}
		if kind == '{' {
			name, _ := s.ReadValue() // After a failure, reading the value fails too.
			s.out = append(append(s.out, name...), ':')
		}
		err = s.value()
	}
	if err != nil {
		return err
	}
	end, err := s.ReadToken()
	s.out = append(s.out, byte(end.Kind()))
	return err
}

func atEnd(decoder *jsontext.Decoder) bool {
	kind := decoder.PeekKind()
	return kind == '}' || kind == ']'
}

// manyItems is the length from which an array's items are taken to be small.
const manyItems = 64

// skipMember skips an item of an array, or a name and a value of an object, that has index others before it.
func skipMember(decoder *jsontext.Decoder, container jsontext.Kind, index int) error {
	if container == '[' && index >= manyItems {
		// Reading a value is twice as fast as skipping it, but holds all of it in memory.
		_, err := decoder.ReadValue()
		return err
	}
	if err := decoder.SkipValue(); err != nil || container == '[' {
		return err
	}
	return decoder.SkipValue()
}
