package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tenants makes two callers' directories under one root, and one that is open to both.
func tenants(t *testing.T) (root, mine, home string) {
	top := t.TempDir()
	root = filepath.Join(top, "pods")
	for _, dir := range []string{"pods/a/work", "pods/a/home", "pods/b/work", "common"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(top, dir, "file"), []byte("text\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(root, "b"), filepath.Join(top, "link")); err != nil {
		t.Fatal(err)
	}
	return root, filepath.Join(root, "a/work"), filepath.Join(root, "a/home")
}

func expectAccess(t *testing.T, sandbox *Sandbox, dir string, allowed map[string]bool) {
	t.Helper()
	p := newPool(t)
	for script, want := range allowed {
		c := shell(script)
		c.Dir, c.Sandbox = dir, sandbox
		r := p.Run(t.Context(), c)
		denied := strings.Contains(r.Stderr.Head, "Permission denied")
		if (outcome(r) == "ok 0") != want || denied == want {
			t.Errorf("%s: got %s with %q, want allowed = %t", script, outcome(r), r.Stderr.Head, want)
		}
	}
}

func TestOtherCallersDirectoriesAreClosed(t *testing.T) {
	root, mine, home := tenants(t)
	access := Access{Hidden: []string{root, root + "-absent"}, Writable: []string{mine, home}}
	expectAccess(t, sandboxed(t, access, abiUsable), mine, map[string]bool{
		"cat file && ls && echo more >>file":              true,
		"mkdir -p x/y && : >x/z && mv x/z x/y && rm -r x": true,
		": >../home/new && : >../../../common/new":        true,
		"ls /usr >/dev/null":                              true,
		"cat ../../b/work/file":                           false,
		"ls ../../b/work":                                 false,
		"ls ../..":                                        false,
		"echo x >../../b/work/file":                       false,
		"rm ../../b/work/file":                            false,
		"cat ../../../link/work/file":                     false,
		"ln -s ../../b/work/file mine && cat mine":        false,
		"mv ../../b/work/file taken":                      false,
	})
}

func TestAReadOnlyToolCannotWriteToTheWorkspace(t *testing.T) {
	root, mine, home := tenants(t)
	allowed := map[string]bool{
		"cat file && ls": true,
		": >../home/new && : >../../../common/new": true,
		"echo x >>file":         false,
		"truncate -s 0 file":    false,
		"touch new":             false,
		"mkdir new":             false,
		"rm file":               false,
		"mv file ../home/moved": false,
	}
	expectAccess(t, sandboxed(t, Access{Hidden: []string{root}, ReadOnly: []string{mine}, Writable: []string{home}}, abiTruncate), mine, allowed)
	allowed["ls / ../.."] = true // With nothing hidden, reading is free.
	expectAccess(t, sandboxed(t, Access{ReadOnly: []string{mine}}, abiTruncate), mine, allowed)
}

func TestAParentThatCannotBeListedIsNoObstacle(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can list any directory")
	}
	root, mine, _ := tenants(t)
	if err := os.Chmod(root, 0o311); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.Chmod(root, 0o755) }()
	expectAccess(t, sandboxed(t, Access{ReadOnly: []string{mine}}, abiUsable), mine, map[string]bool{
		"cat file && : >../home/new": true,
		"touch new":                  false,
	})
}

func TestASandboxLastsForOneCommand(t *testing.T) {
	_, mine, _ := tenants(t)
	p, sandbox := newPool(t), sandboxed(t, Access{ReadOnly: []string{mine}}, abiUsable)
	// More than the 16 layers that Landlock would stack on one thread.
	for range 20 {
		c := shell("touch new")
		c.Dir, c.Sandbox = mine, sandbox
		expect(t, p.Run(t.Context(), c), "failed 1", "")
		c.Sandbox = nil
		expect(t, p.Run(t.Context(), c), "ok 0", "")
		if err := os.Remove(filepath.Join(mine, "new")); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOneSupervisorKeepsSandboxesApart(t *testing.T) {
	root, mine, _ := tenants(t)
	theirs := filepath.Join(root, "b/work")
	p := newPool(t)
	sandboxOf := map[string]*Sandbox{}
	for _, dir := range []string{mine, theirs} {
		sandboxOf[dir] = sandboxed(t, Access{Hidden: []string{root}, Writable: []string{dir}}, abiUsable)
	}
	for _, dir := range []string{mine, mine, theirs, mine, theirs, theirs} {
		c := Command{Args: []string{"grep", "-ls", "text", mine + "/file", theirs + "/file"}, Sandbox: sandboxOf[dir]}
		expect(t, p.Run(t.Context(), c), "failed 2", dir+"/file\n")
	}
}

func TestAClosedSandboxRunsNothing(t *testing.T) {
	c := shell("echo ran")
	c.Sandbox = sandboxed(t, Access{}, abiSignals)
	c.Sandbox.Close()
	expect(t, newPool(t).Run(t.Context(), c), "failed", "")
}
