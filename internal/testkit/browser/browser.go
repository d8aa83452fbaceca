// Package browser drives Chromium for tests, by the DevTools protocol over pipes.
package browser

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/testkit"
)

// Page is the one page of a Chromium that ends with the test.
type Page struct {
	// Problems are the page's exceptions and the errors in its console.
	Problems []string
	// Requests are the addresses that it has asked for, other than those of documents.
	Requests []string

	t        testing.TB
	commands *os.File
	pipe     *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
}

// Start starts the browser that $CHROMIUM names, and skips the test if that is not set.
func Start(t testing.TB) *Page {
	t.Helper()
	if os.Getenv("CHROMIUM") == "" {
		t.Skip("needs a browser: run `make test-browser`, or set CHROMIUM")
	}
	theirCommands, commands, err1 := os.Pipe()
	replies, theirReplies, err2 := os.Pipe()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	chromium := exec.Command(os.Getenv("CHROMIUM"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox")
	}
	// Wait then returns only once the browser's other processes have let go of it too.
	var log strings.Builder
	chromium.ExtraFiles, chromium.Stderr, chromium.WaitDelay = []*os.File{theirCommands, theirReplies}, &log, time.Minute
	if err := errors.Join(chromium.Start(), theirCommands.Close(), theirReplies.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// Chromium ends when its pipe does.
		if err := errors.Join(commands.Close(), chromium.Wait(), replies.Close()); err != nil {
			t.Log(err, log.String())
		}
	})
	p := &Page{t: t, commands: commands, pipe: replies, replies: bufio.NewReader(replies)}
	target := p.send("Target.createTarget", `{"url": "about:blank"}`).TargetID
	p.session = p.send("Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target).SessionID
	for _, domain := range []string{"Log", "Runtime", "Network", "Page"} {
		p.send(domain+".enable", "{}")
	}
	p.Resize(1200, 800)
	return p
}

type result struct {
	TargetID, SessionID string
	Result              struct{ Value, Description string }
	Data                []byte
}

func (p *Page) send(method, params string, args ...any) result {
	p.t.Helper()
	p.lastID++
	fmt.Fprintf(p.commands, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", p.lastID, p.session, method, fmt.Sprintf(params, args...))
	deadlineErr := p.pipe.SetDeadline(time.Now().Add(2 * testkit.Patience))
	for {
		text, err := p.replies.ReadString(0)
		var message struct {
			ID     int
			Method string
			Params struct {
				Type    string
				Request struct{ URL string }
			}
			Result result
			Error  json.RawMessage
		}
		if err = errors.Join(deadlineErr, err, json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &message)); err != nil || message.Error != nil && method != "Runtime.evaluate" {
			p.t.Fatalf("%s: %v %s", method, err, message.Error)
		}
		switch {
		case message.ID == p.lastID:
			// An evaluation fails if the page is left meanwhile. Its caller can ask again.
			message.Result.Result.Description += string(message.Error)
			return message.Result
		case message.Method == "Log.entryAdded", message.Method == "Runtime.exceptionThrown":
			p.Problems = append(p.Problems, text)
		case message.Method == "Network.requestWillBeSent" && message.Params.Type != "Document":
			p.Requests = append(p.Requests, message.Params.Request.URL)
		}
	}
}

// Open goes to an address, and waits until it has loaded.
func (p *Page) Open(address string) {
	p.t.Helper()
	p.send("Page.navigate", `{"url": %q}`, address)
	p.Await("document.readyState", "complete")
}

// Resize sets the size of the window.
func (p *Page) Resize(width, height int) {
	p.send("Emulation.setDeviceMetricsOverride", `{"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}`, width, height)
}

// Prefer sets the system's colour scheme, to light or dark.
func (p *Page) Prefer(scheme string) {
	p.send("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme)
}

// SetOffline makes the page's new requests fail, or work again.
func (p *Page) SetOffline(offline bool) {
	p.send("Network.emulateNetworkConditions", `{"offline": %t, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}`, offline)
}

// Screenshot returns the window as a PNG.
func (p *Page) Screenshot() []byte { return p.send("Page.captureScreenshot", "{}").Data }
