package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"maps"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/identity/identitytest"
	"github.com/toolcrib/toolcrib/internal/importer"
	"github.com/toolcrib/toolcrib/internal/manifest"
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

// mounts is what the operator and the kubelet would give the pods.
type mounts struct {
	// snapshots are revisions 1 and 2, which differ in one description.
	snapshots [2]snapshot.Files
	// advertised counts the tools in their view.
	advertised int
}

// writeFiles writes what the programs read, and returns the ToolRunners.
func (d *deployment) writeFiles(tools []definition, mockURL string) ([]v1alpha1.ToolRunner, error) {
	text, err := asResources(tools)
	if err != nil {
		return nil, err
	}
	text = append(text, strings.ReplaceAll(strings.Join(d.setup.resources, ""), mockPlaceholder, mockURL)...)
	r, err := parseResources(text, identitytest.Namespace)
	if err != nil {
		return nil, err
	}
	granted, err := d.compile(r)
	if err != nil {
		return nil, err
	}
	issuer := identitytest.NewRSA(log.Default())
	token := issuer.Sign(identitytest.ClaimsFor(policyName, "agent"))
	known := issuer.Callers()
	known.OperatorKey = d.operator.Endpoint().Key
	callers, err := snapshot.EncodeCallers(known)
	if err != nil {
		return nil, err
	}
	for runner, grants := range granted {
		files, err := snapshot.EncodeGrants(grants, new(snapshot.Packer))
		if err := errors.Join(err, files.Write(d.path(runner, grantsDir)), callers.Write(d.path(runner, grantsDir))); err != nil {
			return nil, err
		}
	}
	return r.Runners, errors.Join(writeCallLog(d.path(callLogFile), tools), d.snapshots[0].Write(d.path(snapshotDir)), snapshot.Files{
		definitionsFile: encode(tools), resourcesFile: text, queriesFile: labelledQueries(tools), tokenFile: []byte(token),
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
	return importer.Encode(imported.Tools)
}

func parseResources(text []byte, namespace string) (*manifest.Resources, error) {
	documents, faults := manifest.Parse(resourcesFile, text)
	if len(faults) > 0 {
		return nil, faults[0]
	}
	return manifest.Load(documents, namespace)
}

// compile makes the snapshots, and returns each runner's grants.
func (d *deployment) compile(r *manifest.Resources) (_ map[string]snapshot.Grants, err error) {
	compiler, served := compile.New(), compile.Served{Policy: &r.Policies[0]}
	for i := range d.snapshots {
		var problems []compile.Problem
		if served.Revision, problems, err = compiler.Revise(served.Policy, r.Tools, nil); err != nil || len(problems) > 0 {
			return nil, errors.Join(err, fmt.Errorf("cannot compile the tools: %v", problems))
		}
		out, err := compiler.Publish(compile.Input{
			Policy: served.Policy, Revision: served.Revision, Number: int64(i + 1), Requests: d.setup.views, Runners: r.Runners, Operator: d.operator.Endpoint(),
		})
		if err != nil {
			return nil, err
		}
		d.snapshots[i], d.advertised = maps.Clone(out.Parts), len(out.Views[0].Manifest.Tools)
		maps.Copy(d.snapshots[i], out.Views[0].Files)
		for _, other := range out.Views[1:] {
			for name, data := range other.Files {
				d.snapshots[i][snapshot.ModelFile(other.Request.Model, name)] = data
			}
		}
		r.Tools[0].Spec.Description += " Edited."
	}
	granted := map[string]snapshot.Grants{}
	for _, runner := range r.Runners {
		granted[runner.Name] = compile.Grants(runner.Name, []compile.Served{served})
	}
	// The command runner gets the whole catalogue too, so that its memory is measured with it.
	commands := granted[commandRunnerName]
	for _, grant := range granted[mcpRunnerName].Tools {
		definition, decodeErr := grant.Decode()
		definition.Run = &catalog.Run{Runner: commandRunnerName, Command: trueCommand}
		if grant, err = snapshot.NewGrant(definition, grant.Policies...); err != nil || decodeErr != nil {
			return nil, errors.Join(decodeErr, err)
		}
		commands.Tools = append(commands.Tools, grant)
	}
	granted[commandRunnerName] = commands
	return granted, nil
}

// labelledQueries are ten for toolcrib eval, each a tool's own name.
func labelledQueries(tools []definition) []byte {
	var lines [][]byte
	for _, tool := range tools[:min(len(tools), 10)] {
		lines = append(lines, fmt.Appendf(nil, `{"query":%q,"relevant":[%[1]q]}`, tool.Name))
	}
	return bytes.Join(lines, []byte("\n"))
}
