package catalog

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"mime"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// node returns a template that has been filled in, as JSON.
func (t *valueTemplate) node() *schema.Node {
	if t.value != nil {
		return t.value
	}
	n := schema.NewArray()
	if t.isObject {
		n = schema.NewObject()
	}
	for i, part := range t.parts {
		if t.isObject {
			n.Members = append(n.Members, schema.Member{Key: t.keys[i], Value: part.node()})
		} else {
			n.Items = append(n.Items, part.node())
		}
	}
	return n
}

// encodeBody also returns the content type, which for multipart gains its boundary.
func encodeBody(body *valueTemplate, contentType string) (data []byte, _ string, err error) {
	switch mediaType, value := MediaType(contentType), body.node(); {
	case mediaType == FormType:
		form, err := encodeForm(body)
		return []byte(form), contentType, err
	case mediaType == MultipartType:
		return encodeMultipart(body)
	case body.style == File:
		data, err = fileContent(value)
		return data, contentType, err
	case value.Is(schema.String) && !IsJSONType(mediaType):
		return []byte(value.Text), contentType, nil
	default:
		return value.Marshal(), contentType, nil
	}
}

// field is one parameter of a query or a form.
type field struct {
	name  string
	value *schema.Node
	style Style
}

// methodParameter can replace a request's method in Rails, Laravel, Spring and Express.
const methodParameter = "_method"

var errMethodParameter = modelError("No key can be %q, which would change the request's method.", methodParameter)

// overlap reports whether two parameters are the same, or one lies within the other, as a[b] does within a.
func overlap(a, b string) bool {
	a, b = strings.ToLower(a)+"[", strings.ToLower(b)+"["
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

func (t *valueTemplate) fields() (fields []field, err error) {
	if !t.node().Is(schema.Object) {
		return nil, modelError("The body is a form, so it must be an object.")
	}
	for _, m := range t.value.Fields() {
		if m.Key == methodParameter {
			return nil, errMethodParameter
		}
		fields = append(fields, field{m.Key, m.Value, t.style})
	}
	for i, part := range t.parts {
		if part.style != Spread || !part.value.Is(schema.Object) {
			fields = append(fields, field{t.keys[i], part.node(), part.style})
			continue
		}
		for _, m := range part.value.Members {
			if m.Key == methodParameter {
				return nil, errMethodParameter
			}
			// Otherwise a value could stand in for a parameter that is fixed, or checked by its own schema.
			isTaken := func(key string) bool { return key != t.keys[i] && overlap(key, m.Key) }
			if slices.ContainsFunc(t.keys, isTaken) || slices.ContainsFunc(t.unfilled, isTaken) {
				return nil, modelError("%q cannot have the key %.64q, which is another parameter.", t.keys[i], m.Key)
			}
			fields = append(fields, field{name: m.Key, value: m.Value})
		}
	}
	return fields, nil
}

func encodeForm(t *valueTemplate) (string, error) {
	if t == nil {
		return "", nil
	}
	fields, err := t.fields()
	var form []byte
	for _, f := range fields {
		form = appendField(form, url.QueryEscape(f.name), f.value, f.style == Brackets)
	}
	if len(form) > maxFilledBytes {
		return "", errTooLongForRequest
	}
	return string(form), err
}

// appendField writes what is nested in the way that Stripe, Rails, PHP and Express read. name is escaped.
func appendField(form []byte, name string, value *schema.Node, numbered bool) []byte {
	switch {
	case len(form) > maxFilledBytes: // Each value repeats all the keys above it.
	case value.Is(schema.Object):
		for _, m := range value.Members {
			form = appendField(form, name+"%5B"+url.QueryEscape(m.Key)+"%5D", m.Value, true)
		}
	case value.Is(schema.Array):
		for i, item := range value.Items {
			if numbered || item.Is(schema.Object) || item.Is(schema.Array) {
				form = appendField(form, name+"%5B"+strconv.Itoa(i)+"%5D", item, true)
			} else {
				form = appendField(form, name, item, false)
			}
		}
	case !isAbsent(value):
		if len(form) > 0 {
			form = append(form, '&')
		}
		form = append(form, name+"="+escapeSegment(value.Text, false)...)
	}
	return form
}

func encodeMultipart(body *valueTemplate) (data []byte, contentType string, err error) {
	fields, err := body.fields()
	var buffer bytes.Buffer
	w := multipart.NewWriter(&buffer)
	var write func(fields []field)
	write = func(fields []field) {
		for i := 0; i < len(fields) && err == nil; i++ {
			if inner := fields[i].split(); inner != nil {
				write(inner)
			} else if err = fields[i].writePart(w); buffer.Len() > maxFilledBytes {
				err = errTooLongForRequest
			}
		}
	}
	write(fields)
	err = cmp.Or(err, w.Close())
	return buffer.Bytes(), w.FormDataContentType(), err
}

// split returns the fields that stand for an array, or with Brackets for an object too.
func (f field) split() (inner []field) {
	for i, item := range f.value.Items {
		name := f.name
		if f.style == Brackets {
			name += "[" + strconv.Itoa(i) + "]"
		}
		inner = append(inner, field{name, item, f.style})
	}
	for _, m := range f.value.Members {
		if f.style == Brackets {
			inner = append(inner, field{f.name + "[" + m.Key + "]", m.Value, f.style})
		}
	}
	return inner
}

func (f field) writePart(w *multipart.Writer) (err error) {
	header, disposition := textproto.MIMEHeader{}, `form-data; name=`+quoteParameter(f.name)
	content := []byte(argumentText(f.value))
	switch {
	case isAbsent(f.value) || f.value.Is(schema.Array):
		return nil
	case f.style == File:
		filename := path.Base(strings.ReplaceAll(cmp.Or(f.value.Get("filename").Str(), f.name), `\`, "/"))
		disposition += "; filename=" + quoteParameter(filename)
		header.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(filename)), "application/octet-stream"))
		if content, err = fileContent(f.value); err != nil {
			return err
		}
	case f.value.Is(schema.Object):
		header.Set("Content-Type", JSONType)
	}
	header.Set("Content-Disposition", disposition)
	part, err := w.CreatePart(header)
	if err == nil {
		_, err = part.Write(content)
	}
	return err
}

// parameterEscaper escapes as browsers do, and a backslash too, which some servers would take to escape the closing quote.
var parameterEscaper = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A", `\`, "%5C")

func quoteParameter(text string) string { return `"` + parameterEscaper.Replace(text) + `"` }

func fileContent(file *schema.Node) ([]byte, error) {
	if !file.Is(schema.Object) {
		return []byte(argumentText(file)), nil
	}
	content := file.Get("content").Str()
	if !file.Get("base64").IsTrue() {
		return []byte(content), nil
	}
	data, err := base64.StdEncoding.DecodeString(content)
	if err != nil {
		return nil, modelError("A file's content is not valid base64: %v.", err)
	}
	return data, nil
}
