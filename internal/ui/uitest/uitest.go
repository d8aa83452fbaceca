// Package uitest runs `toolcrib ui` for tests, under another identity or behind a connection that can be cut.
package uitest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/toolcrib/toolcrib/internal/testkit/browser"
)

// Command is a running `toolcrib ui`.
type Command struct {
	// URL opens the page. It is made of Host and Secret.
	URL, Host, Secret string
	// Stop interrupts the command, and fails the test unless it then exits with 0. The test's end calls it too.
	Stop func()
}

// Start runs the command, and reads the address that it prints.
func Start(t testing.TB, command *exec.Cmd) Command {
	t.Helper()
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	c := Command{Stop: sync.OnceFunc(func() {
		if err := errors.Join(command.Process.Signal(os.Interrupt), command.Wait()); err != nil {
			t.Errorf("toolcrib ui: %v\n%s", err, &complaints)
		}
	})}
	t.Cleanup(c.Stop)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		address := strings.TrimSpace(lines.Text())
		if c.Host, c.Secret, _ = strings.Cut(address, "/#secret="); c.Secret != "" {
			c.URL = "http://" + address
			return c
		}
	}
	t.Fatal("toolcrib ui printed no address")
	return c
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Relay passes connections from loopback on to an API server.
type Relay struct {
	// Kubeconfig is the path of a file that goes through the relay.
	Kubeconfig string

	mu   sync.Mutex
	open context.Context
	cut  context.CancelFunc
}

// NewRelay takes a kubeconfig with one context. If user is set, the relay's own impersonates that user.
func NewRelay(t testing.TB, kubeconfig []byte, user string) *Relay {
	t.Helper()
	config, err := clientcmd.Load(kubeconfig)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	current := config.Contexts[config.CurrentContext]
	cluster := config.Clusters[current.Cluster]
	server, err := url.Parse(cluster.Server)
	must(t, err)
	cluster.Server, cluster.TLSServerName = "https://"+listener.Addr().String(), cmp.Or(cluster.TLSServerName, server.Hostname())
	config.AuthInfos[current.AuthInfo].Impersonate = user
	r := &Relay{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	must(t, clientcmd.WriteToFile(*config, r.Kubeconfig))
	r.Restore()
	t.Cleanup(func() { _ = listener.Close(); r.Cut() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(client, net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
		}
	}()
	return r
}

func (r *Relay) pass(client net.Conn, address string) {
	defer client.Close()
	r.mu.Lock()
	open := r.open
	r.mu.Unlock()
	server, err := new(net.Dialer).DialContext(open, "tcp", address)
	if err != nil {
		return
	}
	defer context.AfterFunc(open, func() { _ = server.Close() })()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Cut closes every connection, and each new one until Restore.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
}

// Restore lets connections through again.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open, r.cut = context.WithCancel(context.Background())
}

// CheckLayout checks that the page fits a narrow screen, and follows the colour scheme.
// If $SCREENSHOTS names a directory, it leaves pictures of the page there, for a person to look at.
func CheckLayout(t testing.TB, page *browser.Page, name string) {
	t.Helper()
	for _, look := range []struct {
		name, scheme, background string
		width                    int
	}{{"narrow", "light", "rgb(246, 247, 249)", 360}, {"dark", "dark", "rgb(15, 18, 24)", 1200}, {"light", "light", "rgb(246, 247, 249)", 1200}} {
		page.Resize(look.width, 1000)
		page.Prefer(look.scheme)
		page.Want("getComputedStyle(document.body).backgroundColor", look.background)
		page.Want(`[document.documentElement, ...document.querySelectorAll("dialog[open]")].every(e => e.scrollWidth <= e.clientWidth)`, "true")
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			must(t, os.WriteFile(filepath.Join(dir, name+"-"+look.name+".png"), page.Screenshot(), 0o644))
		}
	}
}
