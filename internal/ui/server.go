// Package ui serves the live page on loopback. The page asks for its HTML, and the
// server answers once that differs from what the page has. Nothing is stored.
package ui

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/diff"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/selector"
)

// Options say what a Server shows.
type Options struct {
	Source Source
	// Namespace is nil for files, which ShowFiles then gives.
	Namespace *admin.Namespace
	// Where names the files, or the kubeconfig's context.
	Where string
	// Policy is the one to show first, if any.
	Policy string
	// Model is the view in which Source counts the tokens of a change.
	Model compile.ViewRequest
	// Port is 0 for any that is free.
	Port uint16
}

// Server is one run of the page.
type Server struct {
	options Options
	// host is the only name under which the page is served, and secret what its requests must carry.
	host, secret string
	http         *http.Server
	stop         context.CancelFunc

	changed signal
	// cluster is nil for files.
	cluster *cluster
	files   atomic.Pointer[result[definitions]]

	policies  *cache[string, *compiled]
	tools     *cache[question, Tool]
	searches  *cache[question, selector.Discovery]
	histories *cache[types.UID, []Revision]
	diffs     *cache[revisionPair, diff.Report]
	reviews   *cache[types.UID, admin.Review]
}

// Start serves the page until Close is called.
func Start(o Options) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(o.Port)))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{options: o, host: listener.Addr().String(), secret: rand.Text(), stop: stop}
	s.policies = newCache[string, *compiled](ctx, &s.changed, 8)
	s.tools = newCache[question, Tool](ctx, &s.changed, 32)
	s.searches = newCache[question, selector.Discovery](ctx, &s.changed, 32)
	s.histories = newCache[types.UID, []Revision](ctx, &s.changed, 8)
	s.diffs = newCache[revisionPair, diff.Report](ctx, &s.changed, 8)
	s.reviews = newCache[types.UID, admin.Review](ctx, &s.changed, 2*maxReviews)
	s.files.Store(&result[definitions]{})
	if o.Namespace != nil {
		if s.cluster, err = watchCluster(ctx, o.Namespace, &s.changed); err != nil {
			stop()
			return nil, errors.Join(err, listener.Close())
		}
	}
	s.http = &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second}
	go s.http.Serve(listener) //nolint:errcheck // It retries what it can, and otherwise the page says that it has lost the command.
	return s, nil
}

// Address is what opens the page, without the scheme. The secret is in the fragment, which a browser never sends.
func (s *Server) Address() string { return s.host + "/#secret=" + s.secret }

// Close stops serving and watching.
func (s *Server) Close() error {
	s.stop()
	return s.http.Close()
}

// ShowFiles gives the files as they are now. With an error, the page keeps the last good ones. Calls must not overlap.
func (s *Server) ShowFiles(r *manifest.Resources, warnings []string, err error) {
	files := *s.files.Load()
	if files.Err = err; err == nil {
		files.Ready = true
		files.Value = definitions{version: files.Value.version + 1, policies: r.Policies, warnings: warnings, resources: func() *manifest.Resources { return r }}
	}
	s.files.Store(&files)
	s.changed.notify()
}

func (s *Server) definitions() result[definitions] {
	if s.cluster != nil {
		return s.cluster.definitions()
	}
	return *s.files.Load()
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", serveShell)
	mux.Handle("GET /view", s.forOwnPage(s.serveView))
	mux.Handle("GET /levels", s.forOwnPage(s.serveLevels))
	if s.cluster != nil {
		for name, do := range s.cluster.actions() {
			mux.Handle("POST /"+name, s.forOwnPage(do.serve))
		}
	}
	return s.guard(mux)
}

const (
	// longestWait is short, so that the page soon notices a command that hangs, and what failed is tried again.
	longestWait = 5 * time.Second
	// drawPause lets a burst of changes make one update.
	drawPause = 30 * time.Millisecond
)

// serveView answers once the page's HTML differs from the version that the request has, or else with 204 after a while.
func (s *Server) serveView(w http.ResponseWriter, r *http.Request) {
	at := r.URL.Query()
	for timeout := time.After(longestWait); ; time.Sleep(drawPause) {
		changed := s.changed.wait()
		var html bytes.Buffer
		if err := templates().ExecuteTemplate(&html, "view", s.view(at)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		if version := versionOf(html.Bytes()); version != at.Get("after") {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			w.Header().Set("ETag", version)
			_, _ = html.WriteTo(w) // The page asks again.
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		case <-timeout:
			w.WriteHeader(http.StatusNoContent)
			return
		}
	}
}

func versionOf(content []byte) string {
	sum := sha256.Sum256(content)
	return `"` + hex.EncodeToString(sum[:12]) + `"`
}
