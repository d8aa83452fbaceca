package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/importer/servers"
)

// serverFile stands in for the definitions of a file that names MCP servers, and so lists no tools.
type serverFile []servers.Server

func (serverFile) Error() string {
	return "the file names MCP servers and lists no tools: import it without -f, for ToolRunners that follow their servers"
}

// printRunners prints a ToolRunner for each server.
func (im *importing) printRunners(cmd *cobra.Command, found serverFile) error {
	result, err := servers.Convert(found, servers.Options{Options: im.Options, Entrypoint: func(image string) ([]string, []string, error) {
		ctx, cancel := context.WithTimeout(cmd.Context(), im.timeout)
		defer cancel()
		return readEntrypoint(ctx, image)
	}})
	if err != nil {
		return err
	}
	if err := im.report(cmd.ErrOrStderr(), result.Fixed, result.Skipped); err != nil {
		return err
	} else if result.Runners == 0 {
		return errors.New("no server in the file can be made a ToolRunner")
	}
	if _, err := cmd.OutOrStdout().Write(result.YAML); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Imported %s, and skipped %s.\n", counted(result.Runners, "server"), thousands(len(result.Skipped)))
	return nil
}

// readEntrypoint asks the image's registry, with the user's Docker credentials.
func readEntrypoint(ctx context.Context, image string) (entrypoint, arguments []string, err error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return nil, nil, err
	}
	found, err := remote.Image(reference, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, nil, err
	}
	file, err := found.ConfigFile()
	if err != nil {
		return nil, nil, err
	}
	return file.Config.Entrypoint, file.Config.Cmd, nil
}
