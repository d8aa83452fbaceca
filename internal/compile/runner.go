package compile

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// RunnerConfig returns what the runner's program needs of a ToolRunner. It
// leaves defaults to that program, so that changing one restarts no pod.
func RunnerConfig(spec *v1alpha1.ToolRunnerSpec) snapshot.RunnerConfig {
	limits, workspace := spec.Limits, spec.Workspace
	config := snapshot.RunnerConfig{
		Limits: snapshot.Limits{
			Timeout:         duration(limits.Timeout),
			KillAfterOutput: byteCount(limits.KillAfterOutput),
			KeepOutput:      byteCount(limits.KeepOutput),
			Concurrency:     int(limits.Concurrency),
			Memory:          byteCount(limits.Memory),
			Processes:       int(limits.Processes),
			Jobs:            int(limits.Jobs),
			JobTimeout:      duration(limits.JobTimeout),
		},
		Workspace: snapshot.Workspace{
			Shared:     spec.Scope() == v1alpha1.ScopeShared,
			Claimed:    workspace.ClaimName != "",
			Setup:      workspace.Setup,
			SetupAhead: workspace.SetupAhead,
		},
	}
	config.MCPServer, config.HTTP = new(secretFiles).servers(spec)
	config.Secrets = secretsOf(spec)
	return config
}

func secretsOf(spec *v1alpha1.ToolRunnerSpec) (secrets snapshot.Secrets) {
	for _, source := range spec.EnvFrom {
		if source.SecretRef != nil {
			secrets.Prefixes = append(secrets.Prefixes, source.Prefix)
		}
	}
	for _, variable := range spec.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			secrets.Variables = append(secrets.Variables, variable.Name)
		} else if len(secrets.Prefixes) > 0 {
			secrets.Plain = append(secrets.Plain, variable.Name)
		}
	}
	for _, mount := range spec.Mounts {
		if mount.SecretName != "" {
			secrets.Dirs = append(secrets.Dirs, mount.MountPath)
		}
	}
	return secrets
}

// Mismatch returns why a runner cannot run a tool at all, or "" if it can.
func Mismatch(run *catalog.Run, spec *v1alpha1.ToolRunnerSpec) string {
	switch {
	case run.MCPTool != "" && spec.MCPServer == nil:
		return fmt.Sprintf("runner %q has no mcpServer to pass the call to", run.Runner)
	case run.HTTP != nil && spec.HTTP == nil:
		return fmt.Sprintf("runner %q has no http.baseURL to send the request to", run.Runner)
	case run.MCPTool != "" || run.HTTP != nil || !spec.OnlyForwards():
	case spec.MCPServer != nil:
		return fmt.Sprintf("runner %q has an mcpServer.url, and serves only mcp and http tools", run.Runner)
	default:
		return fmt.Sprintf("runner %q has no image, and serves only http tools", run.Runner)
	}
	return ""
}

// Exceeds lists what a tool asks of its runner that the runner does not allow.
func Exceeds(run *catalog.Run, spec *v1alpha1.ToolRunnerSpec) []string {
	var excesses []string
	if mismatch := Mismatch(run, spec); mismatch != "" {
		excesses = append(excesses, mismatch)
	}
	note := func(field, limit string, asked, allowed fmt.Stringer) {
		excesses = append(excesses, fmt.Sprintf("%s is %s, but runner %q allows only %s: raise its limits.%s", field, asked, run.Runner, allowed, limit))
	}
	size := func(bytes int64) fmt.Stringer { return resource.NewQuantity(bytes, resource.BinarySI) }
	limits := RunnerConfig(spec).Limits.WithDefaults()
	if timeout, limit := limits.TimeoutFor(run); run.Timeout > timeout {
		note("timeout", limit, run.Timeout, timeout)
	}
	if run.KillAfterOutput > limits.KillAfterOutput {
		note("killAfterOutput", "killAfterOutput", size(run.KillAfterOutput), size(limits.KillAfterOutput))
	}
	if run.KeepOutput > limits.KeepOutput {
		note("keepOutput", "keepOutput", size(run.KeepOutput), size(limits.KeepOutput))
	}
	return excesses
}
