package gateway

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
	"github.com/toolcrib/toolcrib/internal/selector"
	"github.com/toolcrib/toolcrib/internal/telemetry"
)

// The routes that Toolcrib's own programs use.
const (
	CallPath  = "/v1/call"
	ReadyPath = "/readyz"
)

const revisionHeader = "Toolcrib-Revision"

// route answers a request from one view. An error is sent as a call.ErrorBody.
type route struct {
	// method is empty for a route that checks it itself.
	method string
	serve  func(g *Gateway, v *view, w http.ResponseWriter, r *http.Request) error
}

var routes = map[string]route{
	"/mcp":         {"", (*Gateway).serveMCP},
	"/v1/tools":    {http.MethodGet, (*Gateway).serveTools},
	CallPath:       {http.MethodPost, (*Gateway).serveCall},
	"/v1/discover": {http.MethodPost, (*Gateway).serveDiscover},
	"/v1/select":   {http.MethodPost, (*Gateway).serveSelect},
	"/v1/session":  {http.MethodDelete, (*Gateway).serveEndSession},
	filesRoute:     {"", (*Gateway).serveFile},
	ReadyPath:      {http.MethodGet, (*Gateway).serveReady},

	"/v1/instructions": {http.MethodGet, (*Gateway).serveInstructions},
}

// Serve answers HTTP until ctx ends, and then until the calls in flight have.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           g,
		ReadHeaderTimeout: 30 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(g.options.Logger.Handler(), slog.LevelWarn),
	}
	if g.options.Shared {
		// Laptops vanish without closing anything. This is longer than proxies keep a connection, so that they close it first.
		server.IdleTimeout = 75 * time.Minute
	}
	server.RegisterOnShutdown(g.mcp.EndStreams)
	server.RegisterOnShutdown(func() { g.view.Load().endStreams(nil) })
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return cmdline.Shutdown(server, func() bool { return g.callsInFlight.Load() > 0 })
	}
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.serveMetadata(w, r) {
		return
	}
	user, err := g.authenticate(r)
	if err == nil && !g.requests.take(user.ID, 1, maxUserRequests) {
		err = errTooManyRequests
	}
	if err != nil {
		g.metrics.refused.Inc()
		g.writeError(w, r, err)
		return
	}
	defer g.requests.release(user.ID, 1)
	name := strings.TrimSuffix(r.URL.Path, "/")
	if strings.HasPrefix(r.URL.Path, FilesPath) {
		name = filesRoute
	}
	route, found := routes[name]
	v, err := g.viewFor(r)
	ctx, badSession := withSession(telemetry.Extract(call.WithUser(r.Context(), user), r.Header), r)
	switch {
	case !found:
		err = call.Errorf(call.NotFound, "no such route: there are /mcp, /v1/tools, /v1/instructions, /v1/call, /v1/discover, /v1/select, /v1/files/PATH and /v1/session")
	case route.method != "" && r.Method != route.method && (r.Method != http.MethodHead || route.method != http.MethodGet):
		w.Header().Set("Allow", route.method)
		err = call.Errorf(call.MethodNotAllowed, "%s takes %s", r.URL.Path, route.method)
	case badSession != nil:
		err = badSession
	case err == nil && name == filesRoute:
		// A file is streamed, so it takes no share of the memory for bodies.
		err = route.serve(g, v, w, r.WithContext(ctx))
	case err == nil:
		ctx, release := g.bodies.admit(ctx, w, r)
		defer release()
		err = route.serve(g, v, w, r.WithContext(ctx))
	}
	if err != nil {
		g.writeError(w, r, err)
	}
}

// nameIn returns the name that a request gives in a header or in a query parameter, or "" if it gives none.
func nameIn(r *http.Request, header, parameter string) (string, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return "", call.Errorf(call.BadRequest, "cannot read the query: %.200v", err)
	}
	switch names := slices.Compact(slices.Concat(r.Header.Values(header), query[parameter])); {
	case len(names) == 0:
		return "", nil
	case len(names) > 1:
		return "", call.Errorf(call.BadRequest, "the request names two %ss", parameter)
	case names[0] == "":
		// A variable that was not set must not put conversations together, or give a small model the results of a large one.
		return "", call.Errorf(call.BadRequest, "the %s's name is empty: give one, or leave out %s", parameter, header)
	default:
		return names[0], nil
	}
}

