package cli

import (
	"cmp"
	"fmt"
	"html/template"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib/internal/manifest"
	"github.com/toolcrib/toolcrib/internal/ui"
)

type uiCommand struct {
	src    source
	rank   ranking
	port   uint16
	noOpen bool
}

func newUICommand() *cobra.Command {
	var u uiCommand
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Open a live page of tools, sessions, approvals and changes",
		Long: `Serve one web page on loopback, and open it. It reads and acts with your own
kubeconfig and rights, and updates as things change. With -f, it shows those
files instead. $BROWSER names the program that opens it.`,
		Example: `  toolcrib ui -n agents
  toolcrib ui -f examples/coding
  toolcrib ui --no-open`,
		Args: filesNeedTheirFlag,
		RunE: func(cmd *cobra.Command, _ []string) error { return u.run(cmd) },
	}
	u.src.addFlags(cmd)
	u.rank.addFlags(cmd)
	cmd.Flags().Uint16Var(&u.port, "port", 0, "the port of 127.0.0.1 to serve; by default any that is free")
	cmd.Flags().BoolVar(&u.noOpen, "no-open", false, "print the page's address, and start no browser")
	return cmd
}

func (u *uiCommand) run(cmd *cobra.Command) error {
	options, err := u.options(cmd)
	if err != nil {
		return err
	}
	server, err := ui.Start(options)
	if err != nil {
		return err
	}
	defer server.Close()
	// Taken first, so that an edit made while reading is not missed.
	state := fileState(u.src.paths)
	load := func() {
		quiet, warnings := collectWarnings(cmd.Context(), cmd)
		resources, err := u.src.load(quiet)
		server.ShowFiles(resources, warnings(), err)
	}
	if options.Namespace == nil {
		load()
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	// The address has no scheme, or a click on it would put the secret on a browser's command line, which other users can read.
	fmt.Fprintf(cmd.OutOrStdout(), "Serving until you press Ctrl-C. If no page opens, paste this into a browser, and keep it to yourself:\n\n  %s\n\n", server.Address())
	if !u.noOpen {
		remove, err := openBrowser("http://" + server.Address())
		defer remove()
		if err != nil {
			warn(cmd.ErrOrStderr(), "cannot start a browser: "+err.Error())
		}
	}
	if options.Namespace == nil {
		watchFiles(ctx, u.src.paths, state, load)
	}
	<-ctx.Done()
	return nil
}

func (u *uiCommand) options(cmd *cobra.Command) (ui.Options, error) {
	u.src.compiler()
	pages := &pageSource{uiCommand: u, cmd: cmd}
	o := ui.Options{Source: pages, Where: strings.Join(u.src.paths, ", "), Policy: u.src.policyName, Model: u.src.request, Port: u.port}
	err := cmp.Or(u.src.checkRequest(), u.rank.check(cmd))
	if err != nil {
		return o, err
	}
	if len(u.src.paths) > 0 {
		// A mistake in a file can be fixed while the page shows it, but one in a path cannot.
		_, err := manifest.Files(u.src.paths)
		return o, err
	}
	if o.Namespace, err = u.src.openNamespace(); err != nil {
		return o, orFiles(err)
	}
	kubeconfig, err := u.src.loadingRules().Load()
	if err != nil {
		return o, err
	}
	o.Where, pages.namespace = cmp.Or(u.src.kubeContext, kubeconfig.CurrentContext, o.Namespace.Config.Host), o.Namespace
	return o, nil
}

// openBrowser gives the browser a private file that leads on to the address, so that no command line holds the secret.
func openBrowser(address string) (remove func(), err error) {
	dir, err := os.MkdirTemp("", "toolcrib-ui-")
	if err != nil {
		return func() {}, err
	}
	file := filepath.Join(dir, "open.html")
	page := fmt.Sprintf(`<!doctype html><meta http-equiv="refresh" content="0; url=%[1]s"><title>Toolcrib</title><a href="%[1]s">Open Toolcrib</a>`, template.HTMLEscapeString(address))
	launcher := "xdg-open"
	if runtime.GOOS == "darwin" {
		launcher = "open"
	}
	browser := exec.Command(cmp.Or(os.Getenv("BROWSER"), launcher), file)
	// In a group of its own, a browser that this starts outlasts the Ctrl-C that ends the command.
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err = os.WriteFile(file, []byte(page), 0o600); err == nil {
		err = browser.Start()
	}
	if err == nil {
		go browser.Wait() //nolint:errcheck // The address is printed in case no page opens.
	}
	return func() { _ = os.RemoveAll(dir) }, err
}
