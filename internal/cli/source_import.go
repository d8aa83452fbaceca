package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/internal/compile"
	"github.com/toolcrib/toolcrib/internal/gateway/local"
	"github.com/toolcrib/toolcrib/internal/importer/review"
	"github.com/toolcrib/toolcrib/internal/manifest"
)

// imports lists the servers of the files' runners, as the operator would.
type imports struct {
	// fetch is --fetch. runsTools is set instead by a command that starts the servers anyway.
	fetch, runsTools bool
	// workspace is where a server starts. It defaults to the current folder.
	workspace string
	// listed is by runner, so that an edit of the files does not start every server again.
	listed map[string]*listedRunner
}

type listedRunner struct {
	spec    local.Spec
	listing *review.Listing
	err     error
	// warnings are about the values that the runner lacks, which may be why it failed.
	warnings bytes.Buffer
}

func (im *imports) addFetchFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&im.fetch, "fetch", false, "with -f, start or call the servers whose tools the runners import")
}

// addImports gives the resources the Tools of their runners' imports.
func (im *imports) addImports(cmd *cobra.Command, r *manifest.Resources) error {
	var runners []*v1alpha1.ToolRunner
	for i := range r.Runners {
		runner := &r.Runners[i]
		// Files that were saved from a cluster hold the Tools that were accepted there.
		if runner.Spec.Import == nil || slices.ContainsFunc(r.Tools, func(tool v1alpha1.Tool) bool { return review.IsImported(runner, &tool) }) {
			continue
		}
		if err := review.Check(runner.Spec.Import); err != nil {
			return fmt.Errorf("%s%w", locate(r, manifest.RunnerKind, runner.Name, compile.FieldOf(err)), err)
		}
		runners = append(runners, runner)
	}
	if !im.fetch && !im.runsTools {
		for _, runner := range runners {
			warn(cmd.ErrOrStderr(), fmt.Sprintf("the tools that runner %q imports are left out: --fetch lists its server", runner.Name))
		}
		return nil
	}
	if err := im.listServers(cmd.Context(), r, runners); err != nil {
		return err
	}
	for _, runner := range runners {
		listed := im.listed[runner.Name]
		if listed.err == nil {
			im.addImported(cmd.ErrOrStderr(), r, runner, listed.listing)
			continue
		}
		_, _ = listed.warnings.WriteTo(cmd.ErrOrStderr())
		failure := fmt.Errorf("%scannot import its tools: %w", locate(r, manifest.RunnerKind, runner.Name, "import"), listed.err)
		if !im.runsTools {
			return failure
		}
		// One server that is down should not take the others' tools with it.
		warn(cmd.ErrOrStderr(), failure.Error())
	}
	return nil
}

// listServers starts the servers that have not been listed as they are now, all at once.
func (im *imports) listServers(ctx context.Context, r *manifest.Resources, runners []*v1alpha1.ToolRunner) error {
	if len(runners) == 0 {
		return nil
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	known, noTools := im.listed, &compiled{Resources: r, Policy: manifest.EveryTool(r.Namespace), Revision: &compile.Revision{}}
	im.listed = map[string]*listedRunner{}
	var listing sync.WaitGroup
	for _, runner := range runners {
		next := &listedRunner{}
		next.spec, im.listed[runner.Name] = localSpec(&next.warnings, noTools, runner.Name), next
		findDocument(&next.warnings, runner, next.spec)
		if last := known[runner.Name]; last != nil && last.err == nil && reflect.DeepEqual(last.spec, next.spec) {
			next.listing = last.listing
			continue
		}
		listing.Go(func() {
			source, err := local.List(ctx, cmp.Or(im.workspace, "."), runner.Name, next.spec)
			if next.err = err; err == nil {
				next.listing, next.err = review.Convert(source)
			}
		})
	}
	listing.Wait()
	if ctx.Err() != nil {
		return errors.New("interrupted while the servers were listed")
	}
	return nil
}

// findDocument points a runner at the file that stands in for its ConfigMap's key outside a cluster.
func findDocument(warnings io.Writer, runner *v1alpha1.ToolRunner, spec local.Spec) {
	if api := runner.Spec.HTTP; api != nil && api.OpenAPI != nil && api.OpenAPI.ConfigMapKeyRef != nil {
		variable := strings.Replace(secretVariable((*v1alpha1.SecretKey)(api.OpenAPI.ConfigMapKeyRef)), "SECRET", "CONFIGMAP", 1)
		spec.Config.HTTP.OpenAPIFile = cmp.Or(os.Getenv(variable), spec.Config.HTTP.OpenAPIFile)
		warn(warnings, fmt.Sprintf("outside a cluster, runner %q reads its OpenAPI document from the file that %s names", runner.Name, variable))
	}
}

func (im *imports) addImported(warnings io.Writer, r *manifest.Resources, runner *v1alpha1.ToolRunner, listing *review.Listing) {
	spec := runner.Spec.Import
	if spec.Accept != "" && spec.Accept != listing.Digest && spec.Updates != v1alpha1.UpdatesAutomatic {
		mismatch := fmt.Sprintf("runner %q lists %s, which is not what its accept names", runner.Name, listing.Digest)
		// A person may look at tools that nobody has reviewed, but a model may not.
		if im.runsTools {
			warn(warnings, mismatch+", so its tools are left out: set accept to that digest once you have reviewed it")
			return
		}
		warn(warnings, mismatch+": a model would not get these tools")
	}
	plan := review.Make(runner, listing, listing, r.Tools)
	for _, line := range plan.Skipped {
		warn(warnings, fmt.Sprintf("runner %q skipped %s", runner.Name, line))
	}
	r.Tools, runner.Status.Import = append(r.Tools, plan.Tools...), &v1alpha1.ImportStatus{Instructions: listing.Instructions}
}
