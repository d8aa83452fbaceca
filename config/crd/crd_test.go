package crd_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/toolcrib/toolcrib/config/crd"
	"github.com/toolcrib/toolcrib/controllers/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A client-side apply keeps a copy of the whole object in an annotation.
func TestEachDefinitionAppliesClientSide(t *testing.T) {
	files, err := fs.Glob(crd.Files, "*.yaml")
	if err != nil || len(files) != 5 {
		t.Fatalf("found %v (%v), want five definitions", files, err)
	}
	for _, file := range files {
		data, _ := crd.Files.ReadFile(file)
		copied, err := yaml.YAMLToJSON(data)
		if limit := validation.TotalAnnotationSizeLimitB / 2; err != nil || len(copied) > limit {
			t.Errorf("%s is %d bytes as JSON (%v), want at most %d", file, len(copied), err, limit)
		}
	}
}

const (
	tool   = "Tool"
	policy = "ToolTierPolicy"
	runner = "ToolRunner"
)

func decode(env *testenv.Env, kind, name, spec string) *unstructured.Unstructured {
	objects, err := testenv.Decode(fmt.Appendf(nil, "{apiVersion: toolcrib.dev/v1alpha1, kind: %s, metadata: {name: %q, namespace: %s}, spec: {%s}}",
		kind, name, env.Namespace, spec))
	env.Must(err)
	return objects[0]
}

// try asks the API server about a resource, and returns it as it would be stored.
func try(t *testing.T, env *testenv.Env, kind, name, spec string) (*unstructured.Unstructured, error) {
	t.Helper()
	object := decode(env, kind, name, spec)
	return object, env.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict"))
}

func run(fields string) string { return "description: d, run: {runner: r, " + fields + "}" }

func api(fields string) string { return "http: {baseURL: 'http://h', " + fields + "}" }

const oauth = "oauth: {tokenURL: 'https://h/token', clientID: c, clientSecret: {name: s, key: k}}"

func withUsers(issuer, url string) string {
	return fmt.Sprintf("selector: {}, users: {issuer: %q, audience: a}, gateway: {shared: {url: %q}}", issuer, url)
}

func expression(fields string) string { return "selector: {matchExpressions: [{" + fields + "}]}" }

func prefixed(length int) string { return strings.Repeat("p", length) + "/a" }

var long = strings.Repeat("n", 41)

