// Package server is a runner as a pod runs it: an HTTP route for callers with
// an identity, fed by the files that the operator mounts.
package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/listing"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Options configure Serve.
type Options struct {
	// Mount holds the grants and the callers.
	Mount string
	// Key is the pod's own. Tickets name it, and it serves TLS unless TLSDir holds a tls.crt and a tls.key.
	Key    ed25519.PrivateKey
	TLSDir string
	// Remove deletes the directory of a session that has ended.
	Remove func(directory string) error
	// Linger is how long connections stay open after ctx ends, to refuse calls. Closing a
	// busy gateway's connection unannounced would lose a call that it could not safely send again.
	Linger  time.Duration
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

type server struct {
	runner    *runner.Runner
	options   Options
	log       *slog.Logger
	tickets   *tickets
	callers   atomic.Pointer[callers]
	users     users
	hasGrants atomic.Bool
	stopping  atomic.Bool
	// isListing is set from the start of a listing until its outcome is taken from listings.
	isListing atomic.Bool
	listings  chan listingOutcome

	refusals, reloads *prometheus.CounterVec
}

// callers is who may call.
type callers struct {
	*identity.Verifier
	namespace  string
	operator   session.PublicKey
	toOperator *operator
}

// Serve answers calls until ctx ends, and returns when the last one has finished.
func Serve(ctx context.Context, listener net.Listener, r *runner.Runner, o Options) error {
	s := newServer(r, o)
	config, err := tlsConfig(o)
	if err != nil {
		return err
	}
	listener = mixedListener{listener, config}

	// Revocations are followed to the very end.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stopWatching()
	watchers.Go(func() { s.watch(watching, o.Mount, snapshot.GrantsFile, s.loadGrants) })
	watchers.Go(func() { s.watch(watching, o.Mount, snapshot.CallersFile, s.loadCallers) })

	mux := http.NewServeMux()
	mux.HandleFunc("POST "+call.Path, s.serveCall)
	mux.HandleFunc("GET "+call.TransferPath, s.serveTransfer)
	mux.HandleFunc("PUT "+call.TransferPath, s.serveTransfer)
	mux.HandleFunc("GET "+session.StatePath+"{key}", s.serveState)
	mux.HandleFunc("POST "+session.StatePath+"{key}", s.serveEnd)
	mux.HandleFunc("GET "+listing.Path, s.serveListing)
	mux.HandleFunc("GET "+CallsPath+"{$}", s.forOwner(s.serveCalls))
	mux.HandleFunc("DELETE "+CallsPath+"{id}", s.forOwner(s.serveCancel))
	mux.HandleFunc("/", s.refuseRoute)
	mux.HandleFunc("GET /readyz", s.serveReady)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	// There is no read or write timeout, since either would cut a long call.
	httpServer := &http.Server{
		Handler:           mux,
		ConnContext:       withConn,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       15 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	o.Logger.Info("listening", "address", listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	o.Logger.Info("stopping, once the calls that are running have finished")
	s.stopping.Store(true)
	r.Drain()
	time.Sleep(o.Linger)
	return cmdline.Shutdown(httpServer, r.Busy)
}

func newServer(r *runner.Runner, o Options) *server {
	add := promauto.With(o.Metrics)
	return &server{
		runner: r, log: o.Logger, options: o, tickets: newTickets(session.PublicKeyOf(o.Key)), listings: make(chan listingOutcome, 1),
		refusals: add.NewCounterVec(prometheus.CounterOpts{Name: runner.MetricPrefix + "refusals_total", Help: "Requests that were answered with an error."}, []string{"code"}),
		reloads: add.NewCounterVec(prometheus.CounterOpts{
			Name: runner.MetricPrefix + "reloads_total", Help: "Changes to the mounted files, by whether they could be loaded.",
		}, []string{"file", "status"}),
	}
}

func (s *server) watch(ctx context.Context, dir, file string, load func(snapshot.Source) error) {
	snapshot.Watch(ctx, dir, file, func(read snapshot.Source) error {
		if err := load(read); err != nil {
			return err
		}
		s.reloads.WithLabelValues(file, "ok").Inc()
		return nil
	}, func(err error) {
		if !errors.Is(err, snapshot.ErrIncomplete) {
			s.reloads.WithLabelValues(file, "failed").Inc()
			s.log.Error("cannot load a mounted file, so the last good one stays", "file", file, "error", err)
			return
		}
		s.log.Info("waiting for a mounted file", "file", file, "reason", err)
	})
}

func (s *server) loadGrants(read snapshot.Source) error {
	grants, err := snapshot.DecodeGrants(read)
	if err != nil {
		return err
	}
	s.users.load(grants)
	s.runner.SetGrants(grants)
	s.hasGrants.Store(true)
	s.log.Info("loaded the grants", "policies", len(grants.Policies), "tools", len(grants.Tools))
	return nil
}

func (s *server) loadCallers(read snapshot.Source) error {
	mounted, err := snapshot.DecodeCallers(read)
	if err != nil {
		return err
	}
	verifier, err := identity.NewVerifier(mounted.Issuer, mounted.Keys)
	if err != nil {
		return err
	}
	toOperator, err := newOperator(mounted, s.options.Key)
	if err != nil {
		return err
	}
	if mounted.Limits != nil {
		s.runner.SetLimits(*mounted.Limits)
	}
	s.callers.Store(&callers{verifier, mounted.Namespace, session.PublicKey(mounted.OperatorKey), toOperator})
	return nil
}

func (s *server) serveReady(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.stopping.Load():
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case !s.hasGrants.Load():
		http.Error(w, "waiting for "+snapshot.GrantsFile, http.StatusServiceUnavailable)
	case s.callers.Load() == nil:
		http.Error(w, "waiting for "+snapshot.CallersFile, http.StatusServiceUnavailable)
	}
}
