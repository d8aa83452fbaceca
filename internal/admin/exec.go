package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/toolcrib/toolcrib/internal/podspec"
)

// askRunner runs `toolcrib-runner calls` in a pod, and passes on each value that it prints. input may be nil.
func askRunner[T any](ctx context.Context, n *Namespace, pod string, input io.Reader, receive func(T), flags ...string) error {
	executor, err := n.executor(pod, input != nil, append([]string{podspec.RunnerProgram, "calls"}, flags...))
	if err != nil {
		return err
	}
	output, sink := io.Pipe()
	defer output.Close()
	go func() {
		complaint, toComplaint := io.Pipe()
		said := make(chan []byte, 1)
		go func() {
			text, _ := io.ReadAll(complaint)
			said <- text
		}()
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: input, Stdout: sink, Stderr: toComplaint})
		_ = toComplaint.Close()
		if err != nil {
			err = fmt.Errorf("%w %.300s", err, strings.TrimSpace(string(<-said)))
		}
		sink.CloseWithError(err)
	}()
	for decoder := json.NewDecoder(output); ; {
		var value T
		// A connection that fails can wrap io.EOF, and must not pass for a pod with no calls.
		if err := decoder.Decode(&value); err == io.EOF {
			return nil
		} else if err != nil {
			return fmt.Errorf("pod %s: %w", pod, err)
		}
		receive(value)
	}
}

// executor runs a command as kubectl does: over a WebSocket, or else over SPDY.
func (n *Namespace) executor(pod string, hasInput bool, command []string) (remotecommand.Executor, error) {
	server, _, err := rest.DefaultServerUrlFor(n.Config)
	if err != nil {
		return nil, err
	}
	target := server.JoinPath("/api/v1/namespaces", n.Name, "pods", pod, "exec")
	target.RawQuery = url.Values{
		"container": {podspec.RunnerContainer}, "command": command, "stdin": {fmt.Sprint(hasInput)}, "stdout": {"true"}, "stderr": {"true"},
	}.Encode()
	socket, socketErr := remotecommand.NewWebSocketExecutor(n.Config, http.MethodGet, target.String())
	direct, err := remotecommand.NewSPDYExecutor(n.Config, http.MethodPost, target)
	if err = errors.Join(socketErr, err); err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(socket, direct, IsUpgradeRefused)
}

// IsUpgradeRefused reports whether a WebSocket failed in a way that SPDY may not.
func IsUpgradeRefused(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}
