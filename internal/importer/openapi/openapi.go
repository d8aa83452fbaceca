// Package openapi makes a tool of each operation of an OpenAPI 2.0, 3.0 or 3.1
// document. It reads no file and no network, whatever a $ref says.
//
// kin-openapi decodes each operation, and upgrades one of 2.0. Its loader is not
// used: it sorts a schema's properties, decodes every response, and refuses a
// whole document for one bad $ref.
package openapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

const (
	maxOperations = 100_000
	// maxWork bounds the bytes of schemas that are written, those that prove too large included.
	maxWork = 512 << 20
	// maxNameBytes bounds a name, a URL and a $ref, each of which a small document can use many times.
	maxNameBytes = 2048
)

// API is what a document says of itself.
type API struct {
	Title string
	// BaseURL is its first server's. It may be empty, or only a path.
	BaseURL string
}

// Operation is one tool.
type Operation struct {
	*API
	// Tool is the definition, in MCP's shape. With a Refusal, it has only a name.
	Tool    json.RawMessage
	Request *v1alpha1.HTTPRequest
	// Notes say what was left out.
	Notes   []string
	Refusal error
}

// ErrNotOpenAPI means that a text is something else.
var ErrNotOpenAPI = errors.New("it is not an OpenAPI document")

var yamlVersion = regexp.MustCompile(`(?m)^["']?(openapi|swagger)["']? *: *["']?\d`)

// reader holds what the operations of one document share.
type reader struct {
	root *value
	isV2 bool
	// server is the document's first.
	server string
	// patterns says which regular expressions a validator can use.
	patterns map[string]bool
	// credentials are the parameters that security schemes name, as "header x-api-key".
	credentials map[string]bool
	workLeft    int
}

// Error is what is wrong with a text that is an OpenAPI document.
type Error struct{ error }

// Read returns a document's operations, in its own order. text is UTF-8, as JSON or YAML.
func Read(text []byte) ([]Operation, error) {
	operations, err := read(text)
	if err != nil && !errors.Is(err, ErrNotOpenAPI) {
		err = Error{err}
	}
	return operations, err
}

func read(text []byte) ([]Operation, error) {
	r, err := newReader(text)
	if err != nil {
		return nil, err
	}
	api := &API{Title: r.root.get("info").get("title").text(), BaseURL: r.baseURL()}
	routes, err := r.routes()
	if err != nil {
		return nil, err
	}
	operations := make([]Operation, len(routes))
	for i, route := range routes {
		if operations[i], err = r.convert(route); err != nil {
			name, _ := json.Marshal(route.name) // A string always encodes.
			operations[i] = Operation{Tool: fmt.Appendf(nil, `{"name":%s}`, name), Refusal: err}
		}
		if operations[i].API = api; r.workLeft < 0 {
			return nil, errors.New("its schemas come to over 512 MiB once they are written into each operation: split it")
		}
	}
	return operations, nil
}

func newReader(text []byte) (*reader, error) {
	if !bytes.Contains(text, []byte("openapi")) && !bytes.Contains(text, []byte("swagger")) {
		return nil, ErrNotOpenAPI
	}
	root := &value{raw: text}
	// The error of a text that starts as JSON is for the caller to give.
	if err := root.split(); err != nil || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if !yamlVersion.Match(text) {
			return nil, ErrNotOpenAPI
		}
		converted, err := yamlToJSON(text)
		if err != nil {
			return nil, err
		}
		root = &value{raw: converted}
	}
	version := cmp.Or(root.get("openapi").text(), root.get("swagger").text())
	switch major, _, _ := strings.Cut(version, "."); {
	case version == "":
		return nil, ErrNotOpenAPI
	case major != "2" && major != "3":
		return nil, fmt.Errorf("it is OpenAPI %.20q, and only 2.0, 3.0 and 3.1 are read", version)
	}
	r := &reader{root: root, isV2: version[0] == '2', patterns: map[string]bool{}, credentials: map[string]bool{}, workLeft: maxWork}
	r.server = firstServer(root)
	schemes := cmp.Or(root.get("components").get("securitySchemes"), root.get("securityDefinitions"))
	for _, name := range schemes.names() {
		scheme, _ := root.follow(schemes.get(name)) // No tool depends on a scheme.
		r.credentials[strings.ToLower(scheme.get("in").text()+" "+scheme.get("name").text())] = true
	}
	return r, nil
}

var variable = regexp.MustCompile(`\{[^{}]*\}`)

func (r *reader) baseURL() string {
	if !r.isV2 {
		return r.server
	}
	host, path := r.root.get("host").text(), r.root.get("basePath").text()
	if host == "" {
		return path
	}
	if schemes, _ := r.root.get("schemes").node(); slices.Equal(schemes.Strings(), []string{"http"}) {
		return "http://" + host + path
	}
	return "https://" + host + path
}

func firstServer(holder *value) string {
	server := holder.get("servers").get("0")
	return strings.TrimSuffix(variable.ReplaceAllStringFunc(server.get("url").name(), func(name string) string {
		return server.get("variables").get(strings.Trim(name, "{}")).get("default").name()
	}), "/")
}

// route is an operation that has yet to be read.
type route struct {
	name, method, path string
	item, operation    *value
	// err is why the path's operations cannot be found.
	err error
}

var methods = []string{"get", "head", "post", "put", "patch", "delete", "options", "trace", "query"}

func (r *reader) routes() ([]route, error) {
	var routes []route
	paths := r.root.get("paths")
	for _, path := range paths.names() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := r.root.follow(paths.get(path))
		if err != nil {
			routes = append(routes, route{name: path, path: path, err: err})
		}
		for _, method := range methods {
			if operation := item.get(method); operation != nil {
				routes = append(routes, route{
					name: legalName(operation.get("operationId").name()), method: strings.ToUpper(method), path: path, item: item, operation: operation,
				})
			}
		}
		if len(routes) > maxOperations {
			return nil, errors.New("it has over 100,000 operations: split it")
		}
	}
	if len(routes) == 0 {
		return nil, errors.New(`it is an OpenAPI document with no operations under "paths"`)
	}
	nameRoutes(routes)
	return routes, nil
}

var illegalInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// legalName has no slash, which the * of a pattern would not match.
func legalName(text string) string {
	return strings.Trim(illegalInName.ReplaceAllString(text, "_"), "_")
}

// nameRoutes gives each route a name of its own, which does not depend on their order.
func nameRoutes(routes []route) {
	spelt := func(r route) string {
		return legalName(strings.ToLower(r.method) + " " + strings.ReplaceAll(r.path, "{", " by "))
	}
	for _, suffix := range []func(route) string{spelt, func(r route) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(r.method+r.path))) }} {
		claims := map[string]int{"": 1}
		for _, r := range routes {
			claims[r.name]++
		}
		for i, r := range routes {
			if claims[r.name] > 1 {
				routes[i].name = strings.TrimPrefix(r.name+"_"+suffix(r), "_")
			}
		}
	}
}
