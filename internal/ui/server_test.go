package ui_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/testkit"
	"github.com/toolcrib/toolcrib/internal/ui/uitest"
)

func TestOnlyThePageWithTheSecretIsAnswered(t *testing.T) {
	t.Parallel()
	f := newCluster(t)
	s, other := f.serve(""), start(t, "-f", codingExample(t))
	if !strings.HasPrefix(s.Host, "127.0.0.1:") {
		t.Errorf("it listens on %s", s.Host)
	}
	a := f.ask("first", `{}`)
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Authorization", "", http.StatusUnauthorized},
		{"Authorization", "Bearer ", http.StatusUnauthorized},
		{"Authorization", "Bearer " + other.Secret, http.StatusUnauthorized},
		{"Host", strings.Replace(s.Host, "127.0.0.1", "rebound.example", 1), http.StatusMisdirectedRequest},
		{"Origin", "http://" + other.Host, http.StatusForbidden},
		{"Origin", "null", http.StatusForbidden},
		{"Sec-Fetch-Site", "same-site", http.StatusForbidden},
	} {
		for _, route := range []string{"GET /view", "GET /levels", "POST /approve", "POST /deny", "POST /end", "POST /cancel", "POST /accept"} {
			method, path, _ := strings.Cut(route, " ")
			if err := s.ask(method, path, targetOf(a, ""), c.header, c.value).is(c.status, "!"+f.Namespace); err != nil {
				t.Errorf("%s with %s %q: %v", route, c.header, c.value, err)
			}
		}
	}
	if f.Must(f.Get(a)); a.Spec.Decision != nil {
		t.Errorf("a refused request made the decision %+v", a.Spec.Decision)
	}

	shell := s.ask("GET", "/", "", "Authorization", "")
	must(t, shell.is(http.StatusOK, "!"+s.Secret, "!"+f.Namespace))
	policy := shell.header.Get("Content-Security-Policy")
	must(t, reply{text: policy}.is(0, "default-src 'none'", "script-src 'sha256-", "frame-ancestors 'none'", "!unsafe"))
	if shell.header.Get("Set-Cookie") != "" || shell.header.Get("Cache-Control") != "no-store" {
		t.Errorf("got the headers %v", shell.header)
	}
}

func TestTheBrowserIsGivenAPrivateFileAndNotTheSecret(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	given := filepath.Join(dir, "given")
	// Writing a program while other tests start theirs could leave it busy, so a shell writes it.
	must(t, exec.Command("sh", "-c", `printf '#!/bin/sh\necho "$@" >"%s"\n' "$1/given" >"$1/browser" && chmod +x "$1/browser"`, "sh", dir).Run())
	c := command("-f", codingExample(t))
	c.Env = append(c.Env, "BROWSER="+filepath.Join(dir, "browser"))
	s := uitest.Start(t, c)
	var file string
	must(t, testkit.Await(t.Context(), 10*time.Millisecond, func() error {
		arguments, err := os.ReadFile(given)
		file = strings.TrimSpace(string(arguments))
		return errors.Join(err, reply{text: file}.is(0, ".html", "!"+s.Secret))
	}))
	content, err := os.ReadFile(file)
	must(t, errors.Join(err, reply{text: string(content)}.is(0, s.URL)))
	for _, path := range []string{file, filepath.Dir(file)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	s.Stop()
	if _, err := os.Stat(file); err == nil {
		t.Error("the file outlasts the command")
	}
}

func TestMistakesEndTheCommandAtOnce(t *testing.T) {
	t.Parallel()
	busy := start(t, "-f", codingExample(t))
	for arguments, want := range map[string]string{
		"":                        "no cluster is configured",
		"-f absent":               "absent",
		"-f . --context-window 3": "--context-window",
		"-f . --port " + strings.TrimPrefix(busy.Host, "127.0.0.1:"): "address already in use",
	} {
		output, err := command(append(strings.Fields(arguments), "--no-open")...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%q: got %v and %q, want %q", arguments, err, output, want)
		}
	}
}

func TestAWaitingRequestIsAnsweredWhenAFileChanges(t *testing.T) {
	t.Parallel()
	dir := codingExample(t)
	s := start(t, "-f", dir)
	total := func() string { return fmt.Sprintf("<dd>%d</dd>", countTools(t, dir)) }
	version := s.shows("", total()).header.Get("ETag")
	if again := s.shows("").header.Get("ETag"); again != version {
		t.Errorf("a page that has not changed went from version %s to %s", version, again)
	}
	write(t, dir, "more.yaml", tool("more", "One more."))
	must(t, testkit.Await(t.Context(), 0, func() error {
		return s.ask("GET", "/view?after="+url.QueryEscape(version), "").is(http.StatusOK, total())
	}))
	must(t, s.ask("GET", "/levels?policy=coding", "").is(http.StatusOK, "One more."))
}

func TestBrokenFilesShowTheirErrorAndRecover(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, "-f", dir)
	s.shows("", "the files hold no Tool")
	write(t, dir, "tools.yaml", tool("first", "The first."))
	s.shows("", "<h1>All tools</h1>", "<dd>1</dd>", "!problem")
	write(t, dir, "tools.yaml", tool("first", "The first.")+"  colour: red\n")
	s.shows("", "tools.yaml:8", "colour", "<dd>1</dd>", "the last state that could be read")
	write(t, dir, "tools.yaml", tool("first", "The first.")+tool("second", "The second."))
	s.shows("", "<dd>2</dd>", "!problem")
}

func TestSearchAndToolsAreThoseOfTheChosenModel(t *testing.T) {
	t.Parallel()
	dir := codingExample(t)
	write(t, dir, "more.yaml", tool("marked", markup+"\u202e\U000e0041"))
	s := start(t, "-f", dir)
	s.shows("query=show+the+last+lines+of+a+file", `<li data-key="tail">`)
	s.shows("query=zzzzz", "The model is told: ", "!data-key=\"tail\"")
	s.shows("tool=read", "pill Full", "in the format ollama", "&#34;function&#34;")
	s.shows("tool=tail", "pill Hidden", "The model is not sent this definition")
	haiku := "model=" + compile.ViewRequest{Model: "claude-haiku-4-5"}.Name()
	s.shows("tool=tail&"+haiku, "pill Compact", "input_schema")
	s.shows("tool=tail&model="+compile.ViewRequest{Model: "gpt-4o"}.Name(), "in the format openai")
	s.shows("tool=tial", "there is no Tool of that name")
	s.shows("policy=other", "There is no policy named “other”")
	s.shows("query=onerror&tool=marked&"+haiku, "&lt;img src=x", `<mark>\u202e</mark><mark>\udb40</mark><mark>\udc41</mark>`, "!<img", "!<script")
	s.shows("tab=approvals", "Only a cluster has approvals.")
}
