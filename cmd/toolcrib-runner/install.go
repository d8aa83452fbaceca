package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/runner/process"
)

// install lets a runner use any image, since this program needs nothing from one.
func install(dir string, args []string) error {
	flags := flag.NewFlagSet("install", flag.ContinueOnError)
	report := flags.String("report", "", "write what the kernel offers to this `file`, for the operator")
	if err := cmdline.Parse(flags, args); err != nil {
		return err
	}
	if err := copySelf(filepath.Join(dir, "toolcrib-runner")); err != nil {
		return fmt.Errorf("install the runner: %w", err)
	}
	if *report == "" {
		return nil
	}
	return os.WriteFile(*report, fmt.Appendf(nil, `{"landlockABI":%d}`, process.Landlock()), 0o644)
}

// copySelf renames into place, because an init container can run again beside a copy that is in use.
func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err := errors.Join(err, copied.Chmod(0o755), copied.Close()); err != nil {
		return err
	}
	return os.Rename(copied.Name(), path)
}
