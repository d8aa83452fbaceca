//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/testkit"
)

// startKeycloak serves the realm in keycloak/ over TLS. It returns the issuer, and the files of a certificate for the node's address.
func startKeycloak(t *testing.T, ns namespace, home string) (issuer, certificateFile, keyFile string) {
	dir := t.TempDir()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ns.must("", err)
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.ParseIP(nodeAddress())}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "keycloak"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	ns.must("", err)
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	ns.must("", err)
	write := func(name, kind string, data []byte) string {
		return ns.must(filepath.Join(dir, name), os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600))
	}
	certificateFile, keyFile = write("tls.crt", "CERTIFICATE", certificate), write("tls.key", "PRIVATE KEY", encodedKey)
	ns.must(run("", "install", "-D", "test/e2e/keycloak/company-realm.json", home+"/data/import/company-realm.json"))

	free := listenOnNode(t)
	address := free.Addr().String()
	ns.must("", free.Close())
	_, port, _ := net.SplitHostPort(address)
	command := exec.Command(home+"/bin/kc.sh", "start", "--optimized", "--import-realm", "--cache=local", "--hostname=https://"+address, "--http-host="+nodeAddress(),
		"--https-port="+port, "--https-certificate-file="+certificateFile, "--https-certificate-key-file="+keyFile)
	command.Env = append(os.Environ(), "JAVA_OPTS_APPEND=-XX:TieredStopAtLevel=1 -Djava.net.preferIPv4Stack=true")
	program, err := testkit.Start(t.Context(), "keycloak", command, dir, func(ctx context.Context) error {
		time.Sleep(time.Second)
		return testkit.Listening(address)(ctx)
	})
	ns.must("", err)
	t.Cleanup(func() {
		_ = program.Stop() // Java exits with its signal's code.
		if t.Failed() {
			log, _ := run("", "sh", "-c", `tail -n 20 "$0"/keycloak-*.log`, dir)
			t.Log(log)
		}
	})
	return "https://" + address + "/realms/company", certificateFile, keyFile
}

// startTracker serves an API that tells the claims of the token that it got, and an MCP server that counts each session's calls.
func startTracker(t *testing.T) string {
	var mu sync.Mutex
	counts, counter, mux := map[string]int{}, sdk.NewServer(&sdk.Implementation{Name: "counter", Version: "1"}, nil), http.NewServeMux()
	claimsOf := func(header http.Header) []byte {
		claims, _ := base64.RawURLEncoding.DecodeString(append(strings.Split(header.Get("Authorization"), "."), "")[1])
		return claims
	}
	counter.AddTool(&sdk.Tool{Name: "count", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		mu.Lock()
		defer mu.Unlock()
		counts[r.Session.ID()]++
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprintf(`{"count": %d, "token": %s}`, counts[r.Session.ID()], claimsOf(r.Extra.Header))}}}, nil
	})
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return counter }, nil))
	mux.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(claimsOf(r.Header)) })
	listener := listenOnNode(t)
	go func() { _ = http.Serve(listener, mux) }()
	return "http://" + listener.Addr().String()
}

// newIngress passes each request to the address that backend gives, on a connection of its own. Like nginx, it tries again if it cannot connect.
func newIngress(backend func() string) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "gateway"})
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (connection net.Conn, err error) {
		err = testkit.Await(ctx, 100*time.Millisecond, func() error {
			connection, err = net.DialTimeout("tcp", backend(), time.Second)
			return err
		})
		return connection, err
	}}
	return proxy
}

