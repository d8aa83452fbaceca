package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// update is --check and --merge.
func (im *importing) update(cmd *cobra.Command, args []string) error {
	if slices.Contains(im.paths, manifest.Stdin) && slices.Equal(args, []string{manifest.Stdin}) {
		return errors.New("the standard input can hold the source or the earlier import, not both")
	}
	files, err := readImported(cmd, im.paths)
	if err != nil {
		return err
	}
	definitions, err := im.fetch(cmd, args)
	if err != nil {
		return err
	}
	comparison, err := importer.Compare(files, definitions, im.Options)
	if err != nil {
		return err
	}
	if err := im.report(cmd.ErrOrStderr(), comparison.Fixed, comparison.Skipped); err != nil {
		return err
	}
	if im.check {
		if im.printChanges(cmd.OutOrStdout(), comparison.Changes); len(comparison.Changes) > 0 {
			return errReported
		}
		return nil
	}
	if err := comparison.Merge(im.prune); err != nil {
		return err
	}
	for _, f := range files {
		if f.Edited() && f.Path != manifest.Stdin {
			if err := replaceFile(f.Path, f.Bytes()); err != nil {
				return err
			}
		}
	}
	im.printChanges(cmd.ErrOrStderr(), comparison.Changes)
	return printMerged(cmd.OutOrStdout(), files)
}

func readImported(cmd *cobra.Command, paths []string) ([]*importer.File, error) {
	paths, err := manifest.Files(paths)
	if err != nil {
		return nil, err
	}
	var files []*importer.File
	for _, path := range paths {
		data, err := manifest.ReadFile(path, cmd.InOrStdin())
		if err != nil {
			return nil, err
		}
		file, err := importer.ParseFile(path, data)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	if !slices.ContainsFunc(files, (*importer.File).HasTools) {
		return nil, errors.New("the files of -f hold no Tool: import without -f first, and save the output")
	}
	return slices.DeleteFunc(files, func(f *importer.File) bool { return !f.HasTools() }), nil
}

func (im *importing) printChanges(w io.Writer, changes []importer.Change) {
	if len(changes) == 0 {
		fmt.Fprintln(w, "Nothing has changed.")
	}
	for _, change := range changes {
		details := slices.Clone(change.Fields)
		for _, field := range change.Kept {
			details = append(details, field+" (yours is kept)")
		}
		if change.Kind == importer.Removed && im.merge && !im.prune {
			details = append(details, "its Tool is kept, unless you add --prune")
		}
		line := fmt.Sprintf("%-7s %s", change.Kind, change.Tool)
		if len(details) > 0 {
			line += ": " + strings.Join(details, ", ")
		}
		fmt.Fprintln(w, printable(line))
	}
}

// printMerged lets a merge be piped to kubectl like any import. On a terminal it prints only what was saved to no file.
func printMerged(w io.Writer, files []*importer.File) error {
	terminal := isTerminal(w)
	for i, f := range files {
		if terminal && f.Path != manifest.Stdin {
			continue
		}
		if i > 0 {
			fmt.Fprint(w, "\n---\n")
		}
		if _, err := w.Write(f.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile changes a file whole or not at all, and keeps its mode and any link to it.
func replaceFile(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".toolcrib-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(info.Mode()), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
