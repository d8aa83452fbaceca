package importer_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"pgregory.net/rapid"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// tries is how many calls are drawn. A tool's schema is looser than its document's, which may also have rules that no drawn value meets.
const tries = 20

const awkward = "a &é="

// TestEveryOperationOfARealDocument gives a validator two calls of each operation: one with only what is required, and one with all that can be given.
func TestEveryOperationOfARealDocument(t *testing.T) {
	if os.Getenv("TEST_OPENAPI") == "" {
		t.Skip("make test-rest runs it")
	}
	for name, newValidator := range map[string]func(*testing.T, []byte) validator{
		"github": validatorOf, "kubernetes": validatorOf, "kubernetes-v2": validatorOf, "stripe": stripeMock,
	} {
		t.Run(name, func(t *testing.T) {
			document := testkit.Data(t, "openapi-"+name, "openapi.json")
			result := convertDocument(t, document)
			tools, validate := defineAll(t, result.Tools), newValidator(t, document)
			var accepted, atOnce int
			for _, tool := range slices.Sorted(maps.Keys(tools)) {
				few, fewErr := drawCall(tools[tool], false, validate)
				all, allErr := drawCall(tools[tool], true, validate)
				if err := cmp.Or(fewErr, allErr); err != nil {
					t.Logf("%s: %.400v", tool, err)
				} else if accepted++; few+all == 0 {
					atOnce++
				}
			}
			operations := len(result.Tools) + len(result.Skipped)
			t.Logf("%d operations, %d tools, %d accepted by the validator, %d of them at the first draw; skipped %v", operations, len(tools), accepted, atOnce, result.Skipped)
			if accepted*100 < operations*99 {
				t.Error("under 99% were accepted")
			}
		})
	}
}

func drawCall(d catalog.Definition, all bool, validate validator) (try int, err error) {
	input, _ := schema.Parse(d.InputSchema)
	for try = range tries {
		arguments := drawer{rand.New(rand.NewPCG(uint64(try), 0)), all, try}.value(input)
		for _, m := range arguments.Members {
			if m.Value.Text == awkward && strings.Contains(d.Run.HTTP.Path, "$(args."+m.Key) {
				m.Value.Text = "id_1" // Stripe's mock routes only such IDs.
			}
		}
		var request *http.Request
		if request, err = requestOf(d, arguments.Marshal()); err == nil {
			if err = validate(d.Name, d.Run.HTTP, request); err == nil {
				return try, nil
			}
		}
	}
	return try, err
}

type validator func(name string, template *catalog.HTTPRequest, r *http.Request) error

var (
	placeholder = regexp.MustCompile(`\$\(args[^)]*\)`)
	pathName    = regexp.MustCompile(`\{([^}]*)\}`)
)

// validatorOf is kin-openapi's, on the document as its own loader reads it.
func validatorOf(t *testing.T, data []byte) validator {
	var old openapi2.T
	var document *openapi3.T
	var err error
	if json.Unmarshal(data, &old) == nil && old.Swagger != "" {
		document, err = openapi2conv.ToV3(&old)
	} else {
		document, err = openapi3.NewLoader().LoadFromData(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	openapi3filter.RegisterBodyDecoder("application/strategic-merge-patch+json", openapi3filter.JSONBodyDecoder)
	openapi3filter.RegisterBodyDecoder("application/merge-patch+json", openapi3filter.JSONBodyDecoder)
	openapi3filter.RegisterBodyDecoder("text/x-markdown", openapi3filter.PlainBodyDecoder)
	paths := map[string]string{}
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			paths[method+pathName.ReplaceAllString(path, "{}")] = path
		}
	}
	return func(_ string, template *catalog.HTTPRequest, r *http.Request) error {
		path := paths[r.Method+placeholder.ReplaceAllString(template.Path, "{}")]
		match := regexp.MustCompile("^" + pathName.ReplaceAllString(strings.ReplaceAll(path, ".", `\.`), "([^/]+)") + "$").FindStringSubmatch(r.URL.EscapedPath())
		if match == nil {
			return fmt.Errorf("%s is not the path %s", r.URL, path)
		}
		values, item := map[string]string{}, document.Paths.Value(path)
		for i, name := range pathName.FindAllStringSubmatch(path, -1) {
			values[name[1]], _ = url.PathUnescape(match[i+1])
		}
		return openapi3filter.ValidateRequest(t.Context(), &openapi3filter.RequestValidationInput{
			Request: r, PathParams: values, Route: &routers.Route{Spec: document, Path: path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)},
			Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
		})
	}
}

