package mcpclient

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/toolcrib/toolcrib/internal/call"
)

// ReadResource returns a resource's contents, each as the block that would embed it in a tool's result.
func (c *Client) ReadResource(ctx context.Context, uri string, maxBytes int64) (Result, error) {
	answer, err := c.send(ctx, request{Method: "resources/read", Params: params{URI: uri}, maxBytes: maxBytes})
	if err != nil {
		return Result{}, err
	}
	var result Result
	for _, contents := range answer.Contents {
		block := fmt.Appendf(nil, `{"type":"resource","resource":%s}`, oneLine(contents))
		var shape blockShape
		_ = json.Unmarshal(block, &shape, allowDuplicates) // The whole reply has been checked.
		if kind, wellFormed := shape.kind(); wellFormed {
			result.Content = append(result.Content, call.Block{Kind: kind, JSON: block})
		} else {
			result.Dropped++
		}
	}
	return result, answer.checkType()
}
