package report_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// browser is one page of Chromium, driven by the DevTools protocol over pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// problems are the page's errors, and its requests for anything but itself.
	problems []string
}

func open(t *testing.T, page string) *browser {
	if os.Getenv("CHROMIUM") == "" {
		t.Skip("needs a browser: run `make test-report`, or set CHROMIUM")
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "report.html")
	theirCommands, commands, err1 := os.Pipe()
	replies, theirReplies, err2 := os.Pipe()
	if err := errors.Join(err1, err2, os.WriteFile(file, []byte(page), 0o600)); err != nil {
		t.Fatal(err)
	}
	chromium := exec.Command(os.Getenv("CHROMIUM"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--user-data-dir="+dir)
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox")
	}
	// Wait then returns only once the browser's other processes have let go of it too.
	var log strings.Builder
	chromium.ExtraFiles, chromium.Stderr, chromium.WaitDelay = []*os.File{theirCommands, theirReplies}, &log, time.Minute
	if err := errors.Join(chromium.Start(), theirCommands.Close(), theirReplies.Close(), replies.SetDeadline(time.Now().Add(5*time.Minute))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// Chromium ends when its pipe does.
		if err := errors.Join(commands.Close(), chromium.Wait(), replies.Close()); err != nil {
			t.Log(err, log.String())
		}
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.send("Target.createTarget", `{"url": "about:blank"}`).TargetID
	b.session = b.send("Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target).SessionID
	for _, domain := range []string{"Log", "Runtime", "Network", "Page"} {
		b.send(domain+".enable", "{}")
	}
	b.send("Page.navigate", `{"url": %q}`, "file://"+file)
	for b.eval(`location.protocol + document.readyState`) != "file:complete" {
		time.Sleep(20 * time.Millisecond)
	}
	return b
}

type result struct {
	TargetID, SessionID string
	Result              struct{ Value, Description string }
}

func (b *browser) send(method, params string, args ...any) result {
	b.t.Helper()
	b.lastID++
	fmt.Fprintf(b.commands, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", b.lastID, b.session, method, fmt.Sprintf(params, args...))
	for {
		text, err := b.replies.ReadString(0)
		var message struct {
			ID     int
			Method string
			Params struct{ Type string }
			Result result
			Error  json.RawMessage
		}
		if err = errors.Join(err, json.Unmarshal([]byte(strings.TrimSuffix(text, "\x00")), &message)); err != nil || message.Error != nil {
			b.t.Fatalf("%s: %v %s", method, err, message.Error)
		}
		switch {
		case message.ID == b.lastID:
			return message.Result
		case message.Method == "Log.entryAdded", message.Method == "Runtime.exceptionThrown",
			message.Method == "Network.requestWillBeSent" && message.Params.Type != "Document":
			b.problems = append(b.problems, text)
		}
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	r := b.send("Runtime.evaluate", `{"expression": %q}`, "String("+expression+")").Result
	return r.Value + r.Description
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// press types keys: characters, Tab or Enter.
func (b *browser) press(keys ...string) {
	for _, key := range keys {
		text, code := key, 0
		switch key {
		case "Tab":
			text, code = "", 9
		case "Enter":
			text, code = "\r", 13
		}
		for _, kind := range []string{"keyDown", "keyUp"} {
			b.send("Input.dispatchKeyEvent", `{"type": %q, "key": %q, "text": %q, "windowsVirtualKeyCode": %d}`, kind, key, text, code)
		}
	}
}

func TestThePageInChromium(t *testing.T) {
	b := open(t, render(t, input(t, 2770)))
	const rows, found = `document.querySelectorAll("#tools tbody tr")`, `document.querySelector("#found").textContent`
	b.want(found, "2,771 of 2,771 tools")
	b.want(rows+".length", "100")

	b.eval(`document.querySelector("#more").focus()`)
	b.press("Enter")
	b.want(rows+".length", "200")
	b.want("document.activeElement.textContent", "tool_0099")

	b.press(strings.Split("/WELL job2769", "")...)
	b.want(found, "1 of 2,771 tools")
	b.want(rows+"[0].querySelector('button').textContent", "tool_2769")

	b.press("Tab")
	b.press(strings.Split("/onerror", "")...)
	b.press("Tab", "Tab", "Tab", "Enter")
	b.want(`document.querySelector(".detail p").textContent`, markup)
	b.want(`document.querySelectorAll(".detail dd")[1].textContent`, "tier <b>small</b> names it under full")
	b.want(`document.title + document.images.length`, "team · Toolcrib report0")
	b.press("Enter")
	b.want(rows+".length", "1")

	b.press("/", " ", "Tab", "Tab", "B", "y", " ", "u")
	b.want(rows+"[0].querySelector('button').textContent", "tool_0001")
	b.press("/", "Tab", "F")
	b.want(rows+"[0].querySelector('button').textContent + "+rows+".length", "marked1")

	for scheme, want := range map[string]string{"light": "rgb(246, 247, 249)", "dark": "rgb(15, 18, 24)"} {
		b.send("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme)
		b.want("getComputedStyle(document.body).backgroundColor", want)
	}
	b.send("Emulation.setDeviceMetricsOverride", `{"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": false}`)
	b.want("document.documentElement.scrollWidth <= innerWidth", "true")
	if len(b.problems) > 0 {
		t.Errorf("the page had errors, or made requests: %q", b.problems)
	}

	// Even if markup got through, the page's content security policy would stop it.
	b.eval(`document.body.append(Object.assign(document.createElement("script"), {textContent: "document.title = 'ran'"}))`)
	b.want("document.title", "team · Toolcrib report")
}
