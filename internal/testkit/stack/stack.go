// Package stack starts, within a test's process, what a cluster puts behind a gateway: a policy's
// files, and a real runner that is reached over TLS.
package stack

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/gateway/remote"
	"github.com/toolcrib/toolcrib/internal/identity"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/runner"
	"github.com/toolcrib/toolcrib/internal/runner/server"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Runner is the name of the one runner.
const Runner = "main"

var compiler = compile.New()

func check(tb testing.TB, errs ...error) {
	tb.Helper()
	if err := errors.Join(errs...); err != nil {
		tb.Fatal(err)
	}
}

// Published is a policy's files.
type Published struct {
	// View is what a gateway mounts, and Grants what the runner does.
	View   snapshot.Files
	Grants snapshot.Grants
}

// Publish compiles a policy for one model, which may be empty. It puts the tools in the policy's namespace.
func Publish(tb testing.TB, policy *v1alpha1.ToolTierPolicy, tools []v1alpha1.Tool, model string, operator snapshot.Operator) Published {
	runners := make([]v1alpha1.ToolRunner, 1)
	runners[0].Namespace, runners[0].Name = policy.Namespace, Runner
	for i := range tools {
		tools[i].Namespace = policy.Namespace
	}
	revision, problems, err := compiler.Revise(policy, tools, nil)
	if err != nil || len(problems) > 0 {
		tb.Fatal(err, problems)
	}
	out, err := compiler.Publish(compile.Input{
		Policy: policy, Revision: revision, Number: 1, Runners: runners, Operator: operator, Requests: []compile.ViewRequest{{Model: model}},
	})
	check(tb, err)
	view := maps.Clone(out.Parts)
	maps.Copy(view, out.Views[0].Files)
	return Published{View: view, Grants: compile.Grants(Runner, []compile.Served{{Policy: policy, Revision: revision, Operator: operator}})}
}

// PodSpec is what a runner's pod is started with.
type PodSpec struct {
	Config  snapshot.RunnerConfig
	Options runner.Options
}

// Pod is a runner that serves on loopback until its test ends.
type Pod struct {
	*runner.Runner
	Address string
	Key     session.PublicKey
	// Client trusts the pod's key.
	Client *http.Client
	// Kill ends the pod's calls wherever they are.
	Kill func()
}

// StartPod returns once the pod is ready.
func StartPod(tb testing.TB, spec PodSpec, grants snapshot.Grants, callers snapshot.Callers) *Pod {
	key, mount := sessiontest.NewKey(), tb.TempDir()
	grantFiles, grantsErr := snapshot.EncodeGrants(grants, new(snapshot.Packer))
	callerFiles, callersErr := snapshot.EncodeCallers(callers)
	check(tb, grantsErr, callersErr, grantFiles.Write(mount), callerFiles.Write(mount))
	r, err := runner.New(spec.Config, spec.Options)
	check(tb, err)
	r.WarmUp()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)

	p := &Pod{Runner: r, Address: listener.Addr().String(), Key: session.PublicKeyOf(key)}
	p.Client = &http.Client{Transport: &http.Transport{TLSClientConfig: session.ClientTLS(p.Key), MaxIdleConnsPerHost: 16}}
	ctx, stop := context.WithCancel(tb.Context())
	stopped := make(chan error, 1)
	go func() {
		stopped <- server.Serve(ctx, listener, r, server.Options{Mount: mount, Key: key, Logger: cmp.Or(spec.Options.Logger, slog.New(slog.DiscardHandler))})
	}()
	p.Kill = sync.OnceFunc(func() {
		r.Close()
		stop()
		p.Client.CloseIdleConnections()
		check(tb, <-stopped)
	})
	tb.Cleanup(p.Kill)
	check(tb, testkit.Await(ctx, time.Millisecond, p.checkReady))
	return p
}

func (p *Pod) checkReady() error {
	response, err := p.Client.Get("https://" + p.Address + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// Cluster is a policy whose runner has one pod for all sessions, with a fake operator that leads gateways to it.
type Cluster struct {
	Published
	Pod *Pod
	// TokenFile holds the token of an agent's pod, and SessionID is the runner's name for that pod's own session.
	TokenFile, SessionID string
}

// StartCluster publishes a policy for one model, and starts its runner.
func StartCluster(tb testing.TB, policy *v1alpha1.ToolTierPolicy, tools []v1alpha1.Tool, model string, spec PodSpec) *Cluster {
	operator, issuer := sessiontest.NewOperator(), identitytest.NewECDSA(tb)
	tb.Cleanup(operator.Close)
	operator.Users = session.UserVerifier(compile.Users(policy, operator.Endpoint()), nil)
	c := &Cluster{Published: Publish(tb, policy, tools, model, operator.Endpoint()), TokenFile: filepath.Join(tb.TempDir(), "token")}
	callers := issuer.Callers()
	callers.OperatorKey = operator.Endpoint().Key
	c.Pod = StartPod(tb, spec, c.Grants, callers)
	operator.SetPod(Runner, c.Pod.Address, c.Pod.Key)

	token := issuer.Sign(identitytest.ClaimsFor(policy.Name, "uid-1"))
	agent, err := identity.Describe(token)
	check(tb, err, os.WriteFile(c.TokenFile, []byte(token), 0o600))
	c.SessionID = operator.Ticket(Runner, agent, "").ID
	return c
}

// Dial is for gateway.Options.
func (c *Cluster) Dial(name string, endpoint snapshot.Endpoint) gateway.Runner {
	return remote.New(name, endpoint, c.TokenFile)
}
