package gateway

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
	"github.com/toolcrib/toolcrib/internal/provider"
)

// minPromiseWindow is the smallest window for which output schemas are listed.
// Clients reject a success that lacks the listed structure, so one that does not
// fit must be sent as an error, and in a small window that would be common.
const minPromiseWindow = 128_000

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
	for _, own := range v.Plan.GatewayTools {
		if own.ListedOverMCP {
			list(own.Tool, catalog.Full)
		}
	}
	return listed, err
}

func (g *Gateway) callOverMCP(ctx context.Context, name string, arguments json.RawMessage, _ call.Events) (mcp.Result, error) {
	v, err := g.current()
	if err != nil {
		return mcp.Result{}, err
	}
	c := invocation{view: v, CallRequest: CallRequest{Name: name, Arguments: arguments}, overMCP: true}
	reply, err := g.call(ctx, c)
	if err != nil {
		if !catalog.IsGatewayTool(name) && v.entry(name) == nil {
			return mcp.Result{}, err
		}
		// Many clients end the agent's run on a protocol error, while a model can work around a tool that is down.
		reply, err = c.fit(call.Result{Status: call.Failed, Stdout: call.Output{Head: err.Error()}}), nil
	}
	// Clients reject a success that lacks the promised structure, and the text with it.
	unkept := !call.IsObject(reply.Structured) && c.promise() != nil
	result := mcp.Result{IsError: reply.IsError || unkept}
	if reply.Text != "" {
		result.Content = []call.Block{{Kind: call.Text, Output: call.Output{Head: reply.Text}}}
	}
	for _, raw := range reply.Media {
		var block struct{ Type call.Kind }
		if raw, err = json.Marshal(raw); err == nil && json.Unmarshal(raw, &block) == nil {
			result.Content = append(result.Content, call.Block{Kind: block.Type, JSON: raw})
		}
	}
	if reply.Structured != nil {
		result.Structured, err = json.Marshal(reply.Structured)
	}
	return result, err
}

// promise returns the tool's output schema if the client was given it, and so will insist on it.
func (c invocation) promise() *catalog.Validator {
	i, known := c.find(c.Name)
	if !known || !c.overMCP || c.via != "" || c.listedOutputSchema(i) == nil {
		return nil
	}
	if compiled, ok := c.promises.Load(i); ok {
		return compiled.(*catalog.Validator)
	}
	compiled, _ := catalog.NewValidator(c.listedOutputSchema(i)) // The compiler has checked it.
	c.promises.Store(i, compiled)
	return compiled
}

// listedOutputSchema returns the output schema that MCP lists for a tool of the catalogue, if any.
func (v *view) listedOutputSchema(i int) json.RawMessage {
	if v.Manifest.ContextWindow < minPromiseWindow || v.Plan.Tools[i].Level != catalog.Full {
		return nil
	}
	return v.Catalogue.Tools[i].OutputSchema
}
