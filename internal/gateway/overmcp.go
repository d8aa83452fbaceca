package gateway

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/catalog/schema"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
	"github.com/toolcrib/toolcrib/internal/provider"
)

// minOutputSchemaWindow is the smallest window for which output schemas are
// listed. A listed one makes every result carry a structure beside its text,
// for which a smaller window has no room.
const minOutputSchemaWindow = 128_000

// mcpTools returns the view as MCP lists it, whatever its own format is.
func (v *view) mcpTools() (listed [][]byte, err error) {
	list := func(tool catalog.Tool, level catalog.Level) {
		rendered, failure := provider.MCP.Render(tool, level)
		if listed = append(listed, rendered.JSON); failure != nil {
			err = fmt.Errorf("list %q over MCP: %w", tool.Name, failure)
		}
	}
	for i, placement := range v.Plan.Tools {
		if placement.Level.Advertised() {
			tool := v.Catalogue.Tools[i].Tool
			tool.OutputSchema = v.listedOutputSchema(i)
			list(tool, placement.Level)
		}
	}
	for _, own := range v.Plan.ShownGatewayTools() {
		if own.ListedOverMCP {
			list(own.Tool, catalog.Full)
		}
	}
	return listed, err
}

func (g *Gateway) callOverMCP(ctx context.Context, model string, request mcp.Call, events call.Events) (mcp.Result, error) {
	v, err := g.current(model)
	if err != nil {
		return mcp.Result{}, err
	}
	name := request.Name
	c := &pendingCall{
		view: v, CallRequest: CallRequest{Name: name, Arguments: request.Arguments},
		overMCP: true, wantsOutput: request.WantsProgress, modes: request.Modes, resume: request.Resume,
	}
	reply, err := g.call(ctx, c, events)
	if err != nil {
		if !catalog.IsGatewayTool(name) && v.entry(name) == nil {
			return mcp.Result{}, err
		}
		// Many clients end the agent's run on a protocol error, while a model can work around a tool that is down.
		reply = c.fit(explained(call.Failed, err.Error()))
	}
	return mcp.Result{
		Content: reply.Content, Structured: reply.Structured, IsError: !succeededOverMCP(reply.Result), Job: reply.Job, Kept: reply.id, Status: reply.Status,
		Meta: reply.Meta, Waiting: reply.Waiting,
	}, nil
}

// succeededOverMCP counts a shell command that ran to its end, whatever its exit code. Some
// clients end the agent's run after a few errors, and a failing test or a grep with no match is an answer.
func succeededOverMCP(r call.Result) bool { return r.Status.IsSuccess() || r.FromShell }

// outputValidator returns the tool's output schema if the client was given it, and so will insist on it.
func (c *pendingCall) outputValidator() *catalog.Validator {
	i, known := c.find(c.Name)
	if !known || !c.overMCP || c.via != "" {
		return nil
	}
	compiled, ok := c.outputValidators.Load(i)
	if !ok {
		var validator *catalog.Validator
		if declared := c.listedOutputSchema(i); declared != nil {
			// The format leaves out what validators read differently. The compiler has checked the rest.
			listed, _ := provider.MCP.Render(catalog.Tool{Name: "any", InputSchema: json.RawMessage(`{"type":"object"}`), OutputSchema: declared}, catalog.Full)
			validator, _ = catalog.NewValidator(listed.Tool.OutputSchema)
		}
		compiled, _ = c.outputValidators.LoadOrStore(i, validator)
	}
	return compiled.(*catalog.Validator)
}

// listedOutputSchema returns the output schema that MCP lists for a tool of the
// catalogue, if any. At its root it only describes the members, so that a
// result which has to be shortened or emptied is still a valid success.
func (v *view) listedOutputSchema(i int) json.RawMessage {
	declared := v.Catalogue.Tools[i].OutputSchema
	if declared == nil || v.Manifest.ContextWindow < minOutputSchemaWindow || v.Plan.Tools[i].Level != catalog.Full {
		return nil
	}
	root, _ := schema.Parse(declared) // The compiler has checked it.
	for _, keyword := range []string{"required", "additionalProperties", "unevaluatedProperties", "minProperties"} {
		root.Delete(keyword)
	}
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "if", "enum", "const"} {
		if root.Get(keyword) != nil {
			return nil
		}
	}
	return root.Marshal()
}
