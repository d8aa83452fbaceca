package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// timed returns the rows that a contender gets, and whether the run would fail.
func timed(t *testing.T, c contender) (string, error) {
	var out strings.Builder
	s := &settings{only: regexp.MustCompile(""), duration: time.Millisecond}
	trial := &trial{settings: s, deployment: &deployment{}, report: &report{out: &out}}
	trial.compare(t.Context(), "work", 2, []contender{c})
	return out.String(), trial.report.err()
}

func gatewayAt(t *testing.T, handler http.Handler, listed int) mcpGateway {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newMCPGateway(t.Context(), rival{Name: "rival", URL: server.URL + "/mcp", Search: discoverTools, Call: directCall}, listed)
}

func TestTheMockPassesTheChecks(t *testing.T) {
	// This many take two pages.
	tools, err := loadTools("", 2500)
	if err != nil {
		t.Fatal(err)
	}
	g := gatewayAt(t, newMock(tools), len(tools))
	if rows, err := timed(t, g.calling()); err != nil {
		t.Error(rows)
	}
	if rows, err := timed(t, g.listing()); err != nil || !strings.HasSuffix(rows, " 2500.0\n") {
		t.Error(rows)
	}
}

func TestAWrongReplyIsNeverTimed(t *testing.T) {
	for name, reply := range map[string]string{
		"a protocol error": `{"error":{"code":-32602,"message":"no"}}`,
		"a tool's error":   `{"result":{"isError":true,"content":[{"text":"` + echo.Name + `"}]}}`,
		"another answer":   `{"result":{"content":[{"text":"` + echoMark + `stale"}]}}`,
		"an empty list":    `{"result":{"tools":[]}}`,
		"no JSON":          `busy`,
	} {
		g := gatewayAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get(versionHeader) == "" {
				fmt.Fprint(w, `{"result":{"protocolVersion":"2025-11-25"}}`)
			} else {
				fmt.Fprint(w, reply)
			}
		}), 1)
		for _, c := range []contender{g.searching(unrepeated([]string{"a query"})), g.calling(), g.listing()} {
			if rows, err := timed(t, c); err == nil || !strings.Contains(rows, "FAILED") {
				t.Errorf("%s: got %s", name, rows)
			}
		}
	}
}

func TestOneFailureSpoilsTheRow(t *testing.T) {
	var attempts atomic.Int64
	rows, err := timed(t, sequential(0, func(context.Context) (sample, error) {
		if attempts.Add(1) == 4 {
			return sample{}, errors.New("once")
		}
		return sample{took: time.Second}, nil
	}))
	if err == nil || strings.Contains(rows, "1.00 s") {
		t.Error(rows)
	}
}

func TestQueriesNeverRepeat(t *testing.T) {
	queries, err := loadQueries("")
	if err != nil {
		t.Fatal(err)
	}
	next, seen := unrepeated(queries), map[string]bool{}
	for range 3 * len(queries) {
		seen[next()] = true
	}
	if len(seen) != 3*len(queries) {
		t.Errorf("%d of %d are distinct", len(seen), 3*len(queries))
	}
}
