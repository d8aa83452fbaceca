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
	"net/url"
	"os"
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
	"github.com/toolcrib/toolcrib/internal/admin"
	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/podspec"
)

// inPod has an agent pod's gateway make the call, so nothing runs on this machine.
func (c *callCommand) inPod(cmd *cobra.Command, request gateway.CallRequest) (reply gateway.CallReply, err error) {
	for _, flag := range []string{"workspace", "context-window", "format"} {
		if cmd.Flags().Changed(flag) {
			return reply, fmt.Errorf("--%s needs -f: in a cluster, the pod decides it", flag)
		}
	}
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	err = c.send(cmd.Context(), cmd, http.MethodPost, url.URL{Path: gateway.CallPath}, bytes.NewReader(body), func(answer io.Reader) error {
		if err := json.NewDecoder(answer).Decode(&reply); err != nil {
			return fmt.Errorf("read the gateway's answer: %w", err)
		}
		return nil
	})
	return reply, err
}

// userTokenVariable is not a flag, since other users of the machine can read a process's arguments.
const userTokenVariable = "TOOLCRIB_USER_TOKEN"

// agentPod is the way to an agent pod's gateway, and the session to use there.
type agentPod struct {
	src          source
	pod, session string
}

func (c *agentPod) addPodFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.pod, "pod", "", "the agent pod whose gateway to use, if several are running")
	cmd.Flags().StringVar(&c.session, "session", "", "use the session of this name, instead of the pod's own")
}

// send makes one request of the gateway, and gives read the body of a success.
func (c *agentPod) send(ctx context.Context, cmd *cobra.Command, method string, target url.URL, body io.Reader, read func(io.Reader) error) error {
	target.Scheme, target.Host = "http", podspec.GatewayAddress
	request, err := http.NewRequest(method, target.String(), body)
	if err != nil {
		return err
	}
	request.Header.Set(gateway.SessionHeader, cmp.Or(c.session, call.ManualSession))
	if model := c.src.request.Model; model != "" {
		request.Header.Set(gateway.ModelHeader, model)
	}
	if token, isSet := os.LookupEnv(userTokenVariable); isSet {
		request.Header.Set(call.UserTokenHeader, token)
	}
	pod, err := c.choosePod(cmd)
	if err != nil {
		return err
	}
	if c.pod == "" {
		fmt.Fprintf(cmd.ErrOrStderr(), "Calling as pod %s\n", pod.Name)
	}
	config, _, err := c.src.config()
	if err != nil {
		return err
	}
	dialer, err := portDialer(config, pod)
	if err != nil {
		return err
	}
	connection, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return fmt.Errorf("reach pod %s: %w", pod.Name, err)
	}
	defer connection.Close()
	stream, err := openGatewayStream(connection)
	if err != nil {
		return fmt.Errorf("reach pod %s: %w", pod.Name, err)
	}
	// Closing the connection waits for any data that has come and has not been read.
	defer stream.Reset() //nolint:errcheck // The stream may have ended already.
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	return exchange(stream, pod.Name, request, read)
}

// choosePod returns the running agent pod that the flags name, or else the only one.
func (c *agentPod) choosePod(cmd *cobra.Command) (*corev1.Pod, error) {
	hint, orHere := orFiles, ", or run tools on this machine with -f"
	if cmd.Flags().Lookup("filename") == nil {
		hint, orHere = func(err error) error { return err }, ""
	}
	kube, namespace, err := c.src.connect()
	if err != nil {
		return nil, hint(err)
	}
	var pods corev1.PodList
	if err := kube.List(cmd.Context(), &pods, client.InNamespace(namespace), client.HasLabels{v1alpha1.PolicyLabel}); err != nil {
		return nil, hint(fmt.Errorf("read the cluster: %w", err))
	}
	var names []string
	candidates := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || pod.Labels[v1alpha1.SharedGatewayLabel] != "" ||
			c.src.policyName != "" && pod.Labels[v1alpha1.PolicyLabel] != c.src.policyName
	})
	for i, pod := range candidates {
		if pod.Name == c.pod || c.pod == "" && len(candidates) == 1 {
			return &candidates[i], nil
		}
		names = append(names, pod.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("a call is made as an agent pod, and namespace %q has none running with the label %s: start one%s",
			namespace, strings.TrimSuffix(v1alpha1.PolicyLabel+"="+c.src.policyName, "="), orHere)
	}
	const shown = 10
	if len(names) > shown {
		names = append(names[:shown], "...")
	}
	cause := "a call is made as an agent pod, in its workspace"
	if c.pod != "" {
		cause = fmt.Sprintf("namespace %q has no running agent pod %q", namespace, c.pod)
	}
	return nil, fmt.Errorf("%s: choose one of %s with --pod", cause, strings.Join(names, ", "))
}

// portDialer forwards ports as kubectl does: over a WebSocket, or else over SPDY.
func portDialer(config *rest.Config, pod *corev1.Pod) (httpstream.Dialer, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	target := server.JoinPath("/api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward")
	tunnel, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	return portforward.NewFallbackDialerForStreaming(tunnel, direct, admin.IsUpgradeRefused), nil
}

// openGatewayStream connects to the gateway without a local port, which other users of this machine could reach.
func openGatewayStream(connection httpstream.Connection) (httpstream.Stream, error) {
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
	// This comes first, since opening a stream on a connection that is being closed waits for half a minute.
	data, err := open(corev1.StreamTypeData)
	go func() {
		// A message here means that nothing will come on the other stream.
		if message, _ := io.ReadAll(failures); len(message) > 0 {
			_ = connection.Close()
		}
	}()
	return data, err
}

func exchange(stream io.ReadWriteCloser, pod string, request *http.Request, read func(io.Reader) error) error {
	// The gateway may refuse an upload before it has all been sent.
	go func() {
		if request.Write(stream) != nil {
			_ = stream.Close() // The reply, or the lack of one, then says what went wrong.
		}
	}()
	response, err := http.ReadResponse(bufio.NewReader(stream), request) //nolint:bodyclose // Closing it would read the rest of a download.
	if err != nil {
		return fmt.Errorf("no answer came from pod %s, whose policy may have turned the gateway off: %w", pod, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return read(response.Body)
	}
	var answer call.ErrorBody
	if json.NewDecoder(response.Body).Decode(&answer) != nil || answer.Error == nil {
		return fmt.Errorf("pod %s answered HTTP %d", pod, response.StatusCode)
	}
	if strings.Contains(answer.Error.Message, call.UserTokenHeader) {
		return fmt.Errorf("%w (this command takes it from $%s)", answer.Error, userTokenVariable)
	}
	return answer.Error
}
