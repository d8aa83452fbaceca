package gateway

import (
	"net/http"

	"github.com/toolcrib/toolcrib/internal/call"
)

// serveInstructions gives what the tools' MCP servers want a model to know, for an agent's system prompt.
func (*Gateway) serveInstructions(v *view, w http.ResponseWriter, _ *http.Request) error {
	body, err := call.JSONLine(struct {
		Instructions string `json:"instructions"`
		Tokens       int    `json:"tokens"`
	}{v.Manifest.Instructions, v.Manifest.InstructionTokens})
	if err == nil {
		v.write(w, body)
	}
	return err
}