// rules has, for each rule, a resource that breaks it and the nearest one that does not.
var rules = []struct{ kind, message, bad, good, badName string }{
	{tool, "set spec.name", "description: d", "description: d", "a.b"},
	{tool, "set description", "run: {runner: r, script: s}", "run: {runner: r, builtin: Shell}", ""},
	{tool, "inputSchema or inputSchemaJSON", "description: d, inputSchema: {}, inputSchemaJSON: '{}'", "description: d, inputSchema: {type: object}", ""},
	{tool, "outputSchema or outputSchemaJSON", "description: d, outputSchema: {}, outputSchemaJSON: '{}'", "description: d, outputSchemaJSON: '{}'", ""},
	{tool, "remove the input schema", "inputSchema: {}, " + run("builtin: Read"), "inputSchema: {}, " + run("script: s"), ""},
	{tool, "exactly one of", run("script: s, command: [c]"), run("command: [c]"), ""},
	{tool, "exactly one of", run(""), run("mcp: {tool: t}"), ""},
	{tool, "stdin needs", run("builtin: Shell, stdin: s"), run("script: s, stdin: s"), ""},
	{tool, "is for the Shell builtin", run("script: s, cache: {prefixes: [{prefix: p, ttl: 1s}]}"), run("builtin: Shell, cache: {prefixes: [{prefix: p, ttl: 1s}]}"), ""},
	{tool, "set ttl for", run("script: s, cache: {}"), run("script: s, cache: {ttl: 1m30s}"), ""},
	{tool, "is literal", run("command: ['$(args.a)']"), run("command: [c, '$(args.a)']"), ""},
	{tool, "positive duration", run("script: s, timeout: '30'"), run("script: s, timeout: 1.5h"), ""},
	{tool, "positive duration", run("script: s, cache: {ttl: 0s}"), run("script: s, cache: {ttl: 1ms}"), ""},
	{tool, "thousandths of a byte", run("script: s, keepOutput: 16m"), run("script: s, keepOutput: 16Mi, killAfterOutput: 4096"), ""},
	{runner, "thousandths of a byte", "image: i, limits: {memory: 512m}", "image: i, limits: {memory: 512M}", ""},
	{policy, "at most 40 characters", "selector: {}", "selector: {}", long},
	{policy, "no dot", "selector: {}", "selector: {}", "a.b"},
	{policy, "matchLabels as a namespace's", "selector: {}, allowedNamespaces: {matchLabels: {a: 'b*'}}", "selector: {}, allowedNamespaces: {}", ""},
	{policy, "matchExpressions as a namespace's", "selector: {}, allowedNamespaces: {matchExpressions: [{key: a/, operator: Exists}]}", "selector: {}, allowedNamespaces: {matchExpressions: [{key: a, operator: Exists}]}", ""},
	{policy, "no user, password or query", withUsers("https://h?a", "https://h"), withUsers("https://h/realms/a", "https://h/"), ""},
	{policy, "with no path", withUsers("https://h", "https://h/mcp"), withUsers("https://h", "http://[::1]:8080"), ""},
	{policy, "needs users", "selector: {}, gateway: {shared: {url: 'https://h'}}", "selector: {}, gateway: {}", ""},
	{policy, "spec.selector: Required", "", "selector: {matchLabels: {a: b}}", ""},
	{policy, "In or NotIn with values", expression("key: a, operator: in, values: [b]"), expression("key: a, operator: In, values: [b]"), ""},
	{policy, "In or NotIn with values", expression("key: a, operator: NotIn, values: []"), expression("key: a, operator: Exists, values: []"), ""},
	{policy, "In or NotIn with values", expression("key: a, operator: Exists, values: [b]"), expression("key: a, operator: DoesNotExist"), ""},
	{policy, "key and values of matchExpressions", expression("key: a/, operator: Exists"), expression("key: example.com/A_b, operator: Exists"), ""},
	{policy, "key and values of matchExpressions", expression("key: a, operator: In, values: ['b,c']"), expression("key: a, operator: In, values: [b, '']"), ""},
	{policy, "write matchLabels", "selector: {matchLabels: {a=b: ''}}", "selector: {matchLabels: {example.com/a: ''}}", ""},
	{policy, "write matchLabels", "selector: {matchLabels: {a: 'b*'}}", "selector: {matchLabels: {a: B-1.c_d}}", ""},
	{policy, "before the slash", "selector: {matchLabels: {" + prefixed(254) + ": b}}", "selector: {matchLabels: {" + prefixed(253) + ": b}}", ""},
	{policy, "before the slash", expression("operator: Exists, key: " + prefixed(254)), expression("operator: Exists, key: " + prefixed(253)), ""},
	{policy, "its own minContextWindow", "selector: {}, tiers: [{name: a}, {name: b}]", "selector: {}, tiers: [{name: a}, {name: b, minContextWindow: 1}]", ""},
	{policy, "not both", "selector: {}, tiers: [{name: a, full: [t], compact: [t]}]", "selector: {}, tiers: [{name: a, full: [t], compact: [u]}]", ""},
	{policy, "from 1s to 744h", "selector: {}, rateLimits: [{calls: 1, per: 1d}]", "selector: {}, rateLimits: [{calls: 1, per: 24h}]", ""},
	{policy, "from 0s to 10m", "selector: {}, approvals: {wait: 11m}", "selector: {}, approvals: {wait: 0s}", ""},
	{policy, "from 1m to 168h", "selector: {}, approvals: {expires: 1s}", "selector: {}, approvals: {expires: 1m}", ""},
	{policy, "a URL that is a secret", "selector: {}, approvals: {notify: {}}", "selector: {}, approvals: {notify: {url: 'https://h/a'}}", ""},
	{policy, "revision's number", "selector: {}, pinnedRevision: latest", "selector: {}, pinnedRevision: '7'", ""},
	{policy, "12 digits", "selector: {}, pinnedRevision: 'sha256:abc'", "selector: {}, pinnedRevision: 'sha256:0123456789ab'", ""},
	{policy, "the chart's embeddings server", "selector: {}, discovery: {embeddings: {model: m}}", "selector: {}, discovery: {embeddings: {}}", ""},
	{policy, "the decision model's url", "selector: {}, discovery: {decisionModel: {}}", "selector: {}, discovery: {decisionModel: {url: 'http://h'}}", ""},
	{policy, "put a key in apiKey", "selector: {}, discovery: {embeddings: {url: 'https://u:p@h/e'}}", "selector: {}, discovery: {embeddings: {url: 'http://h:80/@e'}}", ""},
	{runner, "at most 40 characters", "image: i", "image: i", long},
	{runner, "set image", "mcpServer: {command: [c]}", "mcpServer: {url: 'https://h/mcp'}", ""},
	{runner, "remove sizeLimit", "image: i, workspace: {claimName: c, sizeLimit: 1Gi}", "image: i, workspace: {sizeLimit: 1Gi}", ""},
	{runner, "they are the operator's", "image: i, podMetadata: {labels: {toolcrib.dev/session: s}}", "image: i, podMetadata: {labels: {team: s}}", ""},
	{runner, "at least a second", "image: i, workspace: {idleTimeout: 1ms}", "image: i, workspace: {idleTimeout: 1s}", ""},
	{runner, "at least a second", "image: i, workspace: {storage: {size: 1Gi, retain: 0s}}", "image: i, workspace: {storage: {size: 1Gi, retain: 1h}}", ""},
	{runner, "a volume of its own", "image: i, workspace: {storage: {size: 1Gi}, claimName: c}", "image: i, workspace: {storage: {size: 1Gi}}", ""},
	{runner, "use claimName", "image: i, workspace: {storage: {size: 1Gi}, scope: Shared}", "image: i, workspace: {storage: {size: 1Gi}, scope: Pod}", ""},
	{runner, "or url for", "image: i, mcpServer: {command: [c], url: 'http://h'}", "image: i, mcpServer: {command: [c]}", ""},
	{runner, "headers need a url", "image: i, mcpServer: {command: [c], headers: [{name: h, value: v}]}", "mcpServer: {url: 'http://h', headers: [{name: h, value: v}]}", ""},
	{runner, "put credentials in headers", "mcpServer: {url: 'ftp://h'}", "mcpServer: {url: 'http://h'}", ""},
	{runner, "secretKeyRef or both", "mcpServer: {url: 'http://h', headers: [{name: h}]}", "mcpServer: {url: 'http://h', headers: [{name: h, secretKeyRef: {name: s, key: k}}]}", ""},
	{runner, "query or {variable}", "http: {baseURL: 'https://h/v1?key=k'}", "http: {baseURL: 'https://h:8443/v1/'}", ""},
	{runner, "set image", "http: {baseURL: 'http://h'}, mcpServer: {command: [c]}", "http: {baseURL: 'http://h'}, mcpServer: {url: 'http://h'}", ""},
	{runner, "as PEM", api("caBundle: LS0t"), api("caBundle: '-----BEGIN CERTIFICATE-----'"), ""},
	{runner, "a path that starts with /", api("openapi: {url: openapi.json}"), api("openapi: {url: /openapi.json}"), ""},
	{runner, "url or configMapKeyRef", api("openapi: {}"), api("openapi: {configMapKeyRef: {name: c, key: k}}"), ""},
	{runner, "set serviceAccountName", api("serviceAccountToken: true"), "serviceAccountName: a, " + api("serviceAccountToken: true"), ""},
	{runner, "oauth or serviceAccountToken", "serviceAccountName: a, " + api("serviceAccountToken: true, "+oauth), api(oauth), ""},
	{runner, "import needs a source", "http: {baseURL: 'http://h'}, import: {}", "http: {baseURL: 'http://h', openapi: {url: /o}}, import: {}", ""},
	{runner, "at least a second, such as 10m", "mcpServer: {url: 'http://h'}, import: {interval: 10ms}", "mcpServer: {url: 'http://h'}, import: {interval: 1s}", ""},
	{runner, "oauth need a url", "image: i, mcpServer: {command: [c], " + oauth + "}", "mcpServer: {url: 'http://h', " + oauth + "}", ""},
	{tool, "exactly one of", run("mcp: {tool: t}, http: {path: /}"), run("http: {path: /, query: {page: 1}, body: '$(args.body)'}"), ""},
	{runner, "secretName or configMapName", "image: i, mounts: [{mountPath: /m}]", "image: i, mounts: [{mountPath: /m, configMapName: c}]", ""},
	{runner, "the runner's own", "image: i, mounts: [{mountPath: /var/run/toolcrib-runner/x, secretName: s}]", "image: i, mounts: [{mountPath: /var/run/secrets/x, secretName: s}]", ""},
	{runner, "the runner's own", "image: i, mounts: [{mountPath: /workspace, secretName: s}]", "image: i, mounts: [{mountPath: /workspace-data, secretName: s}]", ""},
}

