package gateway

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

func (g *Gateway) callOverMCP(ctx context.Context, name string, arguments json.RawMessage) (mcp.Result, error) {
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
		reply = c.fit(call.Result{Status: call.Failed, Stdout: call.Output{Head: err.Error()}}, false)
	}
	// Clients reject a success that lacks the promised structure, and the text with it.
	unkept := !isObject(reply.Structured) && v.listsOutputSchema(name)
	return mcp.Result{Text: reply.Text, Media: reply.Media, Structured: reply.Structured, IsError: reply.IsError || unkept}, nil
}

// listsOutputSchema reports whether an MCP client has been given the tool's output schema.
func (v *view) listsOutputSchema(name string) bool {
	if entry := v.entry(name); entry == nil || entry.OutputSchema == nil {
		return false
	}
	return slices.ContainsFunc(v.Plan.Tools, func(p snapshot.Placement) bool { return p.Name == name && p.Level == catalog.Full })
}