// serveMCP does not pass its view on, which a stream would keep in memory.
func (*Gateway) serveMCP(v *view, w http.ResponseWriter, r *http.Request) error {
	v.mcp.ServeHTTP(w, r)
	return nil
}

func (*Gateway) serveReady(v *view, w http.ResponseWriter, _ *http.Request) error {
	v.write(w, []byte(`{"ready":true}`))
	return nil
}

func (*Gateway) serveTools(v *view, w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("ETag", v.etag)
	w.Header().Set("Vary", ModelHeader)
	if strings.Contains(r.Header.Get("If-None-Match"), v.etag) {
		w.Header().Set(revisionHeader, v.revision)
		w.WriteHeader(http.StatusNotModified)
	} else {
		v.write(w, v.Tools)
	}
	return nil
}

func (g *Gateway) serveCall(v *view, w http.ResponseWriter, r *http.Request) error {
	var request CallRequest
	if err := readBody(w, r, &request); err != nil {
		return err
	}
	c := &pendingCall{view: v, CallRequest: request}
	if wantsStream(r) {
		return g.streamCall(c, w, r)
	}
	reply, err := g.call(r.Context(), c, call.NoEvents)
	if err != nil {
		return err
	}
	body, err := call.JSONLine(reply.forHTTP())
	if err == nil {
		v.write(w, body)
	}
	return err
}

func (g *Gateway) serveDiscover(v *view, w http.ResponseWriter, r *http.Request) error {
	var request selector.DiscoverRequest
	if err := readBody(w, r, &request); err != nil {
		return err
	}
	found, err := g.discover(r.Context(), v, request)
	if err == nil {
		v.write(w, append(found.AppendJSON(nil), '\n'))
	}
	return err
}

func (g *Gateway) serveSelect(v *view, w http.ResponseWriter, r *http.Request) error {
	var request selector.SelectRequest
	if err := readBody(w, r, &request); err != nil {
		return err
	}
	ctx, done := g.metrics.beginRanking(r.Context(), "select")
	selection, err := v.selector.Select(ctx, request)
	done(selection.Report, err)
	if err == nil {
		v.write(w, append(selection.AppendJSON(nil), '\n'))
	}
	return err
}

// readBody decodes a JSON object, whatever content type it came as. An empty body is {}.
func readBody(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := call.ReadBody(w, r, mcp.MaxMessageBytes)
	if err != nil {
		return err
	}
	// Files saved on Windows start with a byte order mark.
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(body) == 0 {
		return nil
	}
	if !call.IsObject(body) {
		return call.Errorf(call.BadRequest, "the body must be a JSON object")
	}
	// A misspelt "active" would otherwise turn that check off.
	err = json.Unmarshal(body, into, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), call.Lenient)
	if mistyped, ok := errors.AsType[*json.SemanticError](err); ok && mistyped.Err == nil {
		return call.Errorf(call.BadRequest, "%.200s cannot be of type %s", strings.TrimPrefix(string(mistyped.JSONPointer), "/"), kindNames[mistyped.JSONKind])
	} else if ok && errors.Is(err, json.ErrUnknownName) {
		return call.Errorf(call.BadRequest, "the request has no field %.64q", mistyped.JSONPointer.LastToken())
	} else if err != nil {
		return call.Errorf(call.BadRequest, "the body is not a valid request: %.200s", err)
	}
	return nil
}

var kindNames = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean", '{': "object", '[': "array"}

func (v *view) write(w http.ResponseWriter, body []byte) {
	w.Header().Set(revisionHeader, v.revision)
	writeJSON(w, http.StatusOK, body)
}

func (g *Gateway) writeError(w http.ResponseWriter, r *http.Request, err error) {
	e := call.AsError(err)
	if e.Code == call.Unauthenticated {
		w.Header().Set("WWW-Authenticate", g.challenge(r))
	}
	body, _ := call.JSONLine(call.ErrorBody{Error: e}) // An Error always encodes.
	writeJSON(w, e.HTTPStatus(), body)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // It fails only when the client has gone.
}
