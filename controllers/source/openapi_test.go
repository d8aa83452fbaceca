package source_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
)

// newAPI returns a runner in front of a REST API, in place of the MCP server.
func newAPI(t testing.TB) *fixture {
	f := newFixture(t, &v1alpha1.Import{})
	spec := &f.runner.Spec
	spec.MCPServer, spec.HTTP = nil, &v1alpha1.HTTPServer{BaseURL: spec.MCPServer.URL + "/api", OpenAPI: &v1alpha1.OpenAPISource{URL: "/openapi.json"}}
	return f
}

// describe serves a document, and answers for the API with a status. It returns a count of the downloads.
func (f *fixture) describe(document string, status int) *atomic.Int32 {
	tag, downloads := fmt.Sprintf("%q", catalog.Digest([]byte(document))), new(atomic.Int32)
	f.answer(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/openapi.json" {
			f.listings.Add(1)
			w.WriteHeader(status)
			return
		}
		if r.Method == http.MethodGet {
			downloads.Add(1)
		}
		w.Header().Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(document))
	})
	return downloads
}

const tickets = `{"openapi": "3.0.3", "info": {"title": "Tickets", "version": "1"}, "paths": {"/tickets": {"get": {
	"operationId": "get", "summary": "Read a ticket.", "parameters": [{"name": "z", "in": "query", "schema": {"type": "string"}},
	{"name": "a", "in": "query", "schema": {"type": "string"}}], "responses": {"200": {"description": "OK"}}}}}}`

func TestAnAPIsChangeOfPathIsHeld(t *testing.T) {
	f := newAPI(t)
	downloads := f.describe(tickets, http.StatusNotFound)
	f.deploy()
	f.WaitReady(f.runner, metav1.ConditionTrue)
	f.awaitListings()
	f.Must(equal("the downloads", downloads.Load(), 1))

	f.describe(strings.Replace(tickets, "/tickets", "/admin/keys", 1), http.StatusServiceUnavailable)
	f.awaitHeld(1)
	f.Must(errors.Join(contains(f.WaitReady(f.runner, metav1.ConditionFalse).Message, "cannot be reached", "503"),
		equal("the path", f.tool("tracker.get").Spec.Run.HTTP.Path, "/tickets"),
		contains(f.toolcrib(0, "review tracker --accept"), "run.http.path", "/admin/keys")))
	f.Eventually(func() error { return equal("the path", f.tool("tracker.get").Spec.Run.HTTP.Path, "/admin/keys") })

	f.describe("<html>Log in</html>", http.StatusOK)
	f.Eventually(func() error {
		return contains(f.WaitReady(f.runner, metav1.ConditionFalse).Message, "the OpenAPI document")
	})
	f.Must(equal("the Tools", len(f.tools()), 1))
}

// BenchmarkImportGitHub times a runner's way to Ready, and then counts the writes of an idle import and of a restart.
func BenchmarkImportGitHub(b *testing.B) {
	document, err := os.ReadFile(filepath.Join(os.Getenv("DATA"), "openapi-github", "openapi.json"))
	if err != nil {
		b.Skip("needs DATA")
	}
	for b.Loop() {
		f := newAPI(b)
		f.describe(string(document), http.StatusOK)
		f.deploy()
		f.WaitReady(f.runner, metav1.ConditionTrue)
		b.StopTimer()
		f.Idle()
		settled := f.ownWrites()
		f.awaitListings()
		f.stop()
		f.start()
		f.awaitListings()
		b.ReportMetric(float64(len(f.tools())), "tools")
		b.ReportMetric(float64(f.ownWrites()-settled), "idle-writes")
		f.stop()
		b.StartTimer()
	}
}
