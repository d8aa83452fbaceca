package remote

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/session"
	"github.com/toolcrib/toolcrib/internal/session/sessiontest"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// startProxy has nginx pass connections on, as a service mesh does with encrypted ones. It returns its address.
func startProxy(t *testing.T, upstream string) string {
	nginx := os.Getenv("TEST_NGINX")
	if nginx == "" {
		t.Skip("set TEST_NGINX to conda-forge's sbin/nginx")
	}
	address, err := testkit.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, `load_module %s/../lib/nginx/modules/ngx_stream_module.so; user root; daemon off; master_process off; pid %s/pid; error_log stderr; events {}
		stream { server { listen %s; proxy_pass %s; } }`, filepath.Dir(nginx), dir, address, upstream), 0o600); err != nil {
		t.Fatal(err)
	}
	proxy, err := testkit.Start(t.Context(), "nginx", exec.Command(nginx, "-e", "stderr", "-c", config), dir, testkit.Listening(address.String()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = proxy.Stop() })
	return address.String()
}

// A proxy takes every connection, so a runner that is away no longer shows as one that is refused.
func TestThroughAProxyACallRunsAtMostOnce(t *testing.T) {
	var r runner
	var dies atomic.Bool
	pod, key := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if dies.Load() {
			_, _ = io.ReadAll(request.Body)
			r.received.Add(1)
			panic(http.ErrAbortHandler)
		}
		r.ServeHTTP(w, request)
	})), sessiontest.NewKey()
	pod.TLS, _ = session.ServerTLS(key)
	pod.StartTLS()
	cluster := newCluster(t, pod)
	cluster.SetPod("main", startProxy(t, pod.Listener.Addr().String()), session.PublicKeyOf(key))
	client := cluster.client()
	client.timeouts.away, client.timeouts.alive = 200*time.Millisecond, 0

	if _, err := client.Call(t.Context(), request, call.NoEvents); err != nil {
		t.Fatal(err)
	}
	dies.Store(true)
	_, err := client.Call(t.Context(), request, call.NoEvents)
	wantError(t, err, call.Unavailable, "may not have run")
	pod.Close()
	_, err = client.Call(t.Context(), request, call.NoEvents)
	wantError(t, err, call.Unavailable, "did not run")
	if r.received.Load() != 2 {
		t.Errorf("the runner got %d calls, want the first two", r.received.Load())
	}
}
