package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/snapshot"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// timeCommands times each command that needs no cluster, from its start to its exit.
func (s *suite) timeCommands(ctx context.Context) {
	// Every deployment has the same input files.
	files := s.deployments[0]
	resources, log := files.path(resourcesFile), files.path(callLogFile)
	view := []string{"-f", resources, "--context-window", strconv.Itoa(roomy.views[0].ContextWindow), "--format", string(roomy.views[0].Format)}
	for _, args := range [][]string{
		{"version"},
		{"models"},
		{"import", "--runner", mcpRunnerName, files.path(definitionsFile)},
		slices.Concat([]string{"lint"}, view),
		slices.Concat([]string{"build", "--out", files.path("built")}, view),
		slices.Concat([]string{"explain"}, view),
		slices.Concat([]string{"search", echo.Description}, view),
		slices.Concat([]string{"call", trueTool, "--workspace", files.dir}, view),
		slices.Concat([]string{"eval", "--queries", files.path(queriesFile)}, view),
		{"suggest", log, "-f", resources},
		slices.Concat([]string{"report", log, "--out", files.path("report.html")}, view),
	} {
		if readsTools := len(args) > 1; readsTools || s.size == s.sizes[0] {
			s.compare(ctx, "cli/"+args[0], 1, s.eachBuild(func(d *deployment) contender { return s.command(d, args...) }))
		}
	}
	s.timeOpenAPI(ctx)
	s.compare(ctx, "cli/serve", 1, s.eachBuild(func(d *deployment) contender {
		return startup(d.name, func(ctx context.Context) (*program, error) {
			args := slices.Concat([]string{"serve"}, view, []string{"--workspace", d.dir, "--listen"})
			return startServer(ctx, d.dir, readyPath, nil, filepath.Join(d.bin, "toolcrib"), args...)
		})
	}))
}

// timeOpenAPI times importing a document with an operation for each tool, once it is known that none is skipped.
func (s *suite) timeOpenAPI(ctx context.Context) {
	document := filepath.Join(s.dir, "openapi.json")
	args := []string{"import", "--runner", restRunnerName, document}
	s.compare(ctx, "cli/import-openapi", 1, s.eachBuild(func(d *deployment) contender {
		check := sync.OnceValue(func() error {
			if err := os.WriteFile(document, openAPIDocument(s.size), 0o644); err != nil {
				return err
			}
			output, err := exec.CommandContext(ctx, filepath.Join(d.bin, "toolcrib"), args...).Output()
			if tools := bytes.Count(output, []byte("\nkind: Tool\n")); err == nil && tools != s.size {
				return fmt.Errorf("imported %d operations of %d", tools, s.size)
			}
			return err
		})
		return s.command(d, args...).withSetup(func(context.Context) error { return check() })
	}))
}

func (s *suite) command(d *deployment, args ...string) contender {
	return s.directly(d.name, append([]string{filepath.Join(d.bin, "toolcrib")}, args...)...)
}

// startup times a server from its exec until it is ready.
func startup(name string, start func(context.Context) (*program, error)) contender {
	return sequential(name, 0, func(ctx context.Context) (sample, error) {
		started := time.Now()
		p, err := start(ctx)
		if err != nil {
			return sample{}, err
		}
		s := sample{took: time.Since(started), peakMemory: peakMemoryOf(p.Pid)}
		return s, p.Stop()
	})
}

// timeLoading times how soon a gateway serves a snapshot: its first, and one that replaces another.
func (s *suite) timeLoading(ctx context.Context) {
	s.compare(ctx, "gateway/start", 1, s.eachBuild(func(d *deployment) contender { return startup(d.name, d.startGateway) }))
	s.compare(ctx, "gateway/reload", 1, s.eachBuild(func(d *deployment) contender { return d.reload(newClient(ctx, nil)) }))
}

// reload switches between the two snapshots, and times each until the gateway serves it.
func (d *deployment) reload(c *client) contender {
	served := 0
	return sequential(d.name, d.gateway.Pid, func(ctx context.Context) (sample, error) {
		served = 1 - served
		written, err := replaceSnapshot(d.path(snapshotDir), d.snapshots[served])
		if err != nil {
			return sample{}, err
		}
		want := strconv.Itoa(served + 1)
		err = testkit.Await(ctx, time.Millisecond, func() error {
			_, err := c.do(ctx, http.MethodHead, d.gateway.url+"/v1/tools", nil)
			if got := c.replyHeader.Get("Toolcrib-Revision"); err == nil && got != want {
				return fmt.Errorf("the gateway serves revision %q, not %s", got, want)
			}
			return err
		})
		took := time.Since(written)
		// The gateway collects garbage after a load, which must not be counted in the next.
		time.Sleep(took)
		return sample{took: took}, err
	})
}

// replaceSnapshot returns the time just before it writes the manifest, which completes
// the files. Any later, and a quick gateway could be done before the clock was read.
func replaceSnapshot(dir string, files snapshot.Files) (time.Time, error) {
	parts := maps.Clone(files)
	delete(parts, snapshot.ManifestFile)
	if err := parts.Write(dir); err != nil {
		return time.Time{}, err
	}
	started := time.Now()
	return started, snapshot.Files{snapshot.ManifestFile: files[snapshot.ManifestFile]}.Write(dir)
}
