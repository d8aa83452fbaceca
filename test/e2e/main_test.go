//go:build e2e

// Package e2e tests Toolcrib as its users meet it: installed with Helm on the
// cluster that KUBECONFIG names, and driven with kubectl. Run it with `make e2e`.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const operatorNamespace = "toolcrib-e2e"

// The two images differ only in their tags.
var (
	image     = os.Getenv("IMAGE")
	nextImage = os.Getenv("NEXT_IMAGE")
)

// patience only catches a hang. No test asserts on speed.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	log.SetFlags(0)
	if image == "" || nextImage == "" {
		log.Fatal("run these tests with `make e2e`")
	}
	if err := os.Chdir("../.."); err != nil {
		log.Fatal(err)
	}
	// Cleaning up deletes the CRDs, and with them every Tool in the cluster.
	if found, err := run("", "kubectl", "get", "crd", "tools.toolcrib.dev", "--ignore-not-found", "-o", "name"); err != nil {
		log.Fatal(err)
	} else if found != "" {
		log.Fatal("this cluster has Toolcrib's CRDs already: use one that the tests may have to themselves")
	}
	code := 1
	if err := followInstallGuide(); err != nil {
		log.Print(err)
	} else {
		code = m.Run()
	}
	if code != 0 {
		logs, _ := run("", "kubectl", "-n", operatorNamespace, "logs", "-l", "app.kubernetes.io/instance=toolcrib", "--tail=20", "--prefix")
		log.Print(logs)
	}
	if err := removeToolcrib(); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// nodeAddress is where pods reach a server that a test starts, if the tests run on the node's network.
var nodeAddress = sync.OnceValue(func() string {
	address, err := run("", "kubectl", "get", "nodes", "-o", `jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}`)
	if err != nil {
		log.Fatal(err)
	}
	return address
})

// imageValues are the chart's values for an image, as --set takes them.
func imageValues(image string) string {
	colon := strings.LastIndex(image, ":")
	return "image.repository=" + image[:colon] + ",image.tag=" + image[colon+1:]
}

// chartValues also lets the operator reach an identity provider that a test starts.
func chartValues(image string) string {
	return imageValues(image) + ",users.allowedHosts={" + nodeAddress() + "}"
}

func helm(verb, image string) error {
	_, err := run("", "helm", verb, "toolcrib", "charts/toolcrib", "--namespace", operatorNamespace, "--create-namespace", "--set", chartValues(image), "--wait")
	if err != nil {
		return err
	}
	return checkWebhookAnswers()
}

// checkWebhookAnswers requires an answer for the very first pod, if only that its policy does not exist.
func checkWebhookAnswers() error {
	_, err := run(idlePod("probe", optIn), "kubectl", "create", "--namespace", "default", "--dry-run=server", "-f", "-")
	return contains(fmt.Sprint(err), "has no ToolTierPolicy")
}

func removeToolcrib() error {
	_, uninstall := run("", "helm", "uninstall", "toolcrib", "--namespace", operatorNamespace, "--ignore-not-found")
	_, definitions := run("", "kubectl", "delete", "--ignore-not-found", "-k", "config/crd")
	_, namespace := run("", "kubectl", "delete", "namespace", operatorNamespace, "--ignore-not-found")
	return errors.Join(uninstall, definitions, namespace)
}

// run returns a program's standard output, and its standard error in the error.
func run(stdin, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(out)), err
}
