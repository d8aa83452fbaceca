package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/call"
	"github.com/toolcrib/toolcrib/internal/catalog"
	"github.com/toolcrib/toolcrib/internal/gateway"
	"github.com/toolcrib/toolcrib/internal/snapshot"
)

// agent has what an agent's container has: the mount, and the gateway's address.
type agent struct {
	mount, url string
	// session is empty for the pod's own.
	session string
}

func (a *agent) snapshot() (*snapshot.Snapshot, error) { return snapshot.Decode(snapshot.Dir(a.mount)) }

func (a *agent) printView() error {
	s, err := a.snapshot()
	if err != nil {
		return err
	}
	m := s.Manifest
	fmt.Printf("%s, window %d: tier %s, %d of %d tokens, format %s\n", m.Model, m.ContextWindow, m.Tier, m.Tokens, m.Budget, m.Format)
	names := map[catalog.Level][]string{}
	for _, tool := range m.Tools {
		names[tool.Level] = append(names[tool.Level], tool.Name)
	}
	for _, level := range []catalog.Level{catalog.Full, catalog.Compact, catalog.Stub} {
		if len(names[level]) > 0 {
			fmt.Printf("  %-8s %s\n", level, strings.Join(names[level], " "))
		}
	}
	if m.Listed > 0 {
		fmt.Printf("  %-8s %d more, named in discover_tools\n", catalog.Listed, m.Listed)
	}
	if m.Hidden > m.Listed {
		fmt.Printf("  %-8s %d more, found with discover_tools\n", catalog.Hidden, m.Hidden-m.Listed)
	}
	return nil
}

// reply has the fields that the demo reads, of a call's reply or a discovery's.
type reply struct {
	call.ErrorBody
	Text, Job, Result, Approval string
	Status                      call.Status
	Names                       []string
}

func (a *agent) post(ctx context.Context, route, body string) (r reply, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+route, strings.NewReader(body))
	if err != nil {
		return r, err
	}
	if a.session != "" {
		request.Header.Set(gateway.SessionHeader, a.session)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return r, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&r); err != nil {
		return r, err
	}
	if r.Error != nil {
		return r, r.Error
	}
	return r, nil
}

// call shows a call and its reply, which must have the status given, and a text that holds the fragment.
func (a *agent) call(ctx context.Context, tool, arguments string, status call.Status, fragment string) (reply, error) {
	fmt.Printf("%s> %s %s\n", a.session, tool, arguments)
	r, err := a.post(ctx, gateway.CallPath, fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments))
	if err != nil {
		return r, err
	}
	printAbridged(r.Text)
	if r.Status != status || !strings.Contains(r.Text, fragment) {
		return r, fmt.Errorf("%s ended as %s, and should have ended as %s with %q", tool, r.Status, status, fragment)
	}
	return r, nil
}

// canFind returns an error unless the gateway's catalogue has the tools.
func (a *agent) canFind(ctx context.Context, tools ...string) error {
	for _, tool := range tools {
		found, err := a.post(ctx, "/v1/discover", fmt.Sprintf(`{"query": %q}`, tool))
		if err != nil {
			return err
		}
		if !slices.Contains(found.Names, tool) {
			return fmt.Errorf("there is no tool %s", tool)
		}
	}
	return nil
}

// printAbridged keeps a reply to a few lines of a terminal.
func printAbridged(text string) {
	const edge, width = 2, 130
	lines := strings.Split(strings.TrimSpace(text), "\n")
	for i, line := range lines {
		switch {
		case i < edge || i >= len(lines)-edge:
			if len([]rune(line)) > width {
				line = string([]rune(line)[:width]) + "…"
			}
			fmt.Println("  |", line)
		case i == edge:
			fmt.Printf("  (%d more lines)\n", len(lines)-2*edge)
		}
	}
}
