// Package remote calls a runner in a cluster: it finds each session's pod, and sends it the calls.
//
// A call may change something, so it is sent again only when it provably did
// not run: its body never left, or the runner said that it refused it.
package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// maxRemembered bounds the sessions and the pods that a client knows. Forgetting one costs a question to the operator.
const maxRemembered = 20_000

// timeouts say how long a client waits for each thing that may be late.
type timeouts struct {
	// away is for a runner that takes no calls, as while its pod is replaced.
	away time.Duration
	// remembered is for connecting to a session's last known pod. A deleted pod's address answers nothing, so the operator is asked soon.
	remembered time.Duration
	// starting is how long a pod that has yet to run is tried before the operator is asked again.
	starting time.Duration
	// alive is how long after a reply a connection is assumed to work.
	alive time.Duration
	// askForBody is how long a runner may take to show that a connection works.
	askForBody time.Duration
}

// Client calls one runner.
type Client struct {
	name     string
	endpoint snapshot.Endpoint
	token    tokenFile
	timeouts timeouts
	operator *http.Client
	tickets  *lru.Cache[sessionKey, *ticket]
	pods     *lru.Cache[string, *pod]
}

// sessionKey tells a session from another user's of the same name.
type sessionKey struct{ user, name string }

func keyOf(ctx context.Context, name string) sessionKey {
	user := call.UserOf(ctx)
	return sessionKey{user.ID, session.NameFor(user, name)}
}

// ticket is a session.Ticket as the operator signed it.
type ticket struct {
	session.Ticket
	signed string
	// starting says that its pod had yet to run when the ticket was given.
	starting bool
}

// New returns a client that identifies itself with the token in the file tokenPath.
func New(name string, endpoint snapshot.Endpoint, tokenPath string) *Client {
	c := &Client{
		name: name, endpoint: endpoint, token: tokenFile{path: tokenPath},
		operator: &http.Client{Transport: newTransport(session.ClientTLS(session.PublicKey(endpoint.Operator.Key))), Timeout: claimTimeout},
		timeouts: timeouts{
			away: 20 * time.Second, remembered: 100 * time.Millisecond, starting: 2 * time.Second, alive: 100 * time.Millisecond, askForBody: 2 * time.Second,
		},
	}
	// Only a size below 1 fails.
	c.tickets, _ = lru.New[sessionKey, *ticket](maxRemembered)
	c.pods, _ = lru.New[string, *pod](maxRemembered)
	return c
}

// Call is a call.Handler.
func (c *Client) Call(ctx context.Context, invocation *call.Invocation, events call.Events) (result call.Result, err error) {
	name := invocation.Session
	if c.endpoint.PerPod {
		name = ""
	}
	body := call.EncodeInvocation(invocation)
	t, _ := c.tickets.Get(keyOf(ctx, name))
	var deadline, asked time.Time
	for started, retry := time.Now(), false; ; {
		last := t
		// A pod that does not take the call may have been replaced, which only the operator knows.
		if t == nil || retry && (!t.starting || time.Since(asked) > c.timeouts.starting) {
			if t, err = c.findPod(ctx, name, t, invocation.Resource != ""); err != nil {
				if reason, isBusy := errors.AsType[busy](err); isBusy {
					return call.Notef(call.Busy, "%s", string(reason)), nil
				}
				return call.Result{}, err
			}
			asked = time.Now()
		}
		connectWithin := time.Minute
		if asked.IsZero() {
			connectWithin = c.timeouts.remembered
		}
		// Pulling an image can take minutes, so the wait for a runner that is away starts only after it.
		if deadline.IsZero() || t != last && t.starting && time.Since(started) < claimTimeout {
			deadline = time.Now().Add(c.timeouts.away)
		}
		if result, retry, err = c.podOf(t).try(ctx, t.signed, connectWithin, body, invocation.Transfer, events); !retry || time.Now().After(deadline) {
			return result, err
		}
		pause := max(5*time.Millisecond, time.Since(started)/20)
		if t.starting {
			// Trying the pod costs the cluster nothing, and the call should go as soon as it listens.
			pause = min(pause, 100*time.Millisecond)
		}
		select {
		case <-ctx.Done():
			return call.Result{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (c *Client) podOf(t *ticket) *pod {
	key := t.Address + " " + string(t.PodKey)
	if p, known := c.pods.Get(key); known {
		return p
	}
	config := session.ClientTLS(t.PodKey)
	if service, _ := url.Parse(c.endpoint.URL); service != nil && service.Scheme == "https" {
		config = &tls.Config{ServerName: service.Hostname()}
		if c.endpoint.CABundle != "" {
			// A bundle with no certificate leaves the pool empty, which trusts nothing.
			config.RootCAs = x509.NewCertPool()
			config.RootCAs.AppendCertsFromPEM([]byte(c.endpoint.CABundle))
		}
	}
	p := &pod{Client: c, url: "https://" + t.Address + call.Path, transport: newTransport(config)}
	c.pods.Add(key, p)
	return p
}
