package openapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	jsonPatchType = "application/json-patch+json"
	binaryType    = "application/octet-stream"
	// Kubernetes declares every kind of patch an object, and this kind is a list.
	jsonPatchSchema = `{"type":"array","description":"For ` + jsonPatchType + `.","items":{"type":"object","required":["op","path"],"properties":{
		"op":{"type":"string","enum":["add","remove","replace","move","copy","test"]},"path":{"type":"string"},"from":{"type":"string"},"value":{}}}}`
	fileSchema = `{"type":"object","required":["content"],"properties":{"filename":{"type":"string"},"content":{"type":"string"},
		"base64":{"type":"boolean","description":"Whether content is in base64, as binary data must be."}}}`
)

func constant(text string) *schema.Node {
	n, _ := schema.Parse([]byte(text)) // The constants above are valid.
	return n
}

// kind groups content types, from those that a model writes best.
type kind int

const (
	plainJSON kind = iota
	otherJSON
	form
	multipart
	anyType
	raw
)

func kindOf(contentType string) kind {
	switch mediaType := catalog.MediaType(contentType); {
	case mediaType == catalog.JSONType:
		return plainJSON
	case catalog.IsJSONType(mediaType) && !strings.Contains(mediaType, "*") || strings.HasSuffix(mediaType, "patch+yaml"):
		return otherJSON
	case mediaType == catalog.MultipartType:
		return multipart
	case mediaType == catalog.FormType:
		return form
	case mediaType == "*/*" || mediaType == "application/*" || catalog.IsJSONType(mediaType):
		return anyType
	}
	return raw
}

func (b *builder) addBody(body *openapi3.RequestBody) {
	types := slices.SortedFunc(maps.Keys(body.Content), func(a, b string) int { return cmp.Or(cmp.Compare(kindOf(a), kindOf(b)), strings.Compare(a, b)) })
	best := kindOf(types[0])
	types = slices.DeleteFunc(types, func(other string) bool { return kindOf(other) != best })
	media := body.Content[types[0]]
	s := b.describe(b.write(b.op.schemaOf(media.Schema), 0), "")
	dropReadOnly(s)
	var value *schema.Node
	switch mediaType := catalog.MediaType(types[0]); {
	case best == raw:
		value = b.addRawBody(body, s, types)
	case best == anyType && isBinary(s):
		value = b.addRawBody(body, s, []string{binaryType})
	case best == otherJSON && len(types) > 1:
		value = b.addPatch(body, types)
	case best == plainJSON || best == anyType:
		value = b.addFields(body, s, nil, catalog.JSONType)
	default:
		b.request.ContentType = literal(types[0])
		value = b.addFields(body, s, media.Encoding, mediaType)
	}
	if value == nil {
		b.request.ContentType = ""
		return
	}
	b.request.Body = &runtime.RawExtension{Raw: value.Marshal()}
}

func (b *builder) addWhole(body *openapi3.RequestBody, s *schema.Node, style catalog.Style) *schema.Node {
	return schema.NewString(b.addArgument("body", "request", b.describe(s, body.Description), body.Required, style))
}

// addContentType lets the model choose among the types, of which the first is the default.
func (b *builder) addContentType(types []string) {
	s := object("type", schema.NewString("string"))
	isPattern := slices.ContainsFunc(types, func(contentType string) bool { return strings.Contains(contentType, "*") })
	switch {
	case isPattern:
		s.Set("description", schema.NewString("The body's media type: "+strings.Join(types, ", ")+"."))
	case len(types) == 1:
		b.request.ContentType = literal(types[0])
		return
	default:
		choices := s.Ensure("enum", schema.Array)
		for _, contentType := range types {
			choices.Items = append(choices.Items, schema.NewString(contentType))
		}
		s.Set("default", choices.Items[0])
	}
	b.request.ContentType = b.addArgument("contentType", "body", s, isPattern, "")
}

func (b *builder) addPatch(body *openapi3.RequestBody, types []string) *schema.Node {
	// A merge patch is the easiest to write, and a strategic one does not replace a whole list.
	for _, preferred := range []string{"application/merge-patch+json", "application/strategic-merge-patch+json"} {
		if i := slices.Index(types, preferred); i > 0 {
			types = slices.Insert(slices.Delete(types, i, i+1), 0, preferred)
		}
	}
	branches, seen := schema.NewArray(), map[string]bool{}
	for _, contentType := range types {
		written := b.op.schemaOf(body.Content[contentType].Schema)
		if contentType == jsonPatchType {
			written = constant(jsonPatchSchema)
		}
		if key := string(written.Marshal()); !seen[key] {
			seen[key], branches.Items = true, append(branches.Items, b.write(written, 0))
		}
	}
	s := branches.Items[0]
	if len(branches.Items) > 1 {
		s = object("anyOf", branches)
	}
	value := b.addWhole(body, s, "")
	b.addContentType(types)
	return value
}

