package call

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// JSONText is a text that holds one or more JSON objects or arrays, and nothing else.
// It is read as a stream, so its size costs no memory.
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
	return jsontext.NewDecoder(io.NewSectionReader(t.source, 0, t.source.Size()), Lenient)
}

// Shorten returns valid JSON of at most that many bytes and tokens, where zero tokens means any number.
// It drops white space first, and then the tails of long arrays, strings and objects, which makes whole false.
func (t JSONText) Shorten(bytes, tokens int) (text string, whole bool) {
	// The first try keeps everything, since no part can be longer than the whole.
	for each := 4 * (bytes + 1); ; each = min(each*3/4, bytes) {
		s := shortener{Decoder: t.decoder(), each: each, limit: bytes}
		err := s.values()
		text = validUTF8(string(s.out))
		if each == 0 || err == nil && len(text) <= bytes && (tokens == 0 || fitting(text, tokens) == len(text)) {
			return text, !s.cut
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
			s.cut, err = true, skipMember(s.Decoder, kind)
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

// skipMember skips an item of an array, or a name and a value of an object.
func skipMember(decoder *jsontext.Decoder, container jsontext.Kind) error {
	if err := decoder.SkipValue(); err != nil || container == '[' {
		return err
	}
	return decoder.SkipValue()
}
