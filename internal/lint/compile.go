package lint

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// compilation is the check of one namespace's resources together.
type compilation struct {
	*manifest.Resources
	report   *Report
	compiler *compile.Compiler
}

func (r *Report) compile(resources *manifest.Resources, o Options) {
	c := compilation{Resources: resources, report: r, compiler: compile.New()}
	for i := range c.Policies {
		if policy := &c.Policies[i]; o.Policy == "" || o.Policy == policy.Name {
			c.checkPolicy(policy, o.Request)
		}
	}
	if len(c.Policies) == 0 && len(c.Tools) > 0 {
		c.checkPolicy(manifest.EveryTool(c.Namespace), o.Request)
	}
	c.checkTools()
	for i := range c.Runners {
		c.warnOfRunnerVariables(&c.Runners[i])
	}
}

// add reports a field below a resource's spec, or the whole resource if field is empty.
func (c *compilation) add(severity Severity, kind, name, field, message string) {
	if field != "" {
		field = "spec." + field
	}
	finding := Finding{Severity: severity, Resource: kind + "/" + name, Fault: manifest.Fault{Field: field, Message: message}}
	if origin := c.Origin(kind, name); origin != nil {
		finding.Position = origin.Position(field + detailedField(field, message))
	}
	c.report.Findings = append(c.report.Findings, finding)
}

// detailedField returns the path below field that a message starts with, so
// that the line is that of a schema's keyword or a command's element.
func detailedField(field, message string) string {
	head, _, found := strings.Cut(message, ": ")
	if pointer, inSchema := strings.CutPrefix(head, "at "); found && inSchema {
		return "." + strings.ReplaceAll(strings.Trim(pointer, `"`), "/", ".")
	}
	if found && field == "spec.run" {
		first, _, _ := strings.Cut(head, " ")
		return "." + first
	}
	return ""
}

func (c *compilation) addError(kind, name string, err error) {
	if fault, ok := errors.AsType[*catalog.FieldError](err); ok {
		c.add(Error, kind, name, fault.Field, fault.Err.Error())
	} else {
		c.add(Error, kind, name, "", err.Error())
	}
}

func (c *compilation) checkTools() {
	var selectors []func(*v1alpha1.Tool) bool
	for i := range c.Policies {
		if selects, err := compile.Selects(&c.Policies[i]); err == nil {
			selectors = append(selectors, selects)
		}
	}
	withoutRunner := map[string][]string{}
	for i := range c.Tools {
		tool := &c.Tools[i]
		if len(selectors) > 0 && !slices.ContainsFunc(selectors, func(selects func(*v1alpha1.Tool) bool) bool { return selects(tool) }) {
			c.add(Warning, manifest.ToolKind, tool.Name, "", "no policy here grants it: give it the labels of a policy's selector")
		}
		member, err := c.compiler.Define(tool)
		if err != nil {
			c.addError(manifest.ToolKind, tool.Name, err)
			continue
		}
		c.warnOfLikelyMistakes(tool, member.Definition)
		c.warnOfToolVariables(tool)
		if run := member.Definition.Run; run != nil && !c.checkRun(tool.Name, run) {
			withoutRunner[run.Runner] = append(withoutRunner[run.Runner], tool.Name)
		}
	}
	for _, runner := range slices.Sorted(maps.Keys(withoutRunner)) {
		tools, others := withoutRunner[runner], ""
		if len(tools) > 1 {
			others = fmt.Sprintf(" (%d tools name it)", len(tools))
		}
		c.add(Warning, manifest.ToolKind, tools[0], compile.RunnerField, fmt.Sprintf("there is no valid ToolRunner %q here%s: add it, unless it is applied apart", runner, others))
	}
}

// warnOfLikelyMistakes reports what is valid in a tool, but is unlikely to be meant.
func (c *compilation) warnOfLikelyMistakes(tool *v1alpha1.Tool, d catalog.Definition) {
	warn := func(field, message string) { c.add(Warning, manifest.ToolKind, tool.Name, field, message) }
	for _, name := range d.StrayFixed() {
		warn("arguments.fixed."+name, "the tool has no such parameter: check the spelling, or declare it")
	}
	for _, name := range d.UnsentParameters() {
		warn("run.http", fmt.Sprintf("the parameter %.80q is never sent: write $(args.%.80s) in the path, query, headers or body", name, name))
	}
	if d.Run == nil || d.Run.MCPTool == "" { // An MCP tool's schema is its server's to fix.
		field := "inputSchema"
		if tool.Spec.InputSchemaJSON != "" {
			field += "JSON"
		}
		if root, err := schema.Parse(d.InputSchema); err == nil {
			for _, warning := range schemaWarnings(root, "", false) {
				warn(field, warning)
			}
		}
	}
	if d.Run != nil && len(d.Run.Command) > 0 && wordsInProgram.MatchString(d.Run.Command[0]) {
		warn("run.command", "no shell splits the first element, which is the program's name: give each word its own element, or use script")
	}
}

// wordsInProgram matches "ls -l", but not a path with a space in it.
var wordsInProgram = regexp.MustCompile(`^[^/]*\s|\s-`)

// checkRun checks a tool against its runner, and reports whether there is one.
func (c *compilation) checkRun(tool string, run *catalog.Run) bool {
	i := slices.IndexFunc(c.Runners, func(r v1alpha1.ToolRunner) bool { return r.Name == run.Runner })
	if i < 0 {
		return false
	}
	if mismatch := compile.Mismatch(run, &c.Runners[i].Spec); mismatch != "" {
		c.add(Error, manifest.ToolKind, tool, compile.RunnerField, mismatch+": name another runner")
		return true
	}
	for _, excess := range compile.Exceeds(run, &c.Runners[i].Spec) {
		limit, _, _ := strings.Cut(excess, " ")
		c.add(Warning, manifest.ToolKind, tool, "run."+limit, excess)
	}
	return true
}

func (c *compilation) checkPolicy(policy *v1alpha1.ToolTierPolicy, extra compile.ViewRequest) {
	revision, problems, err := c.compiler.Revise(policy, c.Tools, nil)
	if err != nil {
		c.addError(manifest.PolicyKind, policy.Name, err)
		return
	}
	for _, problem := range problems {
		if problem.Reason == compile.ReasonNameConflict {
			c.add(Error, manifest.ToolKind, problem.Resource, problem.Field, problem.Message)
		}
	}
	if len(revision.Tools) == 0 && len(problems) == 0 && len(c.Tools) > 0 {
		c.add(Warning, manifest.PolicyKind, policy.Name, "selector", "the policy grants none of the Tools here: check their labels")
	}
	revision, requests := revision.WithInstructions(c.Runners), append(compile.PolicyRequests(policy), extra)
	out, err := c.compiler.Publish(compile.Input{Policy: policy, Revision: revision, Requests: requests, Runners: c.Runners})
	if err != nil {
		c.addError(manifest.PolicyKind, policy.Name, err)
		return
	}
	for _, notice := range out.Notices {
		switch {
		case notice.Field == compile.RunnerField:
		case notice.Resource != "":
			c.add(Warning, manifest.ToolKind, notice.Resource, notice.Field, notice.Message)
		default:
			c.add(Warning, manifest.PolicyKind, policy.Name, notice.Field, notice.Message)
		}
	}
	for _, view := range out.Views {
		c.report.Budgets = append(c.report.Budgets, Budget{Policy: policy.Name, ViewStatus: view.Status})
	}
}
