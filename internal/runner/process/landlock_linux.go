package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The Landlock versions that added the features used here. Version 1 refuses every
// move from one directory to another, which breaks too many programs.
const (
	abiUsable   = 2
	abiTruncate = 3
	abiSignals  = 6
)

const (
	readRights  = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSReadDir
	writeRights = landlock.AccessFSWriteFile | landlock.AccessFSTruncate | landlock.AccessFSRefer |
		landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir | landlock.AccessFSMakeReg |
		landlock.AccessFSMakeSym | landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo |
		landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock
	// fileRights are those that a rule may give to something other than a directory.
	fileRights = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSWriteFile | landlock.AccessFSTruncate
)

var kernelABI = sync.OnceValue(func() int {
	if abi, err := landlock.LandlockGetABIVersion(); err == nil && abi >= abiUsable {
		return abi
	}
	return 0
})

// Landlock returns the kernel's Landlock version, or 0 if a Sandbox would confine nothing.
func Landlock() int { return kernelABI() }

func newRuleset(access Access) (*os.File, error) {
	var attr landlock.RulesetAttr
	if len(access.Hidden) > 0 {
		attr.HandledAccessFS = readRights | writeRights
	} else if len(access.ReadOnly) > 0 {
		attr.HandledAccessFS = writeRights
	}
	if Landlock() < abiTruncate {
		attr.HandledAccessFS &^= landlock.AccessFSTruncate
	}
	if Landlock() >= abiSignals {
		attr.Scoped = landlock.ScopeSignal
	}
	if Landlock() == 0 || attr == (landlock.RulesetAttr{}) {
		return nil, nil
	}
	fd, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, err
	}
	if err := (rules{fd, attr.HandledAccessFS}).add(access); err != nil {
		closeAll(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "landlock"), nil
}

// rules adds rules to a ruleset. The kernel refuses a rule with a right that is not in handled.
type rules struct {
	fd      int
	handled uint64
}

func (r rules) add(access Access) error {
	hidden, err1 := realPaths(slices.DeleteFunc(slices.Clone(access.Hidden), func(dir string) bool {
		return unix.Access(dir, unix.F_OK) == unix.ENOENT
	}))
	readOnly, err2 := realPaths(access.ReadOnly)
	writable, err3 := realPaths(access.Writable)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	errs := []error{
		r.allowAround("/", hidden, readRights),
		r.allowAround("/", slices.Concat(hidden, readOnly), writeRights),
	}
	for _, dir := range readOnly {
		errs = append(errs, r.allowAround(dir, within(dir, hidden), readRights))
	}
	for _, dir := range writable {
		errs = append(errs,
			r.allowAround(dir, within(dir, hidden), readRights),
			r.allowAround(dir, within(dir, slices.Concat(hidden, readOnly)), writeRights))
	}
	return errors.Join(errs...)
}

func realPaths(paths []string) (resolved []string, err error) {
	for _, path := range paths {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		resolved = append(resolved, path)
	}
	return resolved, nil
}

// within returns the paths that lie below dir.
func within(dir string, paths []string) []string {
	prefix := strings.TrimSuffix(dir, "/") + "/"
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !strings.HasPrefix(path, prefix) })
}

// allowAround gives rights to path and everything below it, except the excluded directories.
func (r rules) allowAround(path string, excluded []string, rights uint64) error {
	if rights&r.handled == 0 || slices.Contains(excluded, path) {
		return nil
	}
	if excluded = within(path, excluded); len(excluded) == 0 {
		return r.allow(path, rights)
	}
	names, err := namesIn(path, excluded)
	for _, name := range names {
		err = errors.Join(err, r.allowAround(filepath.Join(path, name), excluded, rights))
	}
	return err
}

// namesIn lists dir. If dir can be entered but not listed, as is common for
// /home, it returns only the names that lead to the known paths below it.
func namesIn(dir string, known []string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if !errors.Is(err, os.ErrPermission) {
		return names, err
	}
	for _, path := range known {
		name, _, _ := strings.Cut(strings.TrimPrefix(path[len(dir):], "/"), "/")
		names = append(names, name)
	}
	return names, nil
}

func (r rules) allow(path string, rights uint64) error {
	// A link must not be followed, as it may lead into an excluded directory.
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // What has vanished, or is closed to this user, needs no rule.
	}
	defer closeAll(fd)
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	rule := landlock.PathBeneathAttr{AllowedAccess: rights & r.handled, ParentFd: fd}
	// EBADFD is for the kernel's own objects, such as a mounted namespace, which Landlock leaves alone.
	if err := landlock.LandlockAddPathBeneathRule(r.fd, &rule, 0); err != nil && !errors.Is(err, unix.EBADFD) {
		return fmt.Errorf("allow %s: %w", path, err)
	}
	return nil
}
