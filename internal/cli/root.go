// Package cli is the toolcrib command line, with one file for each command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/version"
)

// errReported ends a command with exit code 1 after it has printed its own findings.
var errReported = errors.New("already reported")

// Main runs the command line and returns its exit code.
func Main() int {
	err := NewRootCommand().Execute()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "error:", printableLines(err.Error()))
	}
	return 1
}

// interruptible makes an interrupt end ctx instead of the process, until stop is called. It is for work
// that has something to finish. Elsewhere, as in a read of the standard input, nothing would watch ctx.
func interruptible(ctx context.Context) (_ context.Context, stop context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// NewRootCommand returns toolcrib with all its commands.
func NewRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "toolcrib",
		Short:         "Import, check, inspect and try the tools of LLM agents",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl toolcrib"}
	}
	root.SetFlagErrorFunc(suggestOutFlag)
	addGroup(root, "Write and check tools:", newImportCommand(), newLintCommand(), newDiffCommand(), newBuildCommand())
	addGroup(root, "Try them:", newCallCommand(), newCpCommand(), newSearchCommand(), newServeCommand())
	addGroup(root, "Fit them to models:", newExplainCommand(), newModelsCommand(), newSuggestCommand(), newEvalCommand(), newReportCommand())
	addGroup(root, "Watch agents:", newUICommand(), newSessionsCommand(), newCallsCommand(), newCancelCommand())
	addGroup(root, "Approve calls and changes:", newApprovalsCommand(), newApproveCommand(), newDenyCommand(),
		newReviewCommand(), newHistoryCommand(), newRollbackCommand())
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}

// takes is like cobra.RangeArgs, but its refusal shows how the command is written.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: write %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: write %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
