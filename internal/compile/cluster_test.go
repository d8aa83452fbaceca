package compile_test

import (
	"os"
	"os/exec"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/compile"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// Each way of applying keeps or drops nulls, and rewrites numbers, in its own way.
func TestAClusterGivesTheSameDigestAsFiles(t *testing.T) {
	const file = "testdata/golden.yaml"
	eachObject := func(do func(env *testenv.Env, t *testing.T, object *unstructured.Unstructured) error) func(*testing.T, *testenv.Env) {
		return func(t *testing.T, env *testenv.Env) {
			data, err := os.ReadFile(file)
			env.Must(err)
			objects, err := testenv.Decode(data)
			env.Must(err)
			for _, object := range objects {
				object.SetNamespace(env.Namespace)
				env.Must(do(env, t, object))
			}
		}
	}
	for name, apply := range map[string]func(*testing.T, *testenv.Env){
		"create": eachObject(func(env *testenv.Env, t *testing.T, object *unstructured.Unstructured) error {
			return env.Client.Create(t.Context(), object)
		}),
		"server-side apply": eachObject(func(env *testenv.Env, t *testing.T, object *unstructured.Unstructured) error {
			return env.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"))
		}),
		"typed client": func(t *testing.T, env *testenv.Env) {
			r := golden(t)
			env.Create(&r.Policies[0])
			for i := range r.Tools {
				env.Create(&r.Tools[i])
			}
		},
		"kubectl apply, twice": func(t *testing.T, env *testenv.Env) {
			kubectlApply(t, env, file)
			kubectlApply(t, env, file)
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := testenv.New(t)
			apply(t, env)
			var tools v1alpha1.ToolList
			var stored v1alpha1.ToolTierPolicy
			env.Must(env.Client.List(t.Context(), &tools, client.InNamespace(env.Namespace)))
			env.Must(env.Client.Get(t.Context(), client.ObjectKey{Namespace: env.Namespace, Name: "golden"}, &stored))
			if revision := revise(t, compile.New(), &stored, tools.Items...); revision.Digest != goldenDigest {
				t.Errorf("the digest is %s, of:\n%s", revision.Digest, revision.Encode())
			}
		})
	}
}

func kubectlApply(t *testing.T, env *testenv.Env, file string) {
	kubectl, err := exec.LookPath("kubectl")
	if err != nil {
		t.Skip("kubectl is not installed")
	}
	command := exec.CommandContext(t.Context(), kubectl, "--kubeconfig", env.Kubeconfig(), "--cache-dir", t.TempDir(), "-n", env.Namespace, "apply", "-f", file)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

func TestAClusterKeepsARequestOfAnyShape(t *testing.T) {
	env := testenv.New(t)
	for _, body := range []string{`{"z":[1.0,null,{"b":"$(args.a)"}],"a":{}}`, `"$(args.a)"`, `["$(args.a)"]`, `{"a":false}`} {
		written := &v1alpha1.Tool{}
		objects, err := testenv.Decode([]byte(`{apiVersion: toolcrib.dev/v1alpha1, kind: Tool, metadata: {name: t, namespace: ` + env.Namespace + `}, spec: {description: d,
  inputSchema: {type: object, properties: {a: {}}}, run: {runner: r, http: {method: PUT, path: /, query: {z: 1, a: "$(args.a)"}, body: ` + body + `}}}}`))
		env.Must(err)
		env.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, written))
		env.Must(env.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(objects[0]), client.FieldOwner("test")))
		stored := &v1alpha1.Tool{}
		env.Must(env.Client.Get(t.Context(), client.ObjectKeyFromObject(written), stored))
		want, err := compile.New().Define(written)
		env.Must(err)
		if got, err := compile.New().Define(stored); err != nil || got.Digest != want.Digest {
			t.Errorf("%s was stored as %s: %v", body, stored.Spec.Run.HTTP.Body.Raw, err)
		}
	}
}