// stripeMock asks Stripe's own validator, since OpenAPI does not say how to nest values in a form.
func stripeMock(t *testing.T, _ []byte) validator {
	address := os.Getenv("STRIPE_MOCK")
	if address == "" {
		t.Skip("set STRIPE_MOCK to the address of a stripe-mock that has this document")
	}
	return func(_ string, _ *catalog.HTTPRequest, r *http.Request) error {
		r.URL.Scheme, r.URL.Host, r.RequestURI = "http", address, ""
		r.Header.Set("Authorization", "Bearer sk_test_123")
		response, err := http.DefaultClient.Do(r)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return errors.New(response.Status + " " + strings.Join(strings.Fields(string(body)), " "))
		}
		return nil
	}
}

// drawer makes a value from a tool's schema alone.
type drawer struct {
	*rand.Rand
	all bool
	try int
}

func (d drawer) value(s *schema.Node) *schema.Node {
	if branches := s.Get("anyOf").Elements(); len(branches) > 0 {
		return d.value(withBranch(s, branches[d.IntN(min(d.try+1, len(branches)))]))
	}
	if values := s.Get("enum").Elements(); len(values) > 0 {
		return cmp.Or(s.Get("default"), values[0])
	}
	atLeast := func(keyword string, least float64) int {
		return int(max(least, cmp.Or(nanAsZero(s.Get(keyword).Float()), least)))
	}
	switch {
	case s.HasType("object") || s.Get("properties") != nil:
		return d.object(s)
	case s.HasType("array"):
		list := schema.NewArray()
		for range atLeast("minItems", 1) {
			list.Items = append(list.Items, d.value(s.Get("items")))
		}
		return list
	case s.HasType("boolean"):
		return &schema.Node{Kind: schema.Bool, Text: "true"}
	case !s.HasType("string") && (s.HasType("integer") || s.HasType("number")):
		return &schema.Node{Kind: schema.Number, Text: strconv.Itoa(atLeast("minimum", 1))}
	case s.Get("pattern") != nil:
		return schema.NewString(rapid.StringMatching(s.Get("pattern").Text).Example(d.try))
	}
	formats := map[string]string{"date-time": "2027-01-02T03:04:05Z", "date": "2027-01-02", "byte": "AAE=", "uri": "https://example.com/", "email": "a@example.com"}
	text := awkward + strings.Repeat("x", atLeast("minLength", 0))
	if s.Get("maxLength").Float() < float64(len(text)) {
		text = strings.Repeat("x", atLeast("minLength", 1))
	}
	return schema.NewString(cmp.Or(formats[s.Get("format").Str()], text))
}

func nanAsZero(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return f
}

func withBranch(s, branch *schema.Node) *schema.Node {
	both := s.Clone()
	both.Delete("anyOf")
	for _, m := range branch.Members {
		if own := both.Get(m.Key); own != nil && (m.Key == "required" || m.Key == "properties") {
			own.Items, own.Members = append(own.Items, m.Value.Items...), append(own.Members, m.Value.Members...)
		} else {
			both.Set(m.Key, m.Value)
		}
	}
	return both
}

func (d drawer) object(s *schema.Node) *schema.Node {
	value, required := schema.NewObject(), s.Get("required").StringSet()
	for _, p := range s.Get("properties").Fields() {
		// Nothing can be drawn for an object whose fields the tool does not describe.
		inner := cmp.Or(p.Value.Get("items"), p.Value)
		isOpaque := (inner.HasType("object") || inner.HasType("array")) && cmp.Or(inner.Get("properties"), inner.Get("additionalProperties"), inner.Get("items")) == nil
		// Later tries leave some out, since a document may forbid two together.
		wanted := d.all && !isOpaque && (d.try < tries/2 || d.IntN(2) == 0) || float64(len(value.Members)) < s.Get("minProperties").Float()
		if required[p.Key] || wanted {
			value.Set(p.Key, d.value(p.Value))
		}
	}
	// A form has no way to write an empty object.
	if properties := s.Get("properties").Fields(); len(value.Members) == 0 && len(properties) > 0 && d.try >= tries/2 {
		p := properties[d.IntN(len(properties))]
		value.Set(p.Key, d.value(p.Value))
	}
	if more := s.Get("additionalProperties"); more.Is(schema.Object) && s.Get("properties") == nil {
		value.Set("key", d.value(more))
	}
	return value
}
