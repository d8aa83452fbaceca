package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func newBuildCommand() *cobra.Command {
	var (
		src              source
		out              output
		dir, otherModels string
	)
	cmd := &cobra.Command{
		Use:   "build --out DIR",
		Short: "Write the files that a pod would get",
		Long: `Write the files that a pod would find in /var/run/toolcrib: tools.json,
manifest.json, and the plan and catalogue that a gateway reads. Parts and views
that an earlier build left in DIR are removed, and other files are not touched.`,
		Example: `  toolcrib build -f examples/coding --model claude-haiku-4-5 --out snapshot
  toolcrib build --policy coding --context-window 8192 --format ollama --out snapshot`,
		Args: filesNeedTheirFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			others, err := compile.OtherRequests("--other-models", otherModels)
			if err != nil {
				return err
			}
			c, err := src.compileWith(cmd, func(*v1alpha1.ToolTierPolicy) []compile.ViewRequest { return others })
			if err != nil {
				return err
			}
			if err := writeSnapshot(c.Files, dir); err != nil {
				return err
			}
			if out.json {
				_, err := cmd.OutOrStdout().Write(c.Files[snapshot.ManifestFile])
				return err
			}
			m := c.View.Manifest
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %s advertised and %s hidden, %s of %s tokens (tier %s, format %s)\n%s\n",
				dir, counted(len(m.Tools), "tool"), thousands(m.Hidden), thousands(m.Tokens), thousands(m.Budget), printable(m.Tier), m.Format, m.Digest)
			return nil
		},
	}
	src.addFlags(cmd)
	out.addFlag(cmd)
	cmd.Flags().StringVar(&dir, "out", "", "the folder to write, which is made if need be")
	cmd.Flags().StringVar(&otherModels, "other-models", "", "further models, as in a pod's "+v1alpha1.OtherModelsAnnotation+" annotation")
	_ = cmd.MarkFlagRequired("out")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

// writeSnapshot removes stale parts last, so that a reader never finds the folder incomplete.
func writeSnapshot(files snapshot.Files, dir string) error {
	if err := files.Write(dir); err != nil {
		return err
	}
	present, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range present {
		if files[entry.Name()] == nil && isPolicyPart(entry.Name()) {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return removeStaleViews(files, dir)
}

// removeStaleViews knows a view by its plan, since other programs also keep a manifest.json under models.
func removeStaleViews(files snapshot.Files, dir string) error {
	var failures []error
	// A folder that is missing or cannot be read holds no view of ours.
	_ = fs.WalkDir(os.DirFS(dir), snapshot.ModelsDir, func(name string, _ fs.DirEntry, _ error) error {
		if folder, file := path.Split(name); file == snapshot.PlanFile && files[name] == nil {
			for _, stale := range snapshot.ViewFiles() {
				failures = append(failures, os.RemoveAll(filepath.Join(dir, folder, stale)))
			}
		}
		return nil
	})
	return errors.Join(failures...)
}

func isPolicyPart(file string) bool {
	slot, isPart := snapshot.SlotOf(file)
	for _, series := range []snapshot.Series{snapshot.CatalogueSeries, snapshot.VectorSeries} {
		for i := range series.Slots {
			if isPart && slot == series.Slot(i) {
				return true
			}
		}
	}
	return false
}
