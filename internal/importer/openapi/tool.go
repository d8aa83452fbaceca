package openapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

const (
	// schemaBytes, about 12,000 tokens, holds any of GitHub's or Stripe's operations whole.
	schemaBytes = 48 << 10
	fullDepth   = 16
)

// details are tried in order, until an operation's schemas fit.
var details = []detail{
	{fullDepth, nil, schemaBytes}, {fullDepth, firstSentence, schemaBytes}, {fullDepth, noProse, schemaBytes},
	{8, noProse, schemaBytes}, {6, noProse, schemaBytes}, {5, noProse, schemaBytes}, {4, noProse, schemaBytes},
	{3, noProse, schemaBytes}, {2, noProse, schemaBytes}, {1, noProse, 4 * schemaBytes},
}

func (r *reader) convert(route route) (Operation, error) {
	op, err := r.decode(route)
	if err != nil {
		return Operation{}, err
	}
	for _, level := range details {
		b := &builder{
			inliner: inliner{reader: r, detail: level, open: map[*value]bool{}}, op: op, request: &v1alpha1.HTTPRequest{Method: route.method},
			properties: schema.NewObject(), required: schema.NewArray(), query: schema.NewObject(), taken: map[string]bool{},
		}
		if b.build(route.path); b.err != nil {
			return Operation{}, b.err
		}
		if b.bytes < 0 {
			continue
		}
		if level.depth < fullDepth {
			b.notef("its schema is too large to show whole, so fields are described only %d levels deep", level.depth)
		} else if level.prose != nil {
			b.notef("its schema is too large to show whole, so its inner fields' descriptions are cut")
		}
		return Operation{Tool: b.definition(route), Request: b.request, Notes: b.notes}, nil
	}
	return Operation{}, errors.New("its parameters alone are too large for a tool")
}

// builder makes an operation's arguments, and the request that sends them.
type builder struct {
	inliner
	op                          *operation
	request                     *v1alpha1.HTTPRequest
	properties, required, query *schema.Node
	// taken holds the arguments' names in lower case.
	taken map[string]bool
	notes []string
}

func (b *builder) notef(format string, args ...any) {
	b.notes = append(b.notes, fmt.Sprintf(format, args...))
}

// addArgument returns a placeholder for a new argument. If its name is taken, it starts with where the value goes.
func (b *builder) addArgument(name, in string, s *schema.Node, required bool, style catalog.Style) string {
	given := catalog.SafeParameterName(name)
	for n := 1; b.taken[strings.ToLower(given)]; n++ {
		if given = catalog.SafeParameterName(in + "_" + name); n > 1 {
			given = catalog.SafeParameterName(fmt.Sprint(in, n, "_", name))
		}
		b.spend(len(given))
	}
	b.taken[strings.ToLower(given)] = true
	dropReadOnly(s)
	b.properties.Members = append(b.properties.Members, schema.Member{Key: given, Value: s})
	if required {
		b.required.Items = append(b.required.Items, schema.NewString(given))
	}
	return catalog.Placeholder(given, style)
}

func literal(text string) string { return strings.ReplaceAll(text, "$(", "$$(") }

func (b *builder) build(path string) {
	// Some documents tell operations on one path apart by a fragment, or by a fixed query.
	path, _, _ = strings.Cut(path, "#")
	path, fixed, _ := strings.Cut(path, "?")
	for pair := range strings.SplitSeq(fixed, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if value, err := url.QueryUnescape(value); err == nil && name != "" && !variable.MatchString(value) {
			b.query.Set(name, schema.NewString(literal(value)))
		}
	}
	placeholders := map[string]string{}
	b.request.Path = variable.ReplaceAllStringFunc(literal("/"+strings.TrimPrefix(path, "/")), func(written string) string {
		if placeholders[written] == "" && b.bytes >= 0 {
			placeholders[written] = b.addPathParameter(strings.Trim(written, "{}"))
		}
		return placeholders[written]
	})
	for _, parameter := range b.op.Parameters {
		if parameter != nil && parameter.Value != nil && parameter.Value.In != openapi3.ParameterInPath && b.bytes >= 0 {
			b.addParameter(parameter.Value)
		}
	}
	if len(b.query.Members) > 0 {
		b.request.Query = &runtime.RawExtension{Raw: b.query.Marshal()}
	}
	if body := b.op.RequestBody; body != nil && body.Value != nil && len(body.Value.Content) > 0 {
		b.addBody(body.Value)
	}
}

func (b *builder) addPathParameter(written string) string {
	name := strings.Trim(written, "+*")
	p := cmp.Or(b.op.Parameters.GetByInAndName(openapi3.ParameterInPath, written), b.op.Parameters.GetByInAndName(openapi3.ParameterInPath, name),
		openapi3.NewPathParameter(name).WithSchema(openapi3.NewStringSchema()))
	s, style := b.parameterSchema(p)
	if name != written || p.AllowReserved || p.Extensions["x-multi-segment"] == true || p.Extensions["x-ms-skip-url-encoding"] == true {
		style = catalog.Segments
	}
	return map[string]string{openapi3.SerializationLabel: ".", openapi3.SerializationMatrix: ";" + literal(name) + "="}[p.Style] +
		b.addArgument(name, p.In, s, true, style)
}

var overrideHeader = regexp.MustCompile(`(?i)^x-(http-method.*|method-override|(original|rewrite)-url|forwarded-host)$`)

