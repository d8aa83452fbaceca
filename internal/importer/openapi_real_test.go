package importer_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// tries is how many calls are drawn. A tool's schema is looser than its document's, which may also have rules that no drawn value meets.
const tries = 20

const awkward = "a &é="

// TestEveryOperationOfARealDocument gives a validator two calls of each operation: one with only what is required, and one with all that can be given.
func TestEveryOperationOfARealDocument(t *testing.T) {
	programs := os.Getenv("REST_PROGRAMS")
	if programs == "" {
		t.Skip("make test-rest runs it")
	}
	for _, name := range []string{"github", "kubernetes", "kubernetes-v2", "stripe", "fastapi"} {
		t.Run(name, func(t *testing.T) {
			document, validate := documentAndValidator(t, name, programs)
			result := convertDocument(t, document)
			tools := defineAll(t, result.Tools)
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
			if err = validate(d.Run.HTTP, request); err == nil {
				return try, nil
			}
		}
	}
	return try, err
}

type validator func(template *catalog.HTTPRequest, r *http.Request) error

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
	return func(template *catalog.HTTPRequest, r *http.Request) error {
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

func documentAndValidator(t *testing.T, name, programs string) ([]byte, validator) {
	if name == "fastapi" {
		address := freeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		validate := startServer(t, address, programs+"/python", "-B", "../../test/rest/app.py", port)
		document, err := fetch(httptest.NewRequest(http.MethodGet, "/openapi.json", nil), address)
		if err != nil {
			t.Fatal(err)
		}
		return document, validate
	}
	document := testkit.Data(t, "openapi-"+name, "openapi.json")
	if name == "stripe" { // OpenAPI does not say how to nest values in a form, so this takes Stripe's own validator.
		address := freeAddress(t)
		return document, startServer(t, address, programs+"/stripe-mock", "-http-addr", address, "-https-addr", "127.0.0.1:",
			"-spec", filepath.Join(os.Getenv("DATA"), "openapi-stripe", "openapi.json"))
	}
	return document, validatorOf(t, document)
}

func freeAddress(t *testing.T) string {
	address, err := testkit.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address.String()
}

// startServer runs a server that validates its requests.
func startServer(t *testing.T, address, program string, args ...string) validator {
	server := exec.CommandContext(t.Context(), program, args...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	if err := testkit.Await(t.Context(), 50*time.Millisecond, func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}); err != nil {
		t.Fatal(err)
	}
	return func(_ *catalog.HTTPRequest, r *http.Request) error {
		_, err := fetch(r, address)
		return err
	}
}

func fetch(r *http.Request, address string) ([]byte, error) {
	r.URL.Scheme, r.URL.Host, r.RequestURI = "http", address, ""
	r.Header.Set("Authorization", "Bearer sk_test_123")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status + " " + string(body))
	}
	return body, err
}
