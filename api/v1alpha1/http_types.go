package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// HTTPServer is the REST API behind a runner.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.oauth) && has(self.serviceAccountToken) && self.serviceAccountToken)",message="set oauth or serviceAccountToken, not both"
type HTTPServer struct {
	// baseURL is what each tool's path is added to. The credentials go to no other origin.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?#{} ]+(/[^?#{} ]*)?$')",message="write an http or https URL with no user, password, query or {variable}: put credentials in headers or query"
	BaseURL string `json:"baseURL"`

	// headers are sent with each request, in place of a tool's own of the same name.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Headers []Header `json:"headers,omitempty"`

	// query holds parameters that are sent in the same way, for an API that takes its key there.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Query []Header `json:"query,omitempty"`

	UpstreamAuth `json:",inline"`

	// serviceAccountToken sends the token of the runner's serviceAccountName, as
	// it rotates, and trusts the cluster's CA. It is for the cluster's own API server.
	// +optional
	ServiceAccountToken bool `json:"serviceAccountToken,omitempty"`

	// allowEncodedSlashes lets a value in a path hold a slash, which is sent as
	// %2F. Without it such a value is refused, because many servers decode
	// the slash first, and would serve another route.
	// +optional
	AllowEncodedSlashes bool `json:"allowEncodedSlashes,omitempty"`

	// openapi is the API's description, from which tools can be imported.
	// +optional
	OpenAPI *OpenAPISource `json:"openapi,omitempty"`
}

// UpstreamAuth says how a runner and a server at a URL know each other.
type UpstreamAuth struct {
	// caBundle is PEM that the runner trusts, besides the public authorities.
	// +optional
	// +kubebuilder:validation:MaxLength=32768
	// +kubebuilder:validation:XValidation:rule="self.contains('-----BEGIN CERTIFICATE-----')",message="write the certificates as PEM, not in base64"
	CABundle string `json:"caBundle,omitempty"`

	// oauth gets an access token, which is sent as the Authorization header.
	// +optional
	OAuth *OAuth `json:"oauth,omitempty"`
}

// OAuth is a client of an OAuth 2.0 authorization server.
type OAuth struct {
	// tokenURL is the token endpoint.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@]+(/.*)?$')",message="write an http or https URL with no user or password"
	TokenURL string `json:"tokenURL"`

	// clientID is the client's name at the authorization server.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ClientID string `json:"clientID"`

	// clientSecret is followed as it rotates.
	ClientSecret SecretKey `json:"clientSecret"`

	// scopes are asked for with each token.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=512
	Scopes []string `json:"scopes,omitempty"`

	// audience is sent as the parameter of that name, for a server that wants one.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Audience string `json:"audience,omitempty"`

	// grant is how the token is got. It defaults to ClientCredentials: one token for all callers.
	// TokenExchange trades each user's token for one of their own, and refuses a call that is made for no user.
	// +optional
	// +kubebuilder:validation:Enum=ClientCredentials;TokenExchange
	Grant string `json:"grant,omitempty"`
}

// Exchanges reports whether there is a client, and it trades each user's token.
func (o *OAuth) Exchanges() bool { return o != nil && o.Grant == "TokenExchange" }

// OpenAPISource says where an OpenAPI 2.0, 3.0 or 3.1 document is, as JSON or YAML.
//
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.configMapKeyRef)",message="set url or configMapKeyRef"
type OpenAPISource struct {
	// url is a whole URL, or a path from the root of baseURL's host.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(https?://[^/@]+(/.*)?|/[^/].*)$')",message="write an http or https URL with no user or password, or a path that starts with /"
	URL string `json:"url,omitempty"`

	// configMapKeyRef holds the document.
	// +optional
	ConfigMapKeyRef *ConfigMapKey `json:"configMapKeyRef,omitempty"`
}

// ConfigMapKey selects one key of a ConfigMap in the same namespace.
type ConfigMapKey struct {
	// name is the ConfigMap's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// key is the key within the ConfigMap.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key"`
}

// HTTPRequest is a request to a runner's REST API. $(args.NAME) stands for an
// argument, which stays one value, and whatever holds an absent one is left out.
type HTTPRequest struct {
	// method defaults to GET. A tool with GET or HEAD is read-only, unless it has sideEffects.
	// +optional
	// +kubebuilder:validation:Enum=GET;HEAD;POST;PUT;PATCH;DELETE;OPTIONS
	Method string `json:"method,omitempty"`

	// sideEffects says that a GET or a HEAD can change something, so that the tool is not read-only.
	// +optional
	SideEffects bool `json:"sideEffects,omitempty"`

	// path is added to the runner's baseURL. An argument stays within its segment.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`

	// query maps parameters to their values. An array repeats its parameter, and an object is written as name[key].
	// +optional
	Query *runtime.RawExtension `json:"query,omitempty"`

	// headers maps headers to their values.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Headers map[string]string `json:"headers,omitempty"`

	// cookies maps cookies to their values.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Cookies map[string]string `json:"cookies,omitempty"`

	// contentType says how the body is written: as JSON, which is the default, as a
	// form, as multipart/form-data, or for any other type as text.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	ContentType string `json:"contentType,omitempty"`

	// body is any value. A string that is only $(args.NAME) becomes that argument, with its type.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Body *runtime.RawExtension `json:"body,omitempty"`

	// omitDefaults leaves the schema's defaults for the server to apply, so that an
	// update changes only what the model gave. path and contentType still get them.
	// +optional
	OmitDefaults bool `json:"omitDefaults,omitempty"`
}