// The checks of what each user gets are in keycloak/laptop.py.
func TestLaptopsLogInAtKeycloak(t *testing.T) {
	home := os.Getenv("KEYCLOAK")
	if home == "" {
		t.Skip("run make e2e-keycloak")
	}
	ns, tracker := newNamespace(t), startTracker(t)
	issuer, certificateFile, keyFile := startKeycloak(t, ns, home)
	certificate := ns.must(run("", "cat", certificateFile))
	service := sync.OnceValue(func() string { return ns.field("service/toolcrib-gateway-coding", ".spec.clusterIP") + ":80" })
	// The client wants HTTPS, and follows a server to an issuer at a private address only if the server has one too.
	ingress := listenOnNode(t)
	go func() { _ = http.ServeTLS(ingress, newIngress(service), certificateFile, keyFile) }()
	publicURL := "https://" + ingress.Addr().String()

	ns.kubectl("create", "secret", "generic", "client", "--from-literal=secret=for-this-test")
	oauth := fmt.Sprintf(`caBundle: %q, oauth: {tokenURL: "%s/protocol/openid-connect/token", clientID: toolcrib, clientSecret: {name: client, key: secret},
  audience: tracker, grant: TokenExchange}`, certificate, issuer)
	ns.apply(resource("ToolRunner", "coding", `image: "busybox:stable"`),
		resource("ToolRunner", "tracker", fmt.Sprintf(`http: {baseURL: %q, %s}`, tracker, oauth)),
		resource("ToolRunner", "counter", fmt.Sprintf(`mcpServer: {url: "%s/mcp", %s}`, tracker, oauth)),
		resource("Tool", "shell", "run: {runner: coding, builtin: Shell}"),
		resource("Tool", "deploy", "description: Roll out., run: {runner: coding, command: [echo, deployed]}"),
		resource("Tool", "me", "description: Name the caller., run: {runner: tracker, http: {path: /me}}"),
		resource("Tool", "count", "description: Count., run: {runner: counter, mcp: {tool: count}}"),
		resource("ToolTierPolicy", "coding", fmt.Sprintf(`selector: {}, gateway: {shared: {url: %q, scopes: [tools]}},
  users: {issuer: %q, audience: toolcrib, usernameClaim: preferred_username, caBundle: %q},
  rules: [{name: sre-only, tools: [deploy], when: "!('sre' in caller.groups)", action: Deny}]`, publicURL, issuer, certificate)))
	ns.awaitReady("toolrunners,tooltierpolicies", "--all")
	replicas := ns.sharedGateways()
	service()

	laptop := exec.CommandContext(t.Context(), os.Getenv("CLIENT_PYTHON"), "test/e2e/keycloak/laptop.py", publicURL+"/mcp?session=chat")
	var problems strings.Builder
	laptop.Env, laptop.Stderr = []string{"SSL_CERT_FILE=" + certificateFile}, &problems
	proceed, err := laptop.StdinPipe()
	ns.must("", err)
	output, err := laptop.StdoutPipe()
	ns.must("", err)
	ns.must("", laptop.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line == "midway\n" {
		for _, replica := range replicas {
			ns.check("that each replica has served calls", contains(ns.kubectl("logs", replica.name), `"event":"tool_call"`))
		}
		ns.kubectl("delete", "pod", replicas[0].name, "--force", "--grace-period=0")
		_, _ = io.WriteString(proceed, "killed\n")
	}
	if err := laptop.Wait(); err != nil {
		t.Fatalf("%v: %s", err, problems.String())
	}

	logs := ns.kubectl("logs", "-l", v1alpha1.RunnerLabel, "--tail=-1", "--max-log-requests=20")
	decisions := map[string]string{}
	for line := range strings.Lines(logs) {
		var record struct{ Event, User, Tool, Decision string }
		if json.Unmarshal([]byte(line), &record) == nil && record.Event == "audit" && record.Tool == "deploy" {
			decisions[record.User] = record.Decision
		}
	}
	ns.check("the audit log", equal(fmt.Sprint(decisions), "map[ada:allowed bob:denied]"))
	logs += ns.kubectl("logs", replicas[1].name) + namespace{t, operatorNamespace}.kubectl("logs", "-l", "app.kubernetes.io/instance=toolcrib", "--tail=-1")
	ns.check("a token in a log or a resource", equal(strings.Contains(logs+ns.everything(), "eyJhbGciOiJSUzI1NiI"), false))
}
