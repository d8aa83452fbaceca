//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// namespace is one test's own, held to the restricted Pod Security level.
type namespace struct {
	testing.TB
	name string
}

func newNamespace(t testing.TB) namespace {
	t.Helper()
	ns := namespace{TB: t}
	ns.name = ns.must(run(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {
		"generateName": "e2e-", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`,
		"kubectl", "create", "-f", "-", "-o", "jsonpath={.metadata.name}"))
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := ns.try("get", "toolrunners,tooltierpolicies,toolsessions,pods,events", "-o", "wide")
			t.Logf("namespace %s:\n%s", ns.name, state)
		}
		ns.kubectl("delete", "namespace", ns.name, "--wait=false")
	})
	ns.eventually("the default service account", func() error {
		_, err := ns.try("get", "serviceaccount", "default")
		return err
	})
	return ns
}

func (ns namespace) must(out string, err error) string {
	ns.Helper()
	if err != nil {
		ns.Fatal(err)
	}
	return out
}

func (ns namespace) check(what string, err error) {
	ns.Helper()
	if err != nil {
		ns.Errorf("%s: %v", what, err)
	}
}

func (ns namespace) try(args ...string) (string, error) {
	return run("", "kubectl", append([]string{"-n", ns.name}, args...)...)
}

func (ns namespace) kubectl(args ...string) string {
	ns.Helper()
	return ns.must(ns.try(args...))
}

func (ns namespace) tryApply(documents ...string) error {
	_, err := run(strings.Join(documents, "\n---\n"), "kubectl", "-n", ns.name, "apply", "-f", "-")
	return err
}

func (ns namespace) apply(documents ...string) {
	ns.Helper()
	ns.must("", ns.tryApply(documents...))
}

// field returns a JSONPath of an object, such as field("pod/a", ".spec.nodeName").
func (ns namespace) field(object, path string) string {
	ns.Helper()
	return ns.kubectl("get", object, "-o", "jsonpath={"+path+"}")
}

func (ns namespace) awaitReady(objects ...string) {
	ns.Helper()
	ns.kubectl(append([]string{"wait", "--for=condition=Ready", "--timeout=" + patience.String()}, objects...)...)
}

func (ns namespace) eventually(what string, check func() error) {
	ns.Helper()
	ns.within(patience, what, check)
}

// promptly is for what must not wait for the kubelet's own refresh, a minute away.
func (ns namespace) promptly(what string, check func() error) {
	ns.Helper()
	ns.within(40*time.Second, what, check)
}

func (ns namespace) within(limit time.Duration, what string, check func() error) {
	ns.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			ns.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

func decode[T any](ns namespace, text string) T {
	ns.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		ns.Fatalf("%v in %q", err, text)
	}
	return value
}

func equal[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func contains(text string, fragments ...string) error {
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			return fmt.Errorf("%q is not in %q", fragment, text)
		}
	}
	return nil
}
