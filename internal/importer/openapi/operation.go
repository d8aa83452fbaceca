package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
)

// operation is in OpenAPI 3's form, with its path's parameters and no $ref but in schemas.
type operation struct {
	*openapi3.Operation
	// schemas are held out of the library's types, where a $ref of heldPrefix and an index stands for each.
	schemas []*schema.Node
	// collections holds the style of each array of 2.0, by its place and name. The upgrade loses their default, and all those of a form.
	collections map[[2]string]catalog.Style
}

const heldPrefix = "#/x-held/"

var collectionStyles = map[string]catalog.Style{"": catalog.Comma, "csv": catalog.Comma, "ssv": catalog.Space, "tsv": catalog.Tab, "pipes": catalog.Pipe}

func (r *reader) decode(route route) (*operation, error) {
	if route.err != nil {
		return nil, route.err
	}
	if route.method == "TRACE" || route.method == "QUERY" {
		return nil, fmt.Errorf("a tool cannot use the method %s", route.method)
	}
	own := cmp.Or(firstServer(route.operation), firstServer(route.item))
	if r.workLeft -= len(own); own != "" && own != r.server {
		return nil, fmt.Errorf("it is served at %.100q, and a runner has one baseURL", own)
	}
	op := &operation{}
	parameters, err := r.parameters(route, op)
	if err != nil {
		return nil, err
	}
	outline := schema.NewObject(schema.Member{Key: "parameters", Value: parameters})
	if r.isV2 {
		return op, r.upgrade(route, op, outline)
	}
	body, err := r.part(route.operation.get("requestBody"), op)
	if err != nil {
		return nil, fmt.Errorf("requestBody: %w", err)
	}
	if body != nil {
		outline.Set("requestBody", body)
	}
	return op, json.Unmarshal(outline.Marshal(), &op.Operation)
}

// parameters returns the path's and the operation's, whose own replace those of the same name.
func (r *reader) parameters(route route, op *operation) (*schema.Node, error) {
	byName := schema.NewObject()
	index := byName.Index()
	for _, list := range []*value{route.item.get("parameters"), route.operation.get("parameters")} {
		for _, i := range list.names() {
			parameter, err := r.part(list.get(i), op)
			if err == nil && parameter.Get("name").Str() == "" {
				err = errors.New("it has no name")
			}
			if err != nil {
				return nil, fmt.Errorf("parameters[%s]: %w", i, err)
			}
			index.Set(parameter.Get("in").Str()+" "+parameter.Get("name").Str(), parameter)
		}
	}
	parameters := schema.NewArray()
	for _, m := range byName.Members {
		parameters.Items = append(parameters.Items, m.Value)
	}
	return parameters, nil
}

// part returns a parameter or a body, without its schemas and examples.
func (r *reader) part(written *value, op *operation) (*schema.Node, error) {
	target, err := r.root.follow(written)
	if err != nil {
		return nil, err
	}
	n, err := target.node()
	if n == nil || err != nil {
		return nil, err
	}
	n = op.holdOut(n)
	if description := written.get("description").text(); description != "" {
		n.Set("description", schema.NewString(description)) // In 3.1, it may stand beside a $ref.
	}
	r.workLeft -= len(n.Marshal())
	return n, nil
}

func (op *operation) holdOut(n *schema.Node) *schema.Node {
	kept := schema.NewObject()
	for _, m := range n.Members {
		switch m.Key {
		case "example", "examples":
			continue
		case "schema":
			op.schemas = append(op.schemas, m.Value)
			m.Value = schema.NewObject(schema.Member{Key: "$ref", Value: schema.NewString(heldPrefix + strconv.Itoa(len(op.schemas)-1))})
		case "content":
			content := schema.NewObject()
			for _, media := range m.Value.Members {
				content.Members = append(content.Members, schema.Member{Key: media.Key, Value: op.holdOut(media.Value)})
			}
			m.Value = content
		}
		kept.Members = append(kept.Members, m)
	}
	return kept
}

// upgrade decodes an operation of 2.0.
func (r *reader) upgrade(route route, op *operation, outline *schema.Node) (err error) {
	var old openapi2.Operation
	if err := json.Unmarshal(outline.Marshal(), &old); err != nil {
		return err
	}
	op.collections = map[[2]string]catalog.Style{}
	for _, p := range old.Parameters {
		if p.Type.Is("array") {
			op.collections[[2]string{p.In, p.Name}] = collectionStyles[p.CollectionFormat]
		}
	}
	written, _ := cmp.Or(route.operation.get("consumes"), r.root.get("consumes")).node()
	consumes := written.Strings()
	isForm := func(p *openapi2.Parameter) bool { return p.In == "formData" }
	isFile := func(p *openapi2.Parameter) bool { return p.Type.Is("file") }
	// Many documents say once that they consume JSON, and have forms all the same.
	switch {
	case slices.ContainsFunc(old.Parameters, isFile):
		consumes = []string{catalog.MultipartType}
	case slices.ContainsFunc(old.Parameters, isForm):
		consumes = slices.DeleteFunc(consumes, func(contentType string) bool { return catalog.MediaType(contentType) != catalog.MultipartType })
		if len(consumes) == 0 {
			consumes = []string{catalog.FormType}
		}
	case len(consumes) == 0:
		consumes = []string{catalog.JSONType}
	}
	op.Operation, err = openapi2conv.ToV3Operation(&openapi3.Components{}, nil, &old, consumes)
	return err
}

// schemaOf returns a schema as the document has it, or as the library made it of a 2.0 parameter.
func (op *operation) schemaOf(ref *openapi3.SchemaRef) *schema.Node {
	if ref == nil {
		return schema.NewObject()
	}
	if i, err := strconv.Atoi(strings.TrimPrefix(ref.Ref, heldPrefix)); err == nil && i >= 0 && i < len(op.schemas) {
		return op.schemas[i]
	}
	data, _ := json.Marshal(ref) // It was decoded from JSON.
	if n, err := schema.Parse(data); err == nil {
		return n
	}
	return schema.NewObject()
}
