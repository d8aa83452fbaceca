package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/gateway/local"
	"github.com/toolcrib/toolcrib/internal/runner/process"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// localGateway is a gateway and its runners in this process, serving files.
type localGateway struct {
	*gateway.Gateway
	runners *local.Runners
	// served is nil until the first load.
	served *compiled
}

func addWorkspaceFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "workspace", ".", "the folder in which tools from files work")
	_ = cmd.MarkFlagDirname("workspace")
}

func newLocalGateway(workspace string, options gateway.Options) (*localGateway, error) {
	if info, err := os.Stat(workspace); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("--workspace %s is not a folder", workspace)
	}
	runners, err := local.New(workspace, options.Logger)
	if err != nil {
		return nil, err
	}
	l := &localGateway{runners: runners}
	options.Dial, options.Session = l.runners.Dial, "local"
	l.Gateway = gateway.New(options)
	return l, nil
}

func (l *localGateway) close() { l.runners.Close() }

// load serves c. Its revisions are numbered from 1, as this process sees them.
func (l *localGateway) load(cmd *cobra.Command, c *compiled) error {
	if l.served == nil && process.Landlock() == 0 && slices.ContainsFunc(c.Revision.Tools, isReadOnlyCommand) {
		warn(cmd.ErrOrStderr(), "this kernel has no Landlock, so nothing keeps a read-only tool's command from writing to the workspace")
	}
	manifest := &c.Snapshot.Manifest
	manifest.Revision = 1
	if l.served != nil {
		last := l.served.Snapshot.Manifest
		if manifest.Revision = last.Revision; manifest.Digest != last.Digest {
			manifest.Revision++
		}
	}
	for i := range c.Snapshot.Others {
		c.Snapshot.Others[i].Manifest.Revision = manifest.Revision
	}
	// A runner that the files leave to the cluster gets the defaults.
	specs, endpoints := map[string]local.Spec{}, map[string]snapshot.Endpoint{}
	for _, entry := range c.Snapshot.Catalogue.Tools {
		if _, known := specs[entry.Runner]; entry.Runner != "" && !known {
			specs[entry.Runner] = localSpec(cmd.ErrOrStderr(), c, entry.Runner)
			endpoints[entry.Runner] = snapshot.Endpoint{PerPod: c.Snapshot.Catalogue.Settings.Runners[entry.Runner].PerPod}
		}
	}
	c.Snapshot.Catalogue.Settings.Runners = endpoints
	// The runners come first, so that a tool can be called as soon as it is listed.
	l.runners.Update(c.Policy.Name, specs)
	if err := l.Load(c.Snapshot); err != nil {
		return err
	}
	l.served = c
	return nil
}

func isReadOnlyCommand(m *compile.Member) bool {
	run := m.Definition.Run
	return m.Definition.ReadOnly && run != nil && run.HTTP == nil && run.Backend() != catalog.FileBackend && run.Backend() != catalog.MCPBackend
}

// localSpec returns a runner with what a cluster would give it from Secrets taken from this process's environment.
func localSpec(warnings io.Writer, c *compiled, name string) local.Spec {
	var declared v1alpha1.ToolRunnerSpec
	if i := slices.IndexFunc(c.Runners, func(r v1alpha1.ToolRunner) bool { return r.Name == name }); i >= 0 {
		declared = c.Runners[i].Spec
	}
	spec := local.Spec{
		Config:      compile.RunnerConfig(&declared),
		Grants:      new(compile.Grants(name, []compile.Served{{Policy: c.Policy, Revision: c.Revision}})),
		MaxSessions: declared.MaxSessions(), IdleTimeout: declared.IdleTimeout(),
	}
	spec.Grants.Policies[c.Policy.Name] = localAccess(c.Policy)
	lookUp := func(variable string) (string, bool) {
		value, set := os.LookupEnv(variable)
		if !set {
			warn(warnings, fmt.Sprintf("runner %q needs a value that only a cluster has: set %s", name, variable))
		}
		return value, set
	}
	for _, variable := range declared.Env {
		value, set := variable.Value, true
		if variable.ValueFrom != nil {
			value, set = lookUp(variable.Name)
		}
		if set {
			spec.Env = append(spec.Env, variable.Name+"="+value)
		}
	}
	if len(declared.EnvFrom) > 0 {
		warn(warnings, fmt.Sprintf("runner %q: envFrom is ignored outside a cluster; list the variables under env", name))
	}
	secrets := map[string]string{}
	for _, file := range compile.SecretFiles(&declared) {
		secrets[file.Path], _ = lookUp(secretVariable(&file.SecretKey))
	}
	if server := spec.Config.MCPServer; server != nil {
		server.Auth.Secrets = secrets
	}
	if server := spec.Config.HTTP; server != nil {
		server.Auth.Secrets, server.Auth.CAFile = secrets, ""
		if file := server.Auth.TokenFile; file != "" {
			secrets[file], _ = lookUp("TOOLCRIB_SERVICE_ACCOUNT_TOKEN")
		}
	}
	return spec
}

// localAccess leaves out the service accounts, since a local caller has none to check.
func localAccess(policy *v1alpha1.ToolTierPolicy) snapshot.Access {
	access := compile.Access(&policy.Spec)
	access.ServiceAccountNames, access.Users = nil, nil
	return access
}

// secretVariable names the variable that stands in for a Secret's key outside a cluster.
func secretVariable(key *v1alpha1.SecretKey) string {
	return "TOOLCRIB_SECRET_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(key.Name+"_"+key.Key))
}

func newLogger(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level}))
}
