package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ownDir holds the shared workspace's records, and marks a claim as laid out by a runner.
const ownDir = ".toolcrib-runner"

// OnClaim returns the options for a Root that is a claim.
//
// A shared workspace is the claim itself, where its owner's files are, and the
// runner's directories go in aside. But a setup needs a directory that is empty,
// which one with lost+found never is, and a lock beside it: an empty claim that
// has a setup is laid out as any other Root, and stays so.
func (o Options) OnClaim(aside string) (Options, error) {
	entries, err := os.ReadDir(o.Root)
	if err != nil {
		return o, err
	}
	hasFiles := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" })
	// This is looked for second, and made first, so another replica's directories cannot pass for the owner's.
	mark := filepath.Join(o.Root, ownDir)
	if !o.Shared || isDir(mark) || !hasFiles && o.Setup != nil {
		return o, os.MkdirAll(mark, dirMode)
	}
	o.Root, o.Given = aside, o.Root
	return o, nil
}
