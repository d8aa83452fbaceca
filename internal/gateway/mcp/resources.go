package mcp

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolcrib/toolcrib/internal/call"
)

// codeResourceNotFound is the legacy revisions' code. The modern one uses that of invalid parameters.
const codeResourceNotFound = -32002

// ReadFunc returns the contents of a resource, each as a block that embeds it.
type ReadFunc func(ctx context.Context, uri string) ([]call.Block, error)

// emptyLists are the results of the methods that list resources. Only those that a result links to can be read.
var emptyLists = map[string]string{"resources/list": `"resources":[]`, "resources/templates/list": `"resourceTemplates":[]`}

func (s *Server) readResource(ctx context.Context, r *request) *reply {
	blocks, err := s.read(ctx, r.Params.URI)
	if err != nil {
		code := int64(jsonrpc.CodeInternalError)
		if refusal, ok := errors.AsType[*call.Error](err); ok && refusal.Code == call.NotFound {
			if code = codeResourceNotFound; r.modern() {
				code = jsonrpc.CodeInvalidParams
			}
		}
		return errorReply(r.ID, http.StatusOK, jsonrpc.Error{Code: code, Message: err.Error()})
	}
	var contents []message
	for _, block := range blocks {
		var embedded struct {
			Resource jsontext.Value `json:"resource"`
		}
		if json.Unmarshal(block.JSON, &embedded, call.Lenient) == nil && embedded.Resource != nil {
			contents = append(contents, message{embedded.Resource})
		}
	}
	return s.uncachedResult(r, append(message{[]byte(`"contents":`)}, array(contents)...)...)
}
