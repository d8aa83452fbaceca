package catalog

import (
	"cmp"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// maxTargetBytes bounds a path with its query, and the headers. Servers take far less.
const maxTargetBytes = 64 << 10

// BoundRequest is an HTTPRequest filled in.
type BoundRequest struct {
	// Path and Query are escaped.
	Path, Query string
	Header      http.Header
	Body        []byte
	// EncodedSlash names an argument whose slash was escaped in Path, if there is one.
	EncodedSlash string
}

// filler puts one call's arguments in a request.
type filler struct {
	arguments *schema.Node
	index     schema.Index
	// escape is applied to each value within a text, unless it is nil.
	escape func(string) string
	// size counts the bytes of the texts, since a template may repeat a long value many times.
	size int
}

func newFiller(arguments *schema.Node) *filler {
	return &filler{arguments: arguments, index: arguments.Index()}
}

func (b *Binder) fillRequest(arguments *schema.Node) (request *BoundRequest, err error) {
	t, given, completed := b.request, newFiller(arguments), newFiller(b.WithDefaults(arguments))
	request = &BoundRequest{Header: http.Header{}}
	if err := completed.fillPath(request, t.path.text); err != nil {
		return nil, err
	}
	query, err := given.fill(t.query)
	if err == nil {
		request.Query, err = encodeForm(query)
	}
	if err = cmp.Or(err, given.fillHeaders(request.Header, t)); err != nil {
		return nil, err
	}
	if len(request.Path)+len(request.Query) > maxTargetBytes || given.size > maxTargetBytes {
		return nil, errTooLongForRequest
	}
	contentType, _, err := completed.text(t.contentType.text)
	if err = cmp.Or(err, checkHeader("Content-Type", contentType)); err != nil || t.body == nil {
		return request, err
	}
	if isMarkupType(MediaType(contentType)) {
		given.escape = html.EscapeString
	}
	body, err := given.fill(t.body)
	if err != nil || body == nil {
		return request, err
	}
	request.Body, contentType, err = encodeBody(body, cmp.Or(contentType, JSONType))
	request.Header.Set("Content-Type", contentType)
	return request, err
}

var errTooLongForRequest = modelError("The arguments are too long for one request: make several smaller calls.")

func (f *filler) argument(p placeholder) *schema.Node {
	if p.name == "" {
		return f.arguments
	}
	return f.index.Get(p.name)
}

// fill returns nil for a value that lacks an argument, and leaves such parts out of an object or an array.
func (f *filler) fill(t *valueTemplate) (*valueTemplate, error) {
	if t == nil || t.value != nil {
		return t, nil
	}
	if p, isLone := t.lone(); isLone && (p.name == "" || !p.asJSON && delimiters[p.style] == "") {
		if value := f.argument(p); value != nil {
			return &valueTemplate{value: value, style: p.style}, nil
		}
		return nil, nil
	}
	if t.text != nil {
		text, complete, err := f.text(t.text)
		if !complete {
			return nil, err
		}
		return &valueTemplate{value: schema.NewString(text)}, nil
	}
	filled := &valueTemplate{isObject: t.isObject}
	for i, part := range t.parts {
		value, err := f.fill(part)
		if err != nil {
			return nil, err
		}
		// An update that held an empty object could clear what the model did not mention.
		if value == nil || value.value == nil && len(value.parts) == 0 && len(part.parts) > 0 {
			if t.isObject {
				filled.unfilled = append(filled.unfilled, t.keys[i])
			}
			continue
		}
		filled.parts = append(filled.parts, value)
		if t.isObject {
			filled.keys = append(filled.keys, t.keys[i])
		}
	}
	return filled, nil
}

// text fills in a string. It is not complete if it lacks an argument.
func (f *filler) text(t *template) (text string, complete bool, err error) {
	var filled strings.Builder
	for i, p := range t.placeholders {
		value := f.argument(p)
		if isAbsent(value) || value.Is(schema.Array) && len(value.Items) == 0 && !p.asJSON {
			return "", false, nil
		}
		part, err := p.joined(value)
		if err != nil {
			return "", false, err
		}
		if f.escape != nil && p.style != Raw {
			part = f.escape(part)
		}
		if f.size += len(part); f.size > maxFilledBytes {
			return "", false, errTooLongForRequest
		}
		filled.WriteString(t.literals[i])
		filled.WriteString(part)
	}
	return filled.String() + t.literals[len(t.placeholders)], true, nil
}

// joined is text, but for an array or an object, whose items or whose keys and values it lists.
func (p placeholder) joined(value *schema.Node) (string, error) {
	if p.asJSON || !value.Is(schema.Array) && !value.Is(schema.Object) {
		return p.text(value), nil
	}
	items, delimiter := slices.Clone(value.Items), cmp.Or(delimiters[p.style], ",")
	for _, m := range value.Members {
		items = append(items, schema.NewString(m.Key), m.Value)
	}
	texts := make([]string, len(items))
	for i, item := range items {
		if texts[i] = p.text(item); strings.Contains(texts[i], delimiter) {
			return "", modelError("An item of %q cannot hold %q, which separates the items.", p.name, delimiter)
		}
	}
	return strings.Join(texts, delimiter), nil
}

func (f *filler) fillPath(request *BoundRequest, t *template) error {
	var path strings.Builder
	for i, p := range t.placeholders {
		text, _, err := f.text(&template{literals: []string{"", ""}, placeholders: []placeholder{p}})
		pieces := strings.Split(text, "/")
		switch {
		case err != nil:
			return err
		case text == "":
			return modelError("Give a value for %q: it is part of the path, and cannot be empty.", p.name)
		case climbs(text) || strings.ContainsFunc(text, unicode.IsControl):
			return modelError(`%q is part of the path, so it cannot be or hold "." or ".." as a segment, nor a control character.`, p.name)
		case p.style == Segments && slices.Contains(pieces, ""):
			return modelError("%q cannot start or end with a slash, or have two in a row.", p.name)
		case p.style != Segments:
			pieces = []string{text}
		}
		for j, piece := range pieces {
			if strings.ContainsAny(piece, `/\`) {
				request.EncodedSlash = p.name
			}
			pieces[j] = escapeSegment(piece, !f.argument(p).Is(schema.String))
		}
		path.WriteString(t.literals[i] + strings.Join(pieces, "/"))
	}
	request.Path = unsafeInPath.ReplaceAllStringFunc(path.String()+t.literals[len(t.placeholders)], url.PathEscape)
	if climbs(request.Path) { // Values and the text between them can spell it together.
		return modelError(`The arguments would make "." or ".." a segment of the path.`)
	}
	return nil
}

// unsafeInPath matches what the author of a path may have left unescaped.
var unsafeInPath = regexp.MustCompile(`[^-A-Za-z0-9._~!$&'()*+,;=:@/%]+`)

// escapeSegment escapes a colon too, since some APIs put an action after one, as in /jobs/1:cancel.
func escapeSegment(text string, isList bool) string {
	escaped := strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	if isList {
		return strings.ReplaceAll(escaped, "%2C", ",")
	}
	return escaped
}

// dotSegment also matches what servers take for one: between backslashes, before a semicolon, or escaped once more.
var dotSegment = regexp.MustCompile(`(?i)(^|[/\\]|%2f|%5c)(\.|%2e){1,2}($|[/\\;]|%2f|%5c|%3b)`)

func climbs(path string) bool { return dotSegment.MatchString(path) }

func (f *filler) fillHeaders(header http.Header, t *requestTemplate) error {
	for i, name := range t.headers.keys {
		value, complete, err := f.text(t.headers.parts[i].text)
		if err = cmp.Or(err, checkHeader(name, value)); err != nil {
			return err
		}
		if complete {
			header.Set(name, value)
		}
	}
	for i, name := range t.cookies.keys {
		value, complete, err := f.text(t.cookies.parts[i].text)
		cookie := &http.Cookie{Name: name, Value: value}
		if err == nil && cookie.Valid() != nil {
			err = modelError("The cookie %s takes only ASCII, with no quote, semicolon or backslash.", name)
		}
		if err != nil {
			return err
		}
		if complete {
			(&http.Request{Header: header}).AddCookie(cookie)
		}
	}
	return nil
}

func checkHeader(name, value string) error {
	if strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return modelError("The header %s cannot hold a line break or another control character.", name)
	}
	return nil
}
