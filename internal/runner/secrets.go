package runner

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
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
			fromSecret := slices.Contains(declared.Variables, name) || hasAnyPrefix(name, declared.Prefixes...) && !slices.Contains(declared.Plain, name)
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

// refuseRedacted keeps a model that saves what it has read from overwriting a credential. It covers every back
// end, since the text may come from another tool. Putting the credential back would let the model send it anywhere.
func refuseRedacted(ctx context.Context, c *call.Invocation, events call.Events, next call.Handler) (call.Result, error) {
	if !c.Granted.ReadOnly && bytes.Contains(c.Arguments, []byte(redact.Marker)) {
		return call.Notef(call.InvalidArguments,
			"%s stands for a credential that you may not see, and writing it would lose that. Change only the parts around it, or leave it out.", redact.Marker), nil
	}
	return next.Call(ctx, c, events)
}