func TestRulesRefuseWithTheFix(t *testing.T) {
	env := testenv.New(t)
	var said strings.Builder
	for _, rule := range rules {
		if _, err := try(t, env, rule.kind, "good", rule.good); err != nil {
			t.Errorf("%s {%s} is refused: %v", rule.kind, rule.good, err)
		}
		_, err := try(t, env, rule.kind, cmp.Or(rule.badName, "bad"), rule.bad)
		if err == nil || !strings.Contains(err.Error(), rule.message) {
			t.Errorf("%s {%s} gave %v, want %q", rule.kind, rule.bad, err, rule.message)
		}
		fmt.Fprintln(&said, err)
	}
	session := decode(env, "ToolSession", "s", "runner: r, policy: p, serviceAccountName: a")
	env.Create(session)
	fmt.Fprintln(&said, env.Client.Patch(t.Context(), session, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"policy": "other"}}`))))
	approval := decode(env, "ToolApproval", "a", "expiresAt: '2030-01-01T00:00:00Z', decision: {approved: true, by: b}, "+
		"call: {policy: p, rule: r, serviceAccountName: a, pod: p, sessionUID: s, tool: t, digest: d, arguments: '{}'}")
	env.Create(approval)
	merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
	env.Must(env.Client.Status().Patch(t.Context(), approval, merge(`{"status": {"usedBy": "first"}}`)))
	fmt.Fprintln(&said, env.Client.Status().Patch(t.Context(), approval, merge(`{"status": {"usedBy": "second"}}`)),
		env.Client.Patch(t.Context(), approval, merge(`{"spec": {"call": {"tool": "u"}, "expiresAt": "2031-01-01T00:00:00Z", "decision": null}}`)))
	for _, message := range messages(t) {
		if !strings.Contains(said.String(), message) {
			t.Errorf("no case breaks the rule %q", message)
		}
	}
}

// messages returns those of every CEL rule.
func messages(t *testing.T) (all []string) {
	files, _ := fs.Glob(crd.Files, "*.yaml")
	for _, file := range files {
		data, _ := crd.Files.ReadFile(file)
		text, _ := yaml.YAMLToJSON(data)
		for _, match := range regexp.MustCompile(`"message":("(?:[^"\\]|\\.)*"),"rule"`).FindAllSubmatch(text, -1) {
			var message string
			if err := json.Unmarshal(match[1], &message); err != nil {
				t.Fatal(err)
			}
			all = append(all, message)
		}
	}
	if len(all) == 0 {
		t.Fatal("found no rule")
	}
	return all
}

