package main

import (
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/provider"
)

const (
	policyName        = "bench"
	commandRunnerName = "commands"
	mcpRunnerName     = "mcp"
	restRunnerName    = "rest"
	// mockPlaceholder stands in a setup for the root URL of the mock server.
	mockPlaceholder = "$MOCK"
)

// setup is a way to configure Toolcrib around the catalogue.
type setup struct {
	name string
	// views are the agent's own, and then those of its other models.
	views []compile.ViewRequest
	// resources are the policy, the runners, and the Tools that are not in the catalogue.
	resources []string
}

// roomy has room for as many whole tools as a view can hold. Its limits let a
// flood of output run to its end, and a large result pass whole, as it does through a rival.
var roomy = setup{
	name:  "roomy",
	views: []compile.ViewRequest{{ContextWindow: 10_000_000, Format: provider.MCP}},
	resources: []string{
		resource("ToolTierPolicy", policyName, `selector: {}, tiers: [{name: all, minContextWindow: 0, others: Full}]`),
		resource("ToolRunner", commandRunnerName, `image: busybox, limits: {killAfterOutput: 2Gi}`),
		resource("ToolRunner", mcpRunnerName, `mcpServer: {url: "$MOCK/mcp"}, limits: {keepOutput: 2Mi}`),
		commandTool(trueTool, `priority: Critical`, trueCommand...),
		commandTool(floodTool, takes("bytes", "integer"), floodCommand("$(args.bytes)")...),
	},
}

// What the features use.
const (
	restEchoTool, recordsTool, trimmedTool = "rest_echo", "list_records", "last_titles"
	ruledTool, printTool                   = "ruled_echo", "print_file"

	secondModel    = "qwen3.5:2b"
	trimmingFilter = "[.items[-5:][] | {id, title}]"
	denialMessage  = "Not for parrots"
)

// ordinary has a common model's window, a small second model, and the default limits.
var ordinary = setup{
	name:  "ordinary",
	views: []compile.ViewRequest{{ContextWindow: 200_000, Format: provider.Anthropic}, {Model: secondModel}},
	resources: []string{
		resource("ToolTierPolicy", policyName, `selector: {}, tiers: [{name: all, minContextWindow: 0, others: Listed}], rules: `+twentyRules()),
		resource("ToolRunner", commandRunnerName, `image: busybox`),
		resource("ToolRunner", mcpRunnerName, `mcpServer: {url: "$MOCK/mcp"}`),
		resource("ToolRunner", restRunnerName, `http: {baseURL: "$MOCK"}`),
		tool(ruledTool, takes("text", "string"), mcpRunnerName, "mcp: {tool: "+echo.Name+"}"),
		tool(restEchoTool, takes("text", "string"), restRunnerName, `http: {method: POST, path: `+echoPath+`, body: {text: $(args.text)}}`),
		tool(recordsTool, takes("count", "integer"), restRunnerName, `http: {path: `+recordsPath+`$(args.count)}`),
		tool(trimmedTool, takes("count", "integer"), restRunnerName, `http: {path: `+recordsPath+`$(args.count)}, jq: "`+trimmingFilter+`"`),
		commandTool(printTool, takes("file", "string"), "cat", "$(args.file)"),
		builtin("Read"), builtin("Write"), builtin("Start"), builtin("Job"), builtin("Edit"), builtin("List"), builtin("Search"),
	},
}

// twentyRules all cover ruledTool. Only the last can match, so each call is tested by them all.
func twentyRules() string {
	conditions := []string{
		"args.text.startsWith('kube-%d')", "args.text in ['a', 'b%d']", "args.text.matches('^prod-[a-z]+%d$')",
		"has(args.force) && args.force == %d", "caller.serviceAccount != 'bot%d' && args.text == 'forbidden'",
	}
	var rules []string
	for i := range 20 {
		when, message := fmt.Sprintf(conditions[i%4], i), "Never."
		if i == 19 {
			when, message = fmt.Sprintf(conditions[4], i), denialMessage
		}
		rules = append(rules, fmt.Sprintf("{name: rule-%d, tools: [%s], when: %q, action: Deny, message: %s}", i, ruledTool, when, message))
	}
	return "[" + strings.Join(rules, ", ") + "]"
}

// resource returns a YAML document. Its spec is the inside of a flow mapping.
func resource(kind, name, spec string) string {
	return fmt.Sprintf("\n---\n{apiVersion: toolcrib.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, resourceName(name), spec)
}

func resourceName(tool string) string { return strings.ReplaceAll(tool, "_", "-") }

func tool(name, fields, runner, run string) string {
	return resource("Tool", name, fmt.Sprintf("name: %s, description: Serve the benchmark., %s, run: {runner: %s, %s}", name, fields, runner, run))
}

func commandTool(name, fields string, command ...string) string {
	return tool(name, fields, commandRunnerName, "command: "+string(encode(command)))
}

// builtin returns a Tool that has the built-in's name in lower case.
func builtin(name string) string {
	return resource("Tool", strings.ToLower(name), fmt.Sprintf("run: {runner: %s, builtin: %s}", commandRunnerName, name))
}

// takes returns the field that gives a Tool one required argument.
func takes(name, kind string) string {
	return fmt.Sprintf("inputSchema: {type: object, properties: {%s: {type: %s}}, required: [%[1]s]}", name, kind)
}
