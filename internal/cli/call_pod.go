package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// inPod has an agent pod's gateway make the call, so nothing runs on this machine.
func (c *callCommand) inPod(cmd *cobra.Command, request gateway.CallRequest) (reply gateway.CallReply, err error) {
	for _, flag := range []string{"workspace", "model", "context-window", "format"} {
		if cmd.Flags().Changed(flag) {
			return reply, fmt.Errorf("--%s needs -f: in a cluster, the pod decides it", flag)
		}
	}
	pod, err := c.choosePod(cmd.Context())
	if err != nil {
		return reply, err
	}
	if c.pod == "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "Calling as pod %s\n", pod.Name)
	}
	config, _, err := c.src.config()
	if err != nil {
		return reply, err
	}
	dialer, err := portDialer(config, pod)
	if err != nil {
		return reply, err
	}
	connection, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return reply, fmt.Errorf("reach pod %s: %w", pod.Name, err)
	}
	defer connection.Close()
	stream, err := openGatewayStream(connection)
	if err != nil {
		return reply, fmt.Errorf("reach pod %s: %w", pod.Name, err)
	}
	return postCall(stream, pod.Name, cmp.Or(c.session, call.ManualSession), request)
}

// choosePod returns the running agent pod that the flags name, or else the only one.
func (c *callCommand) choosePod(ctx context.Context) (*corev1.Pod, error) {
	kube, namespace, err := c.src.connect()
	if err != nil {
		return nil, orFiles(err)
	}
	var pods corev1.PodList
	if err := kube.List(ctx, &pods, client.InNamespace(namespace), client.HasLabels{v1alpha1.PolicyLabel}); err != nil {
		return nil, orFiles(fmt.Errorf("read the cluster: %w", err))
	}
	var names []string
	candidates := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil ||
			c.src.policyName != "" && pod.Labels[v1alpha1.PolicyLabel] != c.src.policyName
	})
	for i, pod := range candidates {
		if pod.Name == c.pod || c.pod == "" && len(candidates) == 1 {
			return &candidates[i], nil
		}
		names = append(names, pod.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("a call is made as an agent pod, and namespace %q has none running for the policy: "+
			"start one, or run tools on this machine with -f", namespace)
	}
	const shown = 10
	if len(names) > shown {
		names = append(names[:shown], "...")
	}
	return nil, fmt.Errorf("a call is made as an agent pod, in its workspace: choose one of %s with --pod", strings.Join(names, ", "))
}

// portDialer forwards ports as kubectl does: over a WebSocket, or else over SPDY.
func portDialer(config *rest.Config, pod *corev1.Pod) (httpstream.Dialer, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	url := server.JoinPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward")
	tunnel, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(tunnel, direct, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

// openGatewayStream connects to the gateway without a local port, which other users of this machine could reach.
func openGatewayStream(connection httpstream.Connection) (io.ReadWriter, error) {
	_, port, _ := net.SplitHostPort(podspec.GatewayAddress)
	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, port)
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return connection.CreateStream(headers)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	go func() {
		// A message here means that nothing will come on the other stream.
		if message, _ := io.ReadAll(failures); len(message) > 0 {
			_ = connection.Close()
		}
	}()
	return open(corev1.StreamTypeData)
}

func postCall(stream io.ReadWriter, pod, session string, request gateway.CallRequest) (reply gateway.CallReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	post, err := http.NewRequest(http.MethodPost, "http://"+podspec.GatewayAddress+gateway.CallPath, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	post.Header.Set(gateway.SessionHeader, session)
	// If the write fails, the reply, or the lack of one, says why.
	_ = post.Write(stream)
	response, err := http.ReadResponse(bufio.NewReader(stream), post)
	if err != nil {
		return reply, fmt.Errorf("no answer came from pod %s, whose policy may have turned the gateway off: %w", pod, err)
	}
	defer response.Body.Close()
	var answer struct {
		gateway.CallReply
		call.ErrorBody
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return reply, fmt.Errorf("read the gateway's answer: %w", err)
	}
	if answer.Error != nil {
		return reply, answer.Error
	}
	return answer.CallReply, nil
}
