package workspace

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/runner/files"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// PodOptions say where a runner's pod keeps its callers' directories.
type PodOptions struct {
	snapshot.Workspace
	// Root is the directory under which callers get theirs. Homes takes its
	// place when Root, a claim, is itself the workspace.
	Root, Homes string
	// Hidden are directories that no command may read, where Landlock is in force.
	Hidden   []string
	RunSetup SetupFunc
	Logger   *slog.Logger
}

// Pod is the Provider of a runner's pod.
type Pod struct {
	*Manager
	open opened
}

// NewPod returns a Provider that makes nothing until it is asked.
func NewPod(o PodOptions) (p *Pod, err error) {
	p = &Pod{}
	options := Options{Shared: o.Shared, Forget: p.open.forget, Logger: o.Logger}
	if options.Root, err = existingDir(o.Root); err != nil {
		return nil, err
	}
	if len(o.Setup) > 0 {
		options.Setup = func(ctx context.Context, dirs Dirs) error {
			w := &Workspace{Dirs: dirs}
			if err := w.confine(p.open.access(dirs)); err != nil {
				return err
			}
			return o.RunSetup(ctx, w)
		}
	}
	if o.Claimed {
		if options, err = options.OnClaim(o.Homes); err != nil {
			return nil, fmt.Errorf("workspace: %w", err)
		}
	}
	if options.Root, err = existingDir(options.Root); err != nil {
		return nil, err
	}
	p.open.byCaller = map[string]*Workspace{}
	p.open.access = func(d Dirs) process.Access {
		return process.Access{Hidden: append([]string{options.Root}, o.Hidden...), Writable: []string{d.Temp, d.Home}}
	}
	// Other replicas write to a claim unseen.
	p.open.version = func(*files.Workspace) (string, bool) { return "", !o.Claimed }
	p.Manager = New(options)
	return p, nil
}

// Open returns the calling pod's workspace.
func (p *Pod) Open(ctx context.Context, caller call.Caller) (*Workspace, func(), error) {
	own := p.podDir(caller.Pod)
	unlock(p.options.Root, filepath.Dir(own), own, filepath.Join(own, "home"), filepath.Join(own, "tmp"), filepath.Join(own, "work"))
	unlock(p.shared.Work)
	lease, err := p.Lease(ctx, caller.Pod, caller.Issued)
	if err != nil {
		return nil, nil, err
	}
	w, err := p.open.get(caller.Pod, lease)
	if err != nil {
		lease.Release()
	}
	return w, lease.Release, err
}

// OpenForServer leaves a server where its image expects to be, unless a setup has prepared a workspace for it.
func (p *Pod) OpenForServer(ctx context.Context) (*Workspace, error) {
	dirs, err := p.Shared(ctx)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Dirs: dirs}
	err = w.confine(p.open.access(dirs))
	if p.options.Setup == nil {
		w.Work = ""
	}
	return w, err
}
