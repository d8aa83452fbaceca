package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// runnerPods is the way to the pods that sessions have.
type runnerPods struct {
	src     source
	session string
	// The first find sets these, before anything runs beside it.
	kube      client.Client
	namespace string
}

func (p *runnerPods) addFlags(cmd *cobra.Command) {
	p.src.addClusterFlags(cmd)
	p.src.addNamespaceFlag(cmd)
	cmd.Flags().StringVar(&p.session, "session", "", "look only in the session of this name")
}

func (p *runnerPods) find(ctx context.Context) (pods []string, err error) {
	if p.kube == nil {
		if p.kube, p.namespace, err = p.src.connect(); err != nil {
			return nil, err
		}
	}
	var sessions v1alpha1.ToolSessionList
	if err := p.kube.List(ctx, &sessions, client.InNamespace(p.namespace)); meta.IsNoMatchError(err) {
		return nil, errNotInstalled
	} else if err != nil {
		return nil, fmt.Errorf("read the cluster: %w", err)
	}
	for _, s := range sessions.Items {
		if s.Status.Phase == v1alpha1.SessionActive && (p.session == "" || s.Spec.Name == p.session) {
			pods = append(pods, s.Status.PodName)
		}
	}
	slices.Sort(pods)
	return slices.Compact(pods), nil
}

// inEach does something in every pod, several at a time, and returns the first failure.
func (p *runnerPods) inEach(cmd *cobra.Command, do func(ctx context.Context, pod string) error) error {
	pods, err := p.find(cmd.Context())
	var group errgroup.Group
	group.SetLimit(16)
	for _, pod := range pods {
		group.Go(func() error { return do(cmd.Context(), pod) })
	}
	return cmp.Or(err, group.Wait())
}

// askRunner runs `toolcrib-runner calls` in a pod, and passes on each value that it prints. input may be nil.
func askRunner[T any](ctx context.Context, p *runnerPods, pod string, input io.Reader, receive func(T), flags ...string) error {
	executor, err := p.executor(pod, input != nil, append([]string{podspec.RunnerProgram, "calls"}, flags...))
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
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("pod %s: %w", pod, err)
		}
		receive(value)
	}
}

// executor runs a command as kubectl does: over a WebSocket, or else over SPDY.
func (p *runnerPods) executor(pod string, hasInput bool, command []string) (remotecommand.Executor, error) {
	config, namespace, err := p.src.config()
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	target := server.JoinPath("/api/v1/namespaces", namespace, "pods", pod, "exec")
	target.RawQuery = url.Values{
		"container": {podspec.RunnerContainer}, "command": command, "stdin": {fmt.Sprint(hasInput)}, "stdout": {"true"}, "stderr": {"true"},
	}.Encode()
	socket, socketErr := remotecommand.NewWebSocketExecutor(config, http.MethodGet, target.String())
	direct, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, target)
	if err = errors.Join(socketErr, err); err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(socket, direct, isUpgradeRefused)
}

func isUpgradeRefused(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}
