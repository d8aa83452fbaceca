package files

import (
	"errors"
	"io/fs"
)

const maxListed = 1000

func (j *job) list() error {
	info, err := j.root.Stat(j.path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		_ = j.printf("%s (%s)", shown(j.path), count(int(info.Size()), "byte"))
		return nil
	}
	depth := 1
	if j.Glob != "" {
		depth = maxDepth
	}
	w, err := j.newWalker(j.Depth.or(depth))
	if err != nil {
		return err
	}
	listed := 0
	err = w.walk(describe, func(f finding) error {
		if listed == maxListed || j.printf("%s", shown(f.path)) != nil {
			return errFull
		}
		listed++
		return nil
	})
	switch {
	case errors.Is(err, errFull):
		j.notef("Stopped after %s. Narrow the path or the glob.", count(listed, "path"))
	case err != nil:
		return err
	case listed == 0 && j.Glob != "":
		w.noteNothing("No path matches.")
	case listed == 0:
		j.notef("The directory is empty.")
	}
	return nil
}

func describe(b *branch, e entry) {
	switch e.kind {
	case fs.ModeDir:
		e.path += "/"
	case fs.ModeSymlink:
		e.path += " -> " + readlinkAt(e.parent, e.name)
	}
	_ = b.emit(finding{kind: match, path: e.path})
}