// One stored resource that the Go types cannot read would stop the operator's
// list of its kind, for every namespace.
func TestNothingIsStoredThatTheOperatorCannotRead(t *testing.T) {
	env := testenv.New(t)
	places := []struct{ kind, spec, good string }{
		{tool, run("script: s, keepOutput: %s"), "64Ki"},
		{tool, run("script: s, timeout: %s"), "1s"},
		{policy, "selector: {}, reservedTokens: %s", "100"},
		{policy, "selector: {}, gateway: {resources: {limits: {cpu: %s}}}", "'0.5'"},
		{runner, "image: i, replicas: %s", "3"},
		{runner, "image: i, limits: {memory: %s}", "'129e6'"},
		{runner, "image: i, env: [{name: e, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: %s}}}]", "1m"},
		{runner, "image: i, egress: {rules: [{ports: [{port: %s}]}]}", "443"},
		{runner, "image: i, egress: {rules: [{ports: [{port: %s}]}]}", "https"},
		{runner, "image: i, placement: {tolerations: [{tolerationSeconds: %s}]}", "60"},
	}
	for _, place := range places {
		if _, err := try(t, env, place.kind, "good", fmt.Sprintf(place.spec, place.good)); err != nil {
			t.Errorf("%s is refused: %v", place.good, err)
		}
		for _, value := range []string{"'1e1.5'", "'1e99999999999999999999'", "99999999999", "-99999999999", "1.5", "9223372036854775808", "1.0e+30", "9999999999999h"} {
			spec := fmt.Sprintf(place.spec, value)
			stored, err := try(t, env, place.kind, "odd", spec)
			if err != nil {
				continue
			}
			typed, err := env.Client.Scheme().New(stored.GroupVersionKind())
			env.Must(err)
			data, err := stored.MarshalJSON()
			env.Must(err)
			if err := json.Unmarshal(data, typed); err != nil {
				t.Errorf("%s {%s} is stored, but: %v", place.kind, spec, err)
			}
		}
	}
}