func (b *builder) addParameter(p *openapi3.Parameter) {
	isHeader := p.In == openapi3.ParameterInHeader
	// OpenAPI says to ignore the first three. Credentials are the runner's to send, and never the model's.
	if isHeader && slices.Contains([]string{"Accept", "Content-Type", "Authorization", "Cookie"}, http.CanonicalHeaderKey(p.Name)) ||
		isHeader && catalog.IsTransportHeader(p.Name) || b.credentials[strings.ToLower(p.In+" "+p.Name)] {
		return
	}
	if isHeader && overrideHeader.MatchString(p.Name) {
		b.notef("left out the header %s, with which an argument could choose another method or route", p.Name)
		return
	}
	s, style := b.parameterSchema(p)
	set := func(values *map[string]string) {
		if *values == nil {
			*values = map[string]string{}
		}
		(*values)[p.Name] = b.addArgument(p.Name, p.In, s, p.Required, style)
	}
	switch p.In {
	case openapi3.ParameterInQuery:
		if b.query.Get(p.Name) == nil {
			b.query.Set(p.Name, schema.NewString(b.addArgument(p.Name, p.In, s, p.Required, style)))
		}
	case openapi3.ParameterInHeader:
		set(&b.request.Headers)
	case openapi3.ParameterInCookie:
		set(&b.request.Cookies)
	default:
		b.err = fmt.Errorf("the parameter %.64q is in %.20q, which is not a part of a request", p.Name, p.In)
	}
}

// parameterSchema also returns the style in which the parameter's values are written.
func (b *builder) parameterSchema(p *openapi3.Parameter) (s *schema.Node, style catalog.Style) {
	ref := p.Schema
	if len(p.Content) > 0 {
		mediaType := slices.Min(slices.Collect(maps.Keys(p.Content))) // It should have only one.
		if ref = p.Content[mediaType].Schema; catalog.IsJSONType(catalog.MediaType(mediaType)) {
			style = catalog.JSON
		}
	}
	s = b.describe(b.write(b.op.schemaOf(ref), 1), p.Description)
	if p.Deprecated {
		s.Set("deprecated", &schema.Node{Kind: schema.Bool, Text: "true"})
	}
	method, err := p.SerializationMethod()
	switch {
	case err != nil || style != "":
	case b.isV2:
		style = b.op.collections[[2]string{p.In, p.Name}]
	case p.In == openapi3.ParameterInQuery:
		style = formStyle(s, method)
	case method.Explode && (mayBe(s, "object") || mayBe(s, "array") && p.In == openapi3.ParameterInPath && method.Style != openapi3.SerializationSimple):
		b.err = fmt.Errorf("the parameter %.64q is exploded in the style %q, which a tool cannot write in a %s", p.Name, method.Style, p.In)
	}
	return s, style
}

// describe returns the schema as an object, with the description that stood beside it.
func (b *builder) describe(s *schema.Node, description string) *schema.Node {
	if !s.Is(schema.Object) {
		s = schema.NewObject()
	}
	if description = strings.TrimSpace(description); description != "" {
		b.spend(len(description))
		s.Set("description", schema.NewString(description))
	}
	return s
}

// formStyle is that of a value in a query or a form.
func formStyle(s *schema.Node, method *openapi3.SerializationMethod) catalog.Style {
	switch isObject := mayBe(s, "object"); {
	case !isObject && !mayBe(s, "array"):
	case method.Style == openapi3.SerializationDeepObject:
		return catalog.Brackets
	case !method.Explode:
		return cmp.Or(map[string]catalog.Style{openapi3.SerializationSpaceDelimited: catalog.Space, openapi3.SerializationPipeDelimited: catalog.Pipe}[method.Style], catalog.Comma)
	case isObject:
		return catalog.Spread
	}
	return ""
}

// definition returns the tool in MCP's shape.
func (b *builder) definition(route route) []byte {
	input := object("type", schema.NewString("object"))
	if input.Set("properties", b.properties); len(b.required.Items) > 0 {
		input.Set("required", b.required)
	}
	tool, yes := object("name", schema.NewString(route.name)), &schema.Node{Kind: schema.Bool, Text: "true"}
	tool.Set("description", schema.NewString(description(route)))
	switch route.method {
	case http.MethodGet, http.MethodHead:
		// Kubernetes runs a command in a pod, or passes a request on to one, even for a GET.
		if b.request.SideEffects = route.operation.get("x-kubernetes-action").text() == "connect"; !b.request.SideEffects {
			tool.Set("annotations", object("readOnlyHint", yes))
		}
	case http.MethodPut, http.MethodDelete:
		tool.Set("annotations", object("idempotentHint", yes))
	}
	tool.Set("_meta", object("group", schema.NewString(route.operation.get("tags").get("0").text())))
	tool.Set("inputSchema", input)
	data := tool.Marshal()
	b.request.OmitDefaults = bytes.Contains(data, []byte(`"default":`))
	b.workLeft -= len(data)
	return data
}

func object(key string, value *schema.Node) *schema.Node {
	return schema.NewObject(schema.Member{Key: key, Value: value})
}

// description starts with the summary, which is what the shorter levels keep.
func description(route route) string {
	text := func(key string) string {
		return strings.TrimSpace(cmp.Or(route.operation.get(key).text(), route.item.get(key).text()))
	}
	summary, whole := text("summary"), text("description")
	if !strings.HasPrefix(strings.ToLower(whole), strings.ToLower(strings.TrimSuffix(summary, "."))) {
		whole = strings.TrimSpace(strings.TrimSuffix(summary, ".") + ".\n\n" + whole)
	}
	if whole = cmp.Or(whole, route.method+" "+route.path); route.operation.get("deprecated").text() == "true" {
		return "Deprecated: " + whole
	}
	return whole
}
