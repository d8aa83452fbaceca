package process

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/call"
)

func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("needs %s", program)
	}
	return path
}

func inEachShell(t *testing.T, test func(t *testing.T, shell string)) {
	for _, name := range []string{"bash", "dash", "busybox"} {
		t.Run(name, func(t *testing.T) {
			// BusyBox acts as the program whose name it is started under.
			link := filepath.Join(t.TempDir(), strings.Replace(name, "busybox", "sh", 1))
			if err := os.Symlink(need(t, name), link); err != nil {
				t.Fatal(err)
			}
			test(t, link)
		})
	}
}

func script(shell, text string) Command {
	args, env := Script(shell, "my_tool", text)
	return Command{Args: args, Env: append(env, "PATH="+defaultPath), Limits: Limits{Timeout: patience}}
}

func TestAScriptRunsAsWithDashC(t *testing.T) {
	// Some of the shells' messages say how the text reached them.
	source := strings.NewReplacer("eval: ", "", "-c: ", "")
	inEachShell(t, func(t *testing.T, shell string) {
		p := newPool(t)
		for _, text := range []string{
			"", "# a comment", "-x", "--", `echo "$0" $# $?`, `printf '%s\n' 'a  b' "*" '$HOME' \\ é`, `echo a \`,
			"no-such-command", "echo a\n\nno-such-command\necho $LINENO", "f() {\nno-such-command\n}\nf", "cd /no/such/dir",
			"if then", "echo first\nif then", `echo "open`, "echo ${missing?}\necho after",
			"exit 3", "false", "set -e; false; echo after", "false && true", "trap 'echo bye' EXIT; exit 4", "return 3; echo after",
			"kill -USR1 $$", "trap 'echo caught' TERM; kill $$; echo after", "exec sh -c 'kill -USR2 $$'",
			"cat", "read a; read b; echo $b $a", "cat <<END\n$0\nEND\nno-such-command",
		} {
			c := script(shell, text)
			c.Stdin = "one\ntwo\n"
			got := p.Run(t.Context(), c)
			c.Args = []string{shell, "-c", "--", text, "my_tool"}
			want := p.Run(t.Context(), c)
			expect(t, got, outcome(want), want.Stdout.Head)
			if source.Replace(got.Stderr.Head) != source.Replace(want.Stderr.Head) {
				t.Errorf("%q: stderr is %q, want %q", text, got.Stderr.Head, want.Stderr.Head)
			}
		}
	})
}

func TestAScriptsTextIsHiddenFromItsCommands(t *testing.T) {
	need(t, "pgrep")
	inEachShell(t, func(t *testing.T, shell string) {
		p := newPool(t)
		for _, text := range []string{
			// -s 0 keeps the search within the command's own session.
			"pgrep -s 0 -f 'needle|eval|unset'; echo $?",
			"pkill -s 0 -f needle; echo $?",
			"set -a; env | grep -q needle; echo $?",
		} {
			expect(t, p.Run(t.Context(), script(shell, text)), "ok 0", "1\n")
		}
	})
}

func unattended(t *testing.T, text string) Command {
	c := shell(text)
	c.Dir = t.TempDir()
	c.Env = slices.Concat(Unattended, c.Env, []string{"HOME=" + c.Dir, "GIT_CONFIG_NOSYSTEM=1"})
	return c
}

func TestPythonsOutputSurvivesItsEnd(t *testing.T) {
	c := unattended(t, need(t, "python3")+` -c 'import time; print("so far"); open("ready", "w"); time.sleep(600)'`)
	c.Env = append(c.Env, "PATH="+os.Getenv("PATH"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, result := newPool(t), make(chan Result, 1)
	go func() { result <- p.Run(ctx, c) }()
	awaitReady(t, c.Dir)
	cancel()
	if r := <-result; r.Stdout.Head != "so far\n" {
		t.Errorf("got %+v", r)
	}
}

func TestGitWaitsForNobody(t *testing.T) {
	need(t, "git")
	const repository = `git init -q && git config user.name A && git config user.email a@example.com &&
		for key in core.editor sequence.editor; do git config $key 'sleep 600; :'; done &&
		git commit -q --allow-empty -m one && git commit -q --allow-empty -m two && `
	p := newPool(t)
	for _, c := range []struct {
		command string
		status  call.Status
		stderr  string
	}{
		{"git commit --allow-empty", call.Failed, "pass -m"},
		{"git commit --allow-empty --amend", call.Failed, "GIT_EDITOR=true"},
		{"GIT_EDITOR=true git commit --allow-empty --amend", call.OK, ""},
		{"git rebase -i HEAD~", call.Failed, "GIT_SEQUENCE_EDITOR"},
		{"echo url=https://example.com | git credential fill", call.Failed, "prompts disabled"},
	} {
		if r := p.Run(t.Context(), unattended(t, repository+c.command)); r.Status != c.status || !strings.Contains(r.Stderr.Head, c.stderr) {
			t.Errorf("%s: got %+v", c.command, r)
		}
	}
}
