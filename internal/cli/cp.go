package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

type cpCommand struct {
	agentPod
	runner string
}

func newCpCommand() *cobra.Command {
	var c cpCommand
	cmd := &cobra.Command{
		Use:   "cp SOURCE DESTINATION",
		Short: "Copy a file to or from a session's workspace",
		Long: `Copy one file to or from a workspace in the cluster. The path in the workspace
starts with a colon, and - is the standard input or output. A copy that is cut
off leaves the file that was there.

An agent pod's gateway makes the copy, in that pod's own session or the one that
--session names. Its policy must grant the Read built-in to download, and Write
to upload. You need the right to forward the pod's ports. To copy for a user,
set $TOOLCRIB_USER_TOKEN.`,
		Example: `  toolcrib cp data.csv :input/ --session chat-42
  toolcrib cp :dist/app.tar.gz . --pod my-agent`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || strings.HasPrefix(args[0], ":") == strings.HasPrefix(args[1], ":") {
				return fmt.Errorf("give two paths, and start the one in the workspace with a colon: %s :out/report.pdf report.pdf", cmd.CommandPath())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if remote, isDownload := strings.CutPrefix(args[0], ":"); isDownload {
				return c.download(cmd, remote, args[1])
			}
			return c.upload(cmd, args[0], args[1][1:])
		},
	}
	c.src.addClusterFlags(cmd)
	c.src.addPolicyFlags(cmd)
	c.addPodFlags(cmd)
	cmd.Flags().StringVar(&c.runner, "runner", "", "the ToolRunner that has the workspace, if there are several")
	return cmd
}

func (c *cpCommand) target(remote string) url.URL {
	target := url.URL{Path: gateway.FilesPath + remote}
	if c.runner != "" {
		target.RawQuery = url.Values{"runner": {c.runner}}.Encode()
	}
	return target
}

func (c *cpCommand) upload(cmd *cobra.Command, local, remote string) error {
	content := cmd.InOrStdin()
	if local != manifest.Stdin {
		if isFolder(local) {
			return fmt.Errorf("%s is a folder, and cp copies one file: pack it with tar first", local)
		}
		file, err := os.Open(local)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
		if remote == "" || remote == "." || strings.HasSuffix(remote, "/") {
			remote = path.Join(remote, filepath.Base(local))
		}
	}
	return c.send(cmd.Context(), cmd, http.MethodPut, c.target(remote), content, func(io.Reader) error { return nil })
}

func (c *cpCommand) download(cmd *cobra.Command, remote, local string) error {
	if local != manifest.Stdin && isFolder(local) {
		local = filepath.Join(local, path.Base(remote))
	}
	// An interrupt must leave time to remove a partial file.
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	return c.send(ctx, cmd, http.MethodGet, c.target(remote), nil, func(content io.Reader) (err error) {
		if local == manifest.Stdin {
			_, err = io.Copy(cmd.OutOrStdout(), content)
		} else {
			err = saveWhole(local, content)
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("the download of %s was cut off", remote)
		}
		return err
	})
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// saveWhole replaces a file only once all of content has come. A device or a pipe is written to directly.
func saveWhole(name string, content io.Reader) error {
	old, err := os.Stat(name)
	exists := err == nil
	if exists && !old.Mode().IsRegular() {
		return writeStream(name, 0, 0, content)
	}
	mode := os.FileMode(0o666)
	if exists {
		mode = old.Mode().Perm()
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}
	partial := filepath.Join(filepath.Dir(name), ".toolcrib-download-"+rand.Text())
	defer os.Remove(partial)
	if err := writeStream(partial, os.O_CREATE|os.O_EXCL, mode, content); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return os.Rename(partial, name)
}

func writeStream(name string, flags int, mode os.FileMode, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|flags, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
