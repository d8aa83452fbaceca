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
	views: []compile.ViewRequest{{ContextWindow: 4_000_000, Format: provider.MCP}},
	resources: []string{
		resource("ToolTierPolicy", policyName, `selector: {}, tiers: [{name: all, minContextWindow: 0, others: Full}]`),
		resource("ToolRunner", commandRunnerName, `image: busybox, limits: {killAfterOutput: 2Gi}`),
		resource("ToolRunner", mcpRunnerName, `mcpServer: {url: "$MOCK/mcp"}, limits: {keepOutput: 2Mi}`),
		commandTool(trueTool, `description: Do nothing., priority: Critical`, trueCommand...),
		commandTool(floodTool, `description: Print zeros., `+takes("bytes", "integer"), floodCommand("$(args.bytes)")...),
	},
}

// ordinary has a common model's window, and the default limits.
var ordinary = setup{
	name:  "ordinary",
	views: []compile.ViewRequest{{ContextWindow: 200_000, Format: provider.Anthropic}},
	resources: []string{
		resource("ToolTierPolicy", policyName, `selector: {}, tiers: [{name: all, minContextWindow: 0, others: Listed}]`),
		resource("ToolRunner", commandRunnerName, `image: busybox`),
		resource("ToolRunner", mcpRunnerName, `mcpServer: {url: "$MOCK/mcp"}`),
	},
}

// resource returns a YAML document. Its spec is the inside of a flow mapping.
func resource(kind, name, spec string) string {
	return fmt.Sprintf("\n---\n{apiVersion: toolcrib.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, resourceName(name), spec)
}

func resourceName(tool string) string { return strings.ReplaceAll(tool, "_", "-") }

func commandTool(name, fields string, command ...string) string {
	return resource("Tool", name, fmt.Sprintf("name: %s, %s, run: {runner: %s, command: %s}", name, fields, commandRunnerName, encode(command)))
}

// takes returns the field that gives a Tool one required argument.
func takes(name, kind string) string {
	return fmt.Sprintf("inputSchema: {type: object, properties: {%s: {type: %s}}, required: [%[1]s]}", name, kind)
}
