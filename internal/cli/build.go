package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func newBuildCommand() *cobra.Command {
	var (
		src source
		out output
		dir string
	)
	cmd := &cobra.Command{
		Use:   "build --out DIR",
		Short: "Write the files that a pod would get",
		Long: `Write the files that a pod would find in /var/run/toolcrib: tools.json,
manifest.json, and the plan and catalogue that a gateway reads. Parts that an
earlier build left in DIR are removed, and other files are not touched.`,
		Example: `  toolcrib build -f examples/coding --model claude-haiku-4-5 --out snapshot
  toolcrib build --policy coding --context-window 8192 --format ollama --out snapshot`,
		Args: filesNeedTheirFlag,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := src.compile(cmd)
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
	return nil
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