// addRawBody is for a type that the runner does not write, so that the model gives its text or its bytes.
func (b *builder) addRawBody(body *openapi3.RequestBody, s *schema.Node, types []string) *schema.Node {
	defer b.addContentType(types)
	mediaType := catalog.MediaType(types[0])
	isText := strings.HasPrefix(mediaType, "text/") || slices.ContainsFunc([]string{"xml", "yaml", "json"}, func(end string) bool { return strings.HasSuffix(mediaType, end) })
	switch {
	case !isText && (isBinary(s) || !s.HasType("string")):
		file := constant(fileSchema)
		file.Get("properties").Delete("filename")
		return b.addWhole(body, b.describe(file, s.Get("description").Str()), catalog.File)
	case s.HasType("string"):
		s.Delete("format")
	case !strings.HasSuffix(mediaType, "yaml"): // JSON is YAML too, so there the schema can stay.
		if len(s.Members) > 0 {
			b.notef("its body is %s, which the model has to write as text", mediaType)
		}
		s = b.describe(object("type", schema.NewString("string")), "The body, as "+mediaType+".")
	}
	return b.addWhole(body, s, "")
}

// addFields makes an argument of each of a body's fields, or one of the whole where that would lose a rule. It returns nil for no body.
func (b *builder) addFields(body *openapi3.RequestBody, s *schema.Node, encodings map[string]*openapi3.Encoding, mediaType string) *schema.Node {
	properties, required := s.Get("properties").Fields(), s.Get("required").StringSet()
	isForm := mediaType == catalog.FormType || mediaType == catalog.MultipartType
	isEmpty := len(properties) == 0 && s.Get("additionalProperties").IsFalse() && isPlain(s)
	switch {
	case isEmpty && !body.Required:
		return nil
	case isEmpty, len(properties) > 0 && mediaType == catalog.MultipartType:
	case len(properties) == 0, !isPlain(s), !isForm && !body.Required && len(required) > 0:
		for _, encoding := range encodings {
			if encoding != nil && encoding.Style == openapi3.SerializationDeepObject {
				return b.addWhole(body, s, catalog.Brackets)
			}
		}
		return b.addWhole(body, s, "")
	}
	fields := schema.NewObject()
	for _, property := range properties {
		var style catalog.Style
		if isForm {
			property.Value, style = b.formField(property, encodings[property.Key], mediaType)
		}
		fields.Members = append(fields.Members, schema.Member{
			Key: property.Key, Value: schema.NewString(b.addArgument(property.Key, "body", property.Value, required[property.Key], style)),
		})
	}
	return fields
}

// isPlain reports whether a schema is no more than a list of properties.
func isPlain(s *schema.Node) bool {
	properties := s.Get("properties").Index()
	return !slices.ContainsFunc(s.Members, func(m schema.Member) bool {
		switch m.Key {
		case "type":
			return !s.HasType("object")
		case "additionalProperties":
			return !m.Value.IsFalse()
		case "required":
			return slices.ContainsFunc(m.Value.Strings(), func(name string) bool { return properties.Get(name) == nil })
		}
		return !slices.Contains([]string{"properties", "description", "default", "deprecated", "minProperties"}, m.Key)
	})
}

func (b *builder) formField(property schema.Member, encoding *openapi3.Encoding, mediaType string) (*schema.Node, catalog.Style) {
	s := property.Value
	if file := asFile(s); file != nil && mediaType == catalog.MultipartType {
		return b.describe(file, s.Get("description").Str()), catalog.File
	}
	switch {
	case b.isV2:
		return s, b.op.collections[[2]string{"formData", property.Key}]
	case encoding != nil && (encoding.Style != "" || encoding.Explode != nil):
		return s, formStyle(s, encoding.SerializationMethod())
	case mediaType == catalog.FormType && (mayBe(s, "object") || encoding != nil && catalog.IsJSONType(catalog.MediaType(encoding.ContentType))):
		return s, catalog.JSON
	}
	return s, ""
}

// asFile returns the schema of the argument for a file or a list of them, and otherwise nil.
func asFile(s *schema.Node) *schema.Node {
	if isBinary(s) {
		return constant(fileSchema)
	}
	if isBinary(s.Get("items")) {
		list := object("type", schema.NewString("array"))
		list.Set("items", constant(fileSchema))
		return list
	}
	for _, branch := range s.Get("anyOf").Elements() {
		if file := asFile(branch); file != nil {
			return file
		}
	}
	return nil
}

func isBinary(s *schema.Node) bool {
	mediaType := s.Get("contentMediaType").Str()
	return s.Get("format").Str() == "binary" || mediaType != "" && !catalog.IsJSONType(mediaType) && s.Get("contentEncoding") == nil
}
