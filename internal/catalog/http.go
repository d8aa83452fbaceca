package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// HTTPRequest is a request to a runner's REST API, with placeholders.
type HTTPRequest struct {
	Method      string            `json:"method"`
	Path        string            `json:"path"`
	Query       json.RawMessage   `json:"query,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	Cookies     map[string]string `json:"cookies,omitempty"`
	ContentType string            `json:"contentType,omitempty"`
	Body        json.RawMessage   `json:"body,omitempty"`
	// OmitDefaults keeps the schema's defaults out of all but Path and ContentType.
	OmitDefaults bool `json:"omitDefaults,omitempty"`
}

// Style says how a value is written in a request, as in $(args.ids|comma).
type Style string

// The styles. The first four join an array's items.
const (
	Comma Style = "comma"
	Space Style = "space"
	Pipe  Style = "pipe"
	Tab   Style = "tab"
	// JSON writes the value as JSON text.
	JSON Style = "json"
	// Brackets writes an array's items as name[0], name[1] and so on.
	Brackets Style = "brackets"
	// Spread makes a parameter of each member of an object.
	Spread Style = "spread"
	// Segments keeps the slashes of a value in a path.
	Segments Style = "segments"
	// File sends a text, or an object with filename, content and base64, as a file.
	File Style = "file"
	// Raw puts a value in a text body with no escaping.
	Raw Style = "raw"
)

var delimiters = map[Style]string{Comma: ",", Space: " ", Pipe: "|", Tab: "\t"}

// Placeholder returns the text that stands for an argument. The style may be empty.
func Placeholder(name string, style Style) string {
	if style != "" {
		name += "|" + string(style)
	}
	return placeholderOpen + name + ")"
}

// The media types whose bodies are not sent as text.
const (
	JSONType      = "application/json"
	FormType      = "application/x-www-form-urlencoded"
	MultipartType = "multipart/form-data"
)

// MediaType returns a Content-Type in lower case, without its parameters.
func MediaType(contentType string) string {
	mediaType, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// IsJSONType reports whether a media type is JSON, or is built on it.
func IsJSONType(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

func isMarkupType(mediaType string) bool {
	return strings.HasSuffix(mediaType, "xml") || mediaType == "text/html"
}

// IsTransportHeader reports whether a header is about the connection, and so is not a tool's to set.
func IsTransportHeader(name string) bool {
	return slices.Contains([]string{
		"Host", "Connection", "Upgrade", "Content-Length", "Transfer-Encoding", "Accept-Encoding", "Te", "Trailer", "Expect", "Proxy-Authorization",
	}, http.CanonicalHeaderKey(name))
}

// requestTemplate is an HTTPRequest, parsed.
type requestTemplate struct {
	path, contentType             *valueTemplate
	query, headers, cookies, body *valueTemplate
	// uses lists the placeholders by the field that has them.
	uses map[string][]placeholder
}

// valueTemplate is a JSON value whose strings may hold placeholders. Once it is filled in, it has none.
type valueTemplate struct {
	// value is set for a literal, or for an argument.
	value *schema.Node
	style Style
	// text is set for a string with placeholders.
	text *template
	// Otherwise it is an object, whose keys name its parts, or an array.
	isObject bool
	keys     []string
	parts    []*valueTemplate
	// unfilled are the keys that were left out for lack of an argument.
	unfilled []string
}

// lone returns the placeholder, if that is all that the template holds.
func (t *valueTemplate) lone() (placeholder, bool) {
	if t.text == nil || len(t.text.placeholders) != 1 || t.text.literals[0]+t.text.literals[1] != "" {
		return placeholder{}, false
	}
	return t.text.placeholders[0], true
}

var (
	methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions}
	// token is the name of a header or a cookie, by RFC 9110.
	token = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
)

// Check says what is wrong with the request, apart from the arguments that it names.
func (r *HTTPRequest) Check() error {
	_, err := parseRequest(r)
	return err
}

func parseRequest(r *HTTPRequest) (*requestTemplate, error) {
	if r == nil {
		return nil, nil
	}
	if !slices.Contains(methods, r.Method) {
		return nil, fmt.Errorf("http.method: %.40q is not one of %s", r.Method, listNames(methods))
	}
	t := &requestTemplate{uses: map[string][]placeholder{}}
	var failure error
	parse := func(field string, data []byte, styles ...Style) *valueTemplate {
		if data == nil || failure != nil {
			return nil
		}
		var parsed *valueTemplate
		value, err := schema.Parse(data)
		if err == nil {
			parsed, err = t.parseValue(field, value, styles)
		}
		if err != nil {
			failure = fmt.Errorf("http.%s: %w", field, err)
		}
		return parsed
	}
	encode := func(value any) []byte {
		data, _ := json.Marshal(value) // Strings and maps of them always encode.
		return data
	}
	t.path, t.contentType = parse("path", encode(r.Path), Segments), parse("contentType", encode(r.ContentType))
	t.query, t.body = parse("query", r.Query, Brackets, Spread), parse("body", r.Body, Brackets, Spread, File, Raw)
	t.headers, t.cookies = parse("headers", encode(r.Headers)), parse("cookies", encode(r.Cookies))
	if failure != nil {
		return nil, failure
	}
	return t, cmp.Or(t.checkPath(), t.checkMaps(), t.checkBody())
}

func (t *requestTemplate) parseValue(field string, value *schema.Node, styles []Style) (*valueTemplate, error) {
	parsed := &valueTemplate{isObject: value.Is(schema.Object)}
	inner := value.Items
	switch value.Kind {
	case schema.String:
		return t.parseText(field, value.Text, styles)
	case schema.Object:
		for _, m := range value.Members {
			parsed.keys, inner = append(parsed.keys, m.Key), append(inner, m.Value)
		}
	case schema.Array:
	default:
		parsed.value = value
	}
	for _, item := range inner {
		part, err := t.parseValue(field, item, styles)
		if err != nil {
			return nil, err
		}
		parsed.parts = append(parsed.parts, part)
	}
	return parsed, nil
}

// parseText takes the styles that the field has besides those that make a text.
func (t *requestTemplate) parseText(field, written string, styles []Style) (*valueTemplate, error) {
	text, err := parseTemplate(written)
	if err != nil {
		return nil, err
	}
	parsed := &valueTemplate{text: &text}
	_, isLone := parsed.lone()
	for i := range text.placeholders {
		p := &text.placeholders[i]
		name, style, _ := strings.Cut(p.name, "|")
		p.name, p.style = name, Style(style)
		switch {
		case p.style == "" || delimiters[p.style] != "":
		case !slices.Contains(styles, p.style):
			return nil, fmt.Errorf("%.40q is not a style of %s: use one of %v", style, field, append([]Style{Comma, Space, Pipe, Tab, JSON}, styles...))
		case p.style == Raw:
			p.asJSON, p.inString = false, false
		case !isLone && p.style != Segments:
			return nil, fmt.Errorf("%s must be the whole of its value", Placeholder(name, p.style))
		}
	}
	t.uses[field] = append(t.uses[field], text.placeholders...)
	return parsed, nil
}

func (t *requestTemplate) checkPath() error {
	literals := t.path.text.literals
	sample := strings.Join(literals, "x")
	_, err := url.PathUnescape(sample)
	switch {
	case !strings.HasPrefix(sample, "/"):
		return errors.New("http.path: start it with /")
	case strings.ContainsAny(sample, "?#"):
		return errors.New("http.path: it cannot hold ? or #: put parameters in query")
	case strings.ContainsAny(sample, "{}"):
		return errors.New("http.path: write $(args.NAME), not {NAME}")
	case err != nil:
		return fmt.Errorf("http.path: %w: write %%25 for a percent sign", err)
	case climbs(sample):
		return errors.New("http.path: it cannot have . or .. as a segment: shorten the runner's baseURL instead")
	}
	return nil
}

func (t *requestTemplate) checkMaps() error {
	if t.query != nil && !t.query.isObject {
		return errors.New("http.query: write a map from parameters to their values")
	}
	for field, names := range map[string][]string{"headers": t.headers.keys, "cookies": t.cookies.keys} {
		if i := slices.IndexFunc(names, func(name string) bool { return !token.MatchString(name) }); i >= 0 {
			return fmt.Errorf("http.%s: %.80q is not a legal name", field, names[i])
		}
	}
	for _, name := range t.headers.keys {
		switch canonical := http.CanonicalHeaderKey(name); {
		case IsTransportHeader(name):
			return fmt.Errorf("http.headers: %s is the runner's to set", name)
		case canonical == "Content-Type":
			return errors.New("http.headers: set Content-Type with contentType")
		case canonical == "Cookie":
			return errors.New("http.headers: set Cookie with cookies")
		}
	}
	return nil
}

func (t *requestTemplate) checkBody() error {
	isLiteral := len(t.contentType.text.placeholders) == 0
	contentType := cmp.Or(t.contentType.text.literals[0], JSONType)
	if _, _, err := mime.ParseMediaType(contentType); isLiteral && err != nil {
		return fmt.Errorf("http.contentType: %w", err)
	}
	if t.body == nil {
		return nil
	}
	mediaType := MediaType(contentType)
	_, isLone := t.body.lone()
	isText := isLiteral && !IsJSONType(mediaType) && mediaType != FormType && mediaType != MultipartType
	if t.body.text != nil && !isLone && !isText {
		return errors.New("http.body: write it as a map, not as text, or set a contentType such as text/plain")
	}
	if t.body.text != nil && !isLone {
		if err := checkEscaped(t.body.text, mediaType); err != nil {
			return err
		}
	}
	has := func(style Style) bool {
		return slices.ContainsFunc(t.uses["body"], func(p placeholder) bool { return p.style == style })
	}
	if !isLone && mediaType != MultipartType && has(File) {
		return errors.New("http.body: a file within a body needs the contentType " + MultipartType)
	}
	if isLiteral && mediaType != FormType && mediaType != MultipartType && has(Spread) {
		return errors.New("http.body: only a form can spread an argument: in JSON, write each field, or make the argument the whole body")
	}
	return nil
}

// checkEscaped refuses a placeholder whose value could add structure to a text body, as a row to CSV or a key to YAML.
func checkEscaped(body *template, mediaType string) error {
	if mediaType == "text/plain" || mediaType == "text/markdown" || isMarkupType(mediaType) {
		return nil
	}
	for _, p := range body.placeholders {
		if !p.asJSON && !p.inString && p.style != Raw {
			return fmt.Errorf("http.body: the value of %q cannot be escaped for %s: write %s for a quoted JSON value, or %s to insert it as it is",
				p.name, mediaType, Placeholder(p.name, JSON), Placeholder(p.name, Raw))
		}
	}
	return nil
}

func (c templateChecker) checkRequest() error {
	for _, field := range slices.Sorted(maps.Keys(c.request.uses)) {
		if err := c.checkNames(template{placeholders: c.request.uses[field]}); err != nil {
			return fmt.Errorf("http.%s: %w", field, err)
		}
	}
	for _, p := range c.request.uses["path"] {
		if !c.isAlwaysGiven(p.name) {
			return fmt.Errorf("http.path: %q is optional, and the path needs it: require it, or give it a default", p.name)
		}
	}
	return nil
}

// UnsentParameters returns those of an http tool that its request has no placeholder for.
func (d Definition) UnsentParameters() []string {
	if d.Run == nil || d.Run.HTTP == nil {
		return nil
	}
	b, err := d.Binder()
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(b.visible), b.request.sends)
}

func (t *requestTemplate) sends(name string) bool {
	for _, placeholders := range t.uses {
		if (template{placeholders: placeholders}).uses(name) {
			return true
		}
	}
	return false
}
