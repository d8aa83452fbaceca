package compile

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// SecretFile is a Secret's key, and where a runner's pod has it.
type SecretFile struct {
	v1alpha1.SecretKey
	Path string
}

// SecretFiles returns the credentials of a runner's servers, which are all in podspec.UpstreamSecretsDir.
func SecretFiles(spec *v1alpha1.ToolRunnerSpec) []SecretFile {
	var files secretFiles
	files.servers(spec)
	return files
}

// secretFiles gives each Secret's key a file, as it is met.
type secretFiles []SecretFile

func (f *secretFiles) add(name string, key v1alpha1.SecretKey) string {
	file := path.Join(podspec.UpstreamSecretsDir, name)
	*f = append(*f, SecretFile{key, file})
	return file
}

func (f *secretFiles) servers(spec *v1alpha1.ToolRunnerSpec) (mcp *snapshot.MCPServer, api *snapshot.HTTPServer) {
	if s := spec.MCPServer; s != nil {
		mcp = &snapshot.MCPServer{Command: s.Command, URL: s.URL, Headers: f.headers("", s.Headers), Auth: f.auth("oauth", s.UpstreamAuth)}
	}
	s := spec.HTTP
	if s == nil {
		return mcp, nil
	}
	api = &snapshot.HTTPServer{Alone: spec.OnlyForwards(), AllowEncodedSlashes: s.AllowEncodedSlashes, Upstream: snapshot.Upstream{
		URL: s.BaseURL, Headers: f.headers("http-", s.Headers), Query: f.headers("query-", s.Query), Auth: f.auth("http-oauth", s.UpstreamAuth),
	}}
	if s.ServiceAccountToken {
		api.Auth.TokenFile, api.Auth.CAFile = podspec.ServiceAccountToken, podspec.ClusterCA
	}
	if s.OpenAPI != nil {
		api.OpenAPIURL = s.OpenAPI.URL
		if s.OpenAPI.ConfigMapKeyRef != nil {
			api.OpenAPIFile = podspec.OpenAPIFile
		}
	}
	return mcp, api
}

func (f *secretFiles) headers(prefix string, written []v1alpha1.Header) (headers []snapshot.Header) {
	for i, h := range written {
		header := snapshot.Header{Name: h.Name, Value: h.Value}
		if h.SecretKeyRef != nil {
			header.File = f.add(prefix+strconv.Itoa(i), *h.SecretKeyRef)
		}
		headers = append(headers, header)
	}
	return headers
}

func (f *secretFiles) auth(name string, written v1alpha1.UpstreamAuth) snapshot.Auth {
	auth := snapshot.Auth{CABundle: written.CABundle}
	if o := written.OAuth; o != nil {
		auth.OAuth = &snapshot.OAuth{
			TokenURL: o.TokenURL, ClientID: o.ClientID, ClientSecretFile: f.add(name, o.ClientSecret), Scopes: o.Scopes, Audience: o.Audience,
			Exchange: o.Exchanges(),
		}
	}
	return auth
}

func onlyReads(request *v1alpha1.HTTPRequest) bool {
	return request != nil && !request.SideEffects && (request.Method == "" || request.Method == http.MethodGet || request.Method == http.MethodHead)
}

func defineRequest(spec *v1alpha1.HTTPRequest) (*catalog.HTTPRequest, error) {
	if spec == nil {
		return nil, nil
	}
	query, queryErr := defineValue(spec.Query)
	body, bodyErr := defineValue(spec.Body)
	return &catalog.HTTPRequest{
		Method: cmp.Or(spec.Method, http.MethodGet), Path: spec.Path, Query: query, Headers: spec.Headers, Cookies: spec.Cookies,
		ContentType: spec.ContentType, Body: body, OmitDefaults: spec.OmitDefaults,
	}, cmp.Or(catalog.InField("run.http.query", queryErr), catalog.InField("run.http.body", bodyErr))
}

// defineValue returns a structured field as a cluster would store it, and refuses one that this would change.
func defineValue(field *runtime.RawExtension) ([]byte, error) {
	if field == nil || len(field.Raw) == 0 {
		return nil, nil
	}
	value, err := schema.Parse(field.Raw)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkExact(value), checkKeys(value)); err != nil {
		return nil, err
	}
	return schema.Canonical(field.Raw)
}

func checkKeys(n *schema.Node) (err error) {
	for _, m := range n.Members {
		switch {
		case m.Key == "true" || m.Key == "false":
			return errors.New("a key is true or false, which is how YAML reads y, n, on and off: put it in quotes")
		case m.Value.Is(schema.Null):
			return errors.New("Kubernetes drops a key whose value is null: use an argument whose default is null") //nolint:staticcheck // It is a name.
		}
		err = cmp.Or(err, checkKeys(m.Value))
	}
	for _, item := range n.Items {
		err = cmp.Or(err, checkKeys(item))
	}
	return err
}

// CheckRequest says what is wrong with a request, apart from the arguments that it names.
func CheckRequest(spec *v1alpha1.HTTPRequest) error {
	request, err := defineRequest(spec)
	if err != nil {
		return err
	}
	return request.Check()
}
