package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// Layout says where a runner's directories are.
type Layout struct {
	Dirs
	// Hidden are directories that no command may read, where Landlock is in force.
	Hidden []string
	// ServerDir is where a stdio MCP server starts. Empty means the image's own working directory.
	ServerDir string

	// root holds everything else that is on the workspace's volume.
	root string
	// records is the directory for the lock and the state of Work. Without one, Work is a user's own, and is used as it is.
	records string
	// version changes when somebody else changes a file. It reports false if there is no way to tell.
	version func(*files.Workspace) (string, bool)
}

// Dirs are where commands run.
type Dirs struct {
	Work, Home, Temp string
}

// Env returns the variables that name the directories.
func (d Dirs) Env() []string { return []string{"HOME=" + d.Home, "TMPDIR=" + d.Temp} }

// Local is a user's own directory. It gets no setup, and keeps the user's
// HOME, where their toolchains and git identity are.
func Local(dir, temp string) (Layout, error) {
	work, err := existingDir(dir)
	return Layout{
		Dirs: Dirs{Work: work, Home: cmp.Or(os.Getenv("HOME"), temp), Temp: temp}, ServerDir: work,
		// The user's own editor tells the runner nothing.
		version: (*files.Workspace).Version,
	}, err
}

// sharedRecords holds a shared workspace's records, and marks a claim as laid out by a runner.
const sharedRecords = ".toolcrib-runner"

// InPod lays out the volume at root. A session's own has work, home and tmp.
// A shared one has shared, with home and tmp in .toolcrib-runner.
//
// A shared claim is itself the workspace, where its owner's files are, and
// home and tmp go in homes. But a setup needs an empty directory, which one with
// lost+found never is. So an empty claim with a setup is laid out as usual, and stays so.
func InPod(root, homes string, config snapshot.Workspace) (Layout, error) {
	root, err := existingDir(root)
	if err != nil {
		return Layout{}, err
	}
	l := Layout{root: root, records: root, Dirs: Dirs{Work: filepath.Join(root, "work")}}
	if config.Shared {
		l.records, l.Work = filepath.Join(root, sharedRecords), filepath.Join(root, "shared")
	}
	l.Home, l.Temp = filepath.Join(l.records, "home"), filepath.Join(l.records, "tmp")
	// Other replicas write to a shared claim unseen.
	l.version = func(*files.Workspace) (string, bool) { return "", !config.Shared || !config.Claimed }
	if len(config.Setup) > 0 {
		l.ServerDir = l.Work
	}
	if !config.Shared || !config.Claimed {
		return l, nil
	}

	entries, err := os.ReadDir(root)
	if err != nil {
		return Layout{}, fmt.Errorf("workspace: %w", err)
	}
	hasFiles := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" })
	// The mark is made first and looked for second, so another replica's directories cannot pass for the owner's.
	if isDir(l.records) || !hasFiles && len(config.Setup) > 0 {
		return l, os.MkdirAll(l.records, dirMode)
	}
	l.records, l.Dirs = "", Dirs{Work: root, Home: filepath.Join(homes, "home"), Temp: filepath.Join(homes, "tmp")}
	if l.ServerDir != "" {
		l.ServerDir = root
	}
	return l, nil
}

func existingDir(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", fmt.Errorf("workspace: %w", err)
	}
	if !info.IsDir() {
		return "", fmt.Errorf("workspace: %s is not a directory", path)
	}
	return filepath.Abs(path)
}

// Remove deletes the directory of a session that has ended, from a claim that the pod mounts whole.
func (l Layout) Remove(directory string) error {
	if !filepath.IsLocal(directory) || l.root == "" {
		return fmt.Errorf("%q is not a directory of the workspace", directory)
	}
	// Moving it takes one step, so a session that starts again at the same path finds it empty.
	trash := filepath.Join(l.root, ".toolcrib-trash")
	if err := os.MkdirAll(trash, dirMode); err != nil {
		return err
	}
	unlock(filepath.Join(l.root, directory))
	if err := os.Rename(filepath.Join(l.root, directory), filepath.Join(trash, rand.Text())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return removeTree(trash)
}

// Exists reports whether the workspace has been made.
func (l Layout) Exists() bool { return isDir(l.Work) }

// Discard removes a workspace that nothing is using, so that the next call sets it up afresh.
func (l Layout) Discard() error {
	return errors.Join(removeTree(l.Work), removeTree(l.Home), removeTree(l.Temp))
}

// WithServer starts a stdio server in the workspace, unless its command may depend on
// imageDir, the image's working directory. An image that sets none has the root.
func (l Layout) WithServer(command []string, imageDir string) Layout {
	isInImageDir := func(word string) bool {
		info, err := os.Stat(filepath.Join(imageDir, word))
		return err == nil && !filepath.IsAbs(word) && info.Mode().IsRegular()
	}
	if imageDir == "/" && !slices.ContainsFunc(command, isInImageDir) {
		l.ServerDir = l.Work
	}
	return l
}
