package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/cmdline"
	"github.com/toolcrib/toolcrib/internal/podspec"
	"github.com/toolcrib/toolcrib/internal/runner/server"
)

// calls is what `toolcrib calls` and `toolcrib cancel` run in a runner's pod. It prints a line of JSON for each call.
func calls(args []string) error {
	flags := flag.NewFlagSet("calls", flag.ContinueOnError)
	state := flags.String("state", podspec.StateDir, "the `directory` in which install left the pod's key")
	address := flags.String("address", fmt.Sprint("127.0.0.1:", podspec.RunnerPort), "the `address` of the runner")
	follow := flags.Bool("follow", false, "print each change too, until the standard input ends")
	cancel := flags.String("cancel", "", "cancel the call with this `ID` instead, and print whether there was one")
	if err := cmdline.Parse(flags, args); err != nil {
		return err
	}
	key, err := loadKey(*state)
	if err != nil {
		return err
	}
	own, out := ownRunner{"http://" + *address + server.CallsPath, server.OwnerProof(key)}, json.NewEncoder(os.Stdout)
	if *cancel != "" {
		var found bool
		if err := own.ask(http.MethodDelete, url.PathEscape(*cancel), &found); err != nil {
			return err
		}
		return out.Encode(found)
	}
	following, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		if *follow {
			// Nothing else ends a program whose exec has lost its client.
			_, _ = io.Copy(io.Discard, os.Stdin)
		}
	}()
	return own.print(following, out)
}

type ownRunner struct{ url, proof string }

// print prints the calls, and then each change until ctx ends.
func (o ownRunner) print(ctx context.Context, out *json.Encoder) error {
	type version struct {
		id, status, approval string
		decision             call.Verdict
	}
	for printed := map[version]bool{}; ; {
		var records []call.Record
		if err := o.ask(http.MethodGet, "", &records); err != nil {
			return err
		}
		current := map[version]bool{}
		for _, r := range records {
			v := version{r.ID, r.Status, r.Approval, r.Decision}
			if current[v] = true; printed[v] {
				continue
			}
			if err := out.Encode(r); err != nil {
				return err
			}
		}
		printed = current
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// direct takes no proxy from the pod's environment.
var direct = &http.Client{Transport: &http.Transport{}, Timeout: 30 * time.Second}

func (o ownRunner) ask(method, id string, answer any) error {
	request, err := http.NewRequest(method, o.url+id, nil)
	if err != nil {
		return err
	}
	request.Header.Set(server.OwnerHeader, o.proof)
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the runner answered %s", response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
