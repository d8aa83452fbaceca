package snapshot

// HTTPServer is the REST API behind a runner's http tools.
type HTTPServer struct {
	Upstream
	// Alone says that the runner has no image, and so no files or processes.
	Alone               bool `json:"alone,omitempty"`
	AllowEncodedSlashes bool `json:"allowEncodedSlashes,omitempty"`
	// OpenAPIURL, which may be relative to URL, or OpenAPIFile is the API's description.
	OpenAPIURL  string `json:"openapiURL,omitempty"`
	OpenAPIFile string `json:"openapiFile,omitempty"`
}

// Upstream is a server at a URL, and what is sent to it with each request.
type Upstream struct {
	URL     string   `json:"url"`
	Headers []Header `json:"headers,omitempty"`
	Query   []Header `json:"query,omitempty"`
	Auth    Auth     `json:"auth,omitzero"`
}

// Upstream returns the way to a server that has a URL.
func (s MCPServer) Upstream() Upstream { return Upstream{URL: s.URL, Headers: s.Headers, Auth: s.Auth} }

// Auth says how a runner and a server at a URL know each other.
type Auth struct {
	// CABundle and the content of CAFile are trusted besides the public authorities.
	CABundle string `json:"caBundle,omitempty"`
	CAFile   string `json:"caFile,omitempty"`
	// TokenFile holds a bearer token.
	TokenFile string `json:"tokenFile,omitempty"`
	OAuth     *OAuth `json:"oauth,omitempty"`
	// Secrets stand in for the files of the same names, outside a cluster.
	Secrets map[string]string `json:"-"`
}

// ActsForUsers reports whether each request is made as its user.
func (a Auth) ActsForUsers() bool { return a.OAuth != nil && a.OAuth.Exchange }

// OAuth is a client that gets tokens with its own credentials.
type OAuth struct {
	TokenURL         string   `json:"tokenURL"`
	ClientID         string   `json:"clientID"`
	ClientSecretFile string   `json:"clientSecretFile"`
	Scopes           []string `json:"scopes,omitempty"`
	Audience         string   `json:"audience,omitempty"`
	// Exchange gets each user a token of their own, for the one that they called with.
	Exchange bool `json:"exchange,omitempty"`
}
