package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"maps"

	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/provider"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// The files of a deployment.
const (
	definitionsFile = "definitions.json"
	resourcesFile   = "resources.yaml"
	queriesFile     = "queries.jsonl"
	callLogFile     = "calls.log"
	tokenFile       = "token"
	snapshotDir     = "snapshot"
	grantsDir       = "grants"
)

const (
	policyName        = "bench"
	commandRunnerName = "commands"
	mcpRunnerName     = "mcp"
	trueResource      = "run-true"
)

// viewRequest has room for as many whole tools as a view can hold, and an eighth of it for the large result.
var viewRequest = compile.ViewRequest{ContextWindow: 4_000_000, Format: provider.MCP}

// ownResources go with the imported Tools.
var ownResources = fmt.Sprintf(`
---
{apiVersion: toolcrib.dev/v1alpha1, kind: ToolTierPolicy, metadata: {name: %[1]s},
 spec: {selector: {}, tiers: [{name: all, minContextWindow: 0, others: Full}]}}
---
{apiVersion: toolcrib.dev/v1alpha1, kind: ToolRunner, metadata: {name: %[2]s}, spec: {image: busybox}}
---
{apiVersion: toolcrib.dev/v1alpha1, kind: ToolRunner, metadata: {name: %[3]s}, spec: {mcpServer: {url: "http://127.0.0.1:1/mcp"}}}
---
{apiVersion: toolcrib.dev/v1alpha1, kind: Tool, metadata: {name: %[8]s},
 spec: {name: %[4]s, description: Do nothing., priority: Critical, run: {runner: %[2]s, command: %[5]s}}}
---
{apiVersion: toolcrib.dev/v1alpha1, kind: Tool, metadata: {name: run-flood},
 spec: {name: %[6]s, description: Print zeros., run: {runner: %[2]s, command: %[7]s},
  inputSchema: {type: object, properties: {bytes: {type: integer}}, required: [bytes]}}}
`, policyName, commandRunnerName, mcpRunnerName, trueTool, encode(trueCommand), floodTool, encode(floodCommand("$(args.bytes)")), trueResource)

// mounts is what the operator and the kubelet would give the pods.
type mounts struct {
	// snapshots are revisions 1 and 2, which differ in one description.
	snapshots [2]snapshot.Files
	// advertised counts the tools in their view.
	advertised int
}

func (d *deployment) writeFiles(data string, size int) error {
	tools, err := loadTools(data, size)
	if err != nil {
		return err
	}
	resources, err := asResources(tools)
	if err != nil {
		return err
	}
	granted, err := d.compile(resources, d.operator.Endpoint())
	if err != nil {
		return err
	}
	issuer := identitytest.NewRSA(log.Default())
	token := issuer.Sign(identitytest.ClaimsFor(policyName, "agent"))
	known := issuer.Callers()
	known.OperatorKey = d.operator.Endpoint().Key
	callers, err := snapshot.EncodeCallers(known)
	if err != nil {
		return err
	}
	for runner, grants := range granted {
		files, err := snapshot.EncodeGrants(grants, new(snapshot.Packer))
		if err := errors.Join(err, files.Write(d.path(runner, grantsDir)), callers.Write(d.path(runner, grantsDir))); err != nil {
			return err
		}
	}
	return errors.Join(writeCallLog(d.path(callLogFile), tools), d.snapshots[0].Write(d.path(snapshotDir)), snapshot.Files{
		definitionsFile: encode(tools), resourcesFile: resources, queriesFile: labelledQueries(tools), tokenFile: []byte(token),
	}.Write(d.dir))
}

func asResources(tools []definition) ([]byte, error) {
	definitions, err := importer.Read(encode(tools))
	if err != nil {
		return nil, err
	}
	imported := importer.Convert(definitions, importer.Options{Runner: mcpRunnerName})
	if len(imported.Tools) != len(tools) {
		return nil, fmt.Errorf("imported %d tools of %d: %v", len(imported.Tools), len(tools), imported.Skipped)
	}
	resources, err := importer.Encode(imported.Tools)
	return append(resources, ownResources...), err
}

func parseResources(text []byte, namespace string) (*manifest.Resources, error) {
	documents, faults := manifest.Parse(resourcesFile, text)
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return manifest.Load(documents, namespace)
}

// compile makes the snapshots, and returns each runner's grants.
func (m *mounts) compile(resources []byte, operator snapshot.Operator) (map[string]snapshot.Grants, error) {
	r, err := parseResources(resources, identitytest.Namespace)
	if err != nil {
		return nil, err
	}
	compiler, served := compile.New(), compile.Served{Policy: &r.Policies[0]}
	for i := range m.snapshots {
		var problems []compile.Problem
		if served.Revision, problems, err = compiler.Revise(served.Policy, r.Tools, nil); err != nil || len(problems) > 0 {
			return nil, errors.Join(err, fmt.Errorf("cannot compile the tools: %v", problems))
		}
		out, err := compiler.Publish(compile.Input{
			Policy: served.Policy, Revision: served.Revision, Number: int64(i + 1), Requests: []compile.ViewRequest{viewRequest}, Runners: r.Runners, Operator: operator,
		})
		if err != nil {
			return nil, err
		}
		m.snapshots[i], m.advertised = maps.Clone(out.Parts), len(out.Views[0].Manifest.Tools)
		maps.Copy(m.snapshots[i], out.Views[0].Files)
		r.Tools[0].Spec.Description += " Edited."
	}
	commands, passed := compile.Grants(commandRunnerName, []compile.Served{served}), compile.Grants(mcpRunnerName, []compile.Served{served})
	// The command runner gets the whole catalogue too, so that its memory is measured with it.
	for _, grant := range passed.Tools {
		definition, decodeErr := grant.Decode()
		definition.Run = &catalog.Run{Runner: commandRunnerName, Command: trueCommand}
		if grant, err = snapshot.NewGrant(definition, grant.Policies...); err != nil || decodeErr != nil {
			return nil, errors.Join(decodeErr, err)
		}
		commands.Tools = append(commands.Tools, grant)
	}
	return map[string]snapshot.Grants{commandRunnerName: commands, mcpRunnerName: passed}, nil
}

// labelledQueries are ten for toolcrib eval, each a tool's own name.
func labelledQueries(tools []definition) []byte {
	var lines [][]byte
	for _, tool := range tools[:min(len(tools), 10)] {
		lines = append(lines, fmt.Appendf(nil, `{"query":%q,"relevant":[%[1]q]}`, tool.Name))
	}
	return bytes.Join(lines, []byte("\n"))
}
