package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/toolcrib/toolcrib/internal/gateway/mcp"
)

// emptyPath is the floor of any request: the mock server answers it with nothing.
const emptyPath = "/empty"

// echoMark starts the mock's answer, so that an error which quotes the arguments cannot pass for it.
const echoMark = "squawk:"

func serveMock(ctx context.Context, address, data string, size int) error {
	tools, err := loadTools(data, size)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: address, Handler: newMock(tools)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// newMock serves tools at /mcp. Each of them repeats its argument "text".
func newMock(tools []definition) http.Handler {
	server := mcp.NewServer("mock", "1", func(_ context.Context, _ string, arguments json.RawMessage) (mcp.Result, error) {
		var given struct{ Text string }
		err := json.Unmarshal(arguments, &given)
		return mcp.Result{Text: echoMark + given.Text}, err
	})
	listed := make([][]byte, len(tools))
	for i, tool := range tools {
		tool.Meta = origin{} // A rival would pass it on, and so have more to list than Toolcrib.
		listed[i] = encode(tool)
	}
	server.SetTools(listed)
	mux := http.NewServeMux()
	mux.Handle("/mcp", server)
	mux.HandleFunc(emptyPath, func(http.ResponseWriter, *http.Request) {})
	return mux
}
