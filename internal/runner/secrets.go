package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/runner/redact"
)

// secrets returns the variables, except the usual ones, and the present content of the mounted Secrets.
func (r *Runner) secrets() (all redact.Environment) {
	declared := r.config.Secrets
	for _, variable := range r.env {
		name, value, _ := strings.Cut(variable, "=")
		// A proxy's address can hold a password.
		if usual := passesLocally(name) && !strings.Contains(value, "@"); !usual && !slices.Contains(process.Unattended, variable) {
			fromSecret := slices.Contains(declared.Variables, name) || hasAnyPrefix(name, declared.Prefixes...)
			all = append(all, redact.Setting{Name: "$" + name, Value: value, FromSecret: fromSecret})
		}
	}
	files := []string{podspec.ServiceAccountToken}
	for _, dir := range declared.Dirs {
		entries, _ := os.ReadDir(dir) // What the runner cannot read, its server cannot quote.
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	for _, file := range files {
		if content, err := os.ReadFile(file); err == nil {
			all = append(all, redact.Setting{Name: file, Value: string(content), FromSecret: true})
		}
	}
	return all
}
