// Command bench times Toolcrib's real programs through each interface, in turn
// with any rivals, another build, and the least that each job can cost.
// See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// settings are the command's flags.
type settings struct {
	// programs and baseline are directories of Toolcrib's programs.
	programs, baseline  string
	data, mockURL, tree string
	sizes, clients      numbers
	only                *regexp.Regexp
	duration            time.Duration
	rivals              []rival
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	s := settings{sizes: numbers{10, 117, 1000, 10_000}, clients: numbers{1, 32}, only: regexp.MustCompile("")}
	// Libraries put flags of their own in the default set.
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&s.programs, "programs", "bin", "the `directory` of Toolcrib's programs")
	flags.StringVar(&s.baseline, "baseline", "", "a `directory` of another build's programs, to time beside them")
	flags.StringVar(&s.data, "data", os.Getenv("DATA"), "a `directory` of real tools and queries; without one, they are generated")
	flags.StringVar(&s.tree, "tree", "", "the large `directory` that the file tools search; the default is Go's own source")
	flags.Var(&s.sizes, "tools", "the sizes of the catalogue, as a `list`")
	flags.Var(&s.clients, "clients", "how many clients work at once, as a `list`")
	flags.DurationVar(&s.duration, "time", 500*time.Millisecond, "how long to time each row")
	flags.Func("run", "do only the work whose name matches this `regexp`", func(text string) (err error) {
		s.only, err = regexp.Compile(text)
		return err
	})
	flags.Func("rivals", "a JSON `file` of other gateways and runners to time", func(path string) (err error) {
		s.rivals, err = readRivals(path)
		return err
	})
	flags.StringVar(&s.mockURL, "mock", "", "the `URL` of the mock MCP server that the rivals stand in front of")
	mockAddress := flags.String("serve-mock", "", "only serve the mock MCP server, at this `address`")
	isExecutor := flags.Bool("executor", false, "only run and time the commands that arrive on the standard input")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.

	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case *isExecutor:
		return serveExecutor(os.Stdin, os.Stdout)
	case len(s.sizes) > 1 && (*mockAddress != "" || s.mockURL != "" || s.rivals != nil):
		return errors.New("a mock server and its rivals have one catalogue: give -tools one size")
	case *mockAddress != "":
		return serveMock(ctx, *mockAddress, s.data, s.sizes[0])
	}
	report := newReport(os.Stdout)
	for _, size := range s.sizes {
		if err := (&suite{settings: &s, size: size, report: report}).run(ctx); err != nil {
			return fmt.Errorf("%d tools: %w", size, err)
		}
	}
	return report.err()
}

// numbers is a flag of positive numbers with commas between them.
type numbers []int

func (n *numbers) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*n), "[]"), " ", ",")
}

func (n *numbers) Set(list string) error {
	*n = nil
	for text := range strings.SplitSeq(list, ",") {
		number, err := strconv.Atoi(text)
		if err != nil || number < 1 {
			return fmt.Errorf("%q is not a positive number", text)
		}
		*n = append(*n, number)
	}
	return nil
}
