package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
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

// call shows a call and its reply, which must have the status given, and returns the reply's text.
func (a *agent) call(ctx context.Context, tool, arguments string, want call.Status) (string, error) {
	fmt.Printf("%s> %s %s\n", a.session, tool, arguments)
	body := fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, arguments)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+"/v1/call", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if a.session != "" {
		request.Header.Set(gateway.SessionHeader, a.session)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply struct {
		call.ErrorBody
		Text   string
		Status call.Status
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return "", err
	}
	if reply.Error != nil {
		return "", reply.Error
	}
	fmt.Printf("  status: %s\n", reply.Status)
	printAbridged(reply.Text)
	if reply.Status != want {
		return "", fmt.Errorf("%s ended as %s, not %s", tool, reply.Status, want)
	}
	return reply.Text, nil
}

// printAbridged keeps a reply to a few lines of a terminal.
func printAbridged(text string) {
	const edge, width = 3, 150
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
