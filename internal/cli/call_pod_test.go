package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
)

// forwardingCluster returns the kubeconfig of an API server that has these
// running pods, each named for its policy. Their gateways repeat the request.
func forwardingCluster(t *testing.T, names ...string) string {
	var pods corev1.PodList
	for _, name := range names {
		var pod corev1.Pod
		pod.Name, pod.Namespace, pod.Labels, pod.Status.Phase = name, "team", map[string]string{v1alpha1.PolicyLabel: name}, corev1.PodRunning
		pods.Items = append(pods.Items, pod)
	}
	list, _ := json.Marshal(pods)
	mux := http.NewServeMux()
	for path, body := range map[string]string{
		"/api": `{"versions":["v1"]}`, "/apis": `{}`, "/api/v1/namespaces/team/pods": string(list),
		"/api/v1": `{"groupVersion":"v1","resources":[{"name":"pods","kind":"Pod","namespaced":true}]}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, body)
		})
	}
	mux.HandleFunc("POST /api/v1/namespaces/team/pods/{pod}/portforward", func(w http.ResponseWriter, r *http.Request) {
		if _, err := httpstream.Handshake(r, w, []string{"portforward.k8s.io"}); err != nil {
			return
		}
		spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, accepted <-chan struct{}) error {
			go func() {
				<-accepted
				playGateway(r.PathValue("pod"), stream)
			}()
			return nil
		})
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	config := `{current-context: c, clusters: [{name: c, cluster: {server: "` + server.URL + `"}}], contexts: [{name: c, context: {cluster: c, namespace: team}}]}`
	if err := os.WriteFile(file, []byte("---\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func playGateway(pod string, stream httpstream.Stream) {
	switch isData := stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData; {
	case pod == "bare" && !isData:
		fmt.Fprint(stream, "connection refused")
		stream.Close()
	case pod != "bare" && isData:
		request, err := http.ReadRequest(bufio.NewReader(stream))
		if err != nil {
			return
		}
		body, _ := io.ReadAll(request.Body)
		text := fmt.Sprintf("%s:%s%s %s", pod, stream.Headers().Get(corev1.PortHeader), request.URL, body)
		switch name := strings.TrimPrefix(request.URL.Path, "/v1/files/"); {
		case pod == "users" && request.Header.Get("Toolcrib-User-Token") != "ada":
			fmt.Fprint(stream, "HTTP/1.0 401 Unauthorized\r\n\r\n"+`{"error":{"message":"send their token as Toolcrib-User-Token"}}`)
		case name == "cut":
			fmt.Fprint(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nnew")
		case strings.HasPrefix(name, "refused"):
			text = fmt.Sprintf("%s %s in %s: %s", name, request.Method, request.Header.Get("Toolcrib-Session"), body)
			fmt.Fprintf(stream, "HTTP/1.0 403 Forbidden\r\n\r\n"+`{"error":{"message":%q}}`, text)
		default:
			fmt.Fprintf(stream, "HTTP/1.0 200 OK\r\n\r\n"+`{"status":"ok","text":%q}`, text)
		}
		stream.Close()
	}
}

func TestCallInAClusterGoesThroughAnAgentPod(t *testing.T) {
	for _, c := range []struct{ pods, flags, want string }{
		{"a", "", `a:7420/v1/call {"name":"grep","arguments":{"n":1}}`},
		{"a b", "--pod b", "b:7420"},
		{"a b", "--policy b", "b:7420"},
		{"a b", "", "choose one of a, b with --pod"},
		{"a", "--pod b", `no running agent pod "b": choose one of a with --pod`},
		{"", "", "has none running with the label toolcrib.dev/policy:"},
		{"a", "--policy b", "has none running with the label toolcrib.dev/policy=b:"},
		{"bare", "", "pod bare"},
	} {
		cmd := newCallCommand()
		var out bytes.Buffer
		cmd.SetOut(&out)
		cmd.SetErr(io.Discard)
		cmd.SetArgs(append([]string{"grep", `{"n": 1}`, "--kubeconfig", forwardingCluster(t, strings.Fields(c.pods)...)}, strings.Fields(c.flags)...))
		if err := cmd.ExecuteContext(t.Context()); !strings.Contains(fmt.Sprint(&out, err), c.want) {
			t.Errorf("%+v: got %q, %v", c, &out, err)
		}
	}
}

func TestCallInAClusterPassesOnAUsersToken(t *testing.T) {
	kubeconfig := forwardingCluster(t, "users")
	run := func() error {
		cmd := newCallCommand()
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		cmd.SetArgs([]string{"grep", "--kubeconfig", kubeconfig})
		return cmd.ExecuteContext(t.Context())
	}
	if err := run(); !strings.Contains(fmt.Sprint(err), "$TOOLCRIB_USER_TOKEN") {
		t.Errorf("without a token: %v", err)
	}
	t.Setenv("TOOLCRIB_USER_TOKEN", "ada")
	if err := run(); err != nil {
		t.Errorf("with a token: %v", err)
	}
}