// The API server also limits what the rules cost as they run.
func TestTheLargestPolicyIsWithinTheRulesBudget(t *testing.T) {
	list := func(count int, format string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, ", ")
	}
	key := strings.Repeat("p", 253) + "/k%062d"
	spec := fmt.Sprintf("selector: {matchLabels: {%s}, matchExpressions: [%s]}, tiers: [%s]",
		list(32, key+": v%062[1]d"),
		list(32, "{key: "+key+", operator: In, values: ["+list(256, "v%062d")+"]}"),
		list(16, "{name: t%d, minContextWindow: %[1]d, full: ["+list(128, "f%063d")+"], compact: ["+list(128, "c%063d")+"]}"))
	if _, err := try(t, testenv.New(t), policy, "largest", spec); err != nil {
		t.Errorf("%.1000s", err)
	}
}

// To kstatus, and so to Flux and to `helm --wait`, a resource with no observedGeneration is ready.
func TestANewResourceIsNotYetObserved(t *testing.T) {
	env := testenv.New(t)
	for kind, spec := range map[string]string{tool: "description: d", policy: "selector: {}", runner: "image: i"} {
		created := decode(env, kind, "new", spec)
		env.Create(created)
		env.Must(env.Client.Get(t.Context(), client.ObjectKeyFromObject(created), created))
		if observed, found, _ := unstructured.NestedInt64(created.Object, "status", "observedGeneration"); !found || observed == created.GetGeneration() {
			t.Errorf("a new %s has the status %v", kind, created.Object["status"])
		}
	}
}
