package workspace

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
)

// dirMode admits the group, which is how a volume lets in a runner whose user has changed.
const dirMode = 0o770

const stateRecord = "workspace.json"

// state lets another replica, or this one after a restart, carry on.
type state struct {
	Generation string `json:"generation,omitempty"`
	// Unfinished says that the workspace holds only what a setup left, and may be emptied.
	Unfinished bool `json:"unfinished,omitempty"`
}

// prepare finds Work ready or makes it so, while other replicas wait. It returns Work's generation.
func (l *Layout) prepare(ctx context.Context, setup SetupFunc) (string, error) {
	for _, name := range []string{"lock", stateRecord} {
		// A command may have taken the rights to these away. If they stay so, opening them says why.
		_ = os.Chmod(filepath.Join(l.records, name), 0o660)
	}
	lock, err := lockFile(ctx, filepath.Join(l.records, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()

	var current state
	if err := readRecord(l.records, stateRecord, &current); err != nil {
		return "", err
	}
	if current.Generation != "" && isDir(l.Work) {
		return current.Generation, nil
	}
	// Files that were put on a claim beforehand are somebody's work: they are used as they are.
	if current.Unfinished && setup != nil || !hasContent(l.Work) {
		if err := l.makeAnew(ctx, setup); err != nil {
			return "", err
		}
	}
	current = state{Generation: rand.Text()}
	return current.Generation, writeRecord(l.records, stateRecord, current)
}

// makeAnew runs setup at the final path, since what it installs may remember where it is.
func (l *Layout) makeAnew(ctx context.Context, setup SetupFunc) error {
	if err := writeRecord(l.records, stateRecord, state{Unfinished: true}); err != nil {
		return err
	}
	if err := removeTree(l.Work); err != nil {
		return err
	}
	if err := os.Mkdir(l.Work, dirMode); err != nil || setup == nil {
		return err
	}
	w, err := l.confined()
	if err != nil {
		return err
	}
	return setup(ctx, w)
}
