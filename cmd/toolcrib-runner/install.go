package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/process/supervisor"
	"github.com/toolcrib/toolcrib/internal/session"
)

// install lets a runner use any image, since this program needs nothing from one.
func install(dir string, args []string) error {
	flags := flag.NewFlagSet("install", flag.ContinueOnError)
	report := flags.String("report", "", "write the pod's public key and what the kernel offers to this `file`, for the operator")
	state := flags.String("state", podspec.StateDir, "the `directory` in which to make the pod's key")
	if err := cmdline.Parse(flags, args); err != nil {
		return err
	}
	if err := copyPrograms(dir); err != nil {
		return fmt.Errorf("install the runner: %w", err)
	}
	key, err := prepareState(*state)
	if err != nil || *report == "" {
		return err
	}
	data, _ := json.Marshal(session.Report{LandlockABI: process.Landlock(), Key: session.PublicKeyOf(key), Port: podspec.RunnerPort})
	return os.WriteFile(*report, data, 0o644)
}

func copyPrograms(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := copyProgram(self, filepath.Join(dir, "toolcrib-runner")); err != nil {
		return err
	}
	err = copyProgram(filepath.Join(filepath.Dir(self), supervisor.Program), filepath.Join(dir, supervisor.Program))
	if errors.Is(err, os.ErrNotExist) {
		return nil // A runner that was built alone supervises with copies of itself.
	}
	return err
}

// copyProgram renames into place, because an init container can run again beside a copy that is in use.
func copyProgram(from, path string) error {
	source, err := os.Open(from)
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
