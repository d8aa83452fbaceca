package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/toolcrib/toolcrib/api/v1alpha1"
	"github.com/toolcrib/toolcrib/controllers/testenv"
	"github.com/toolcrib/toolcrib/internal/call"
)

const trackerDocument = `openapi: 3.0.3
info: {title: Tracker, version: "1"}
paths:
  /tickets:
    get: {operationId: list_tickets, summary: List the open tickets., responses: {"200": {description: The tickets.}}}
  /tickets/{id}:
    delete:
      operationId: delete_ticket
      summary: Delete a ticket.
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      responses: {"200": {description: It is gone.}}
`

const trackerRunner = `apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata: {name: tracker}
spec:
  http: {baseURL: %q, openapi: {url: /openapi.yaml}}
  import: {labels: {toolset: coding}}
`

// deletionRule has a call wait only briefly, so that the demo can approve it and then repeat it.
const deletionRule = `{"spec": {"approvals": {"wait": "2s"}, "rules": [{"name": "deletions", "tools": ["delete_*"], "action": "Ask"}]}}`

// tracker is a small REST API with one ticket.
type tracker struct{ deleted atomic.Bool }

func (t *tracker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Method + " " + r.URL.Path {
	case "GET /openapi.yaml":
		_, _ = io.WriteString(w, trackerDocument)
	case "GET /tickets":
		_, _ = io.WriteString(w, `[{"id": 7, "title": "Fix the greeting"}]`)
	case "DELETE /tickets/7":
		t.deleted.Store(true)
		_, _ = io.WriteString(w, `{"deleted": 7}`)
	default:
		http.NotFound(w, r)
	}
}

func importAPI(ctx context.Context, c *cluster, small *agent) error {
	heading("One runner imports a REST API's tools from its OpenAPI document")
	api := &tracker{}
	server := httptest.NewServer(api)
	defer server.Close()

	// The rule comes first, so that the new tools are never granted without it.
	policy := &v1alpha1.ToolTierPolicy{}
	policy.Name = example
	if err := c.api.Patch(ctx, policy, client.RawPatch(types.MergePatchType, []byte(deletionRule))); err != nil {
		return err
	}
	manifest := fmt.Sprintf(trackerRunner, server.URL)
	fmt.Print(manifest)
	runner, err := testenv.Decode([]byte(manifest))
	if err != nil {
		return err
	}
	if err := c.api.Create(ctx, runner[0]); err != nil {
		return err
	}
	if err := c.startSpare(ctx, "tracker", "tracker-1"); err != nil {
		return err
	}
	if err := await(ctx, "the imported tools", func() error { return small.canFind(ctx, "list_tickets", "delete_ticket") }); err != nil {
		return err
	}
	if _, err := small.call(ctx, "list_tickets", `{}`, call.OK, "Fix the greeting"); err != nil {
		return err
	}
	return approveDeletion(ctx, c, small, api)
}

func approveDeletion(ctx context.Context, c *cluster, small *agent, api *tracker) error {
	heading("A rule holds each deletion until a person approves it")
	held, err := small.call(ctx, "delete_ticket", `{"id": 7}`, call.PendingApproval, "approv")
	if err != nil {
		return err
	}
	if api.deleted.Load() {
		return errors.New("the call ran before it was approved")
	}
	if err := c.toolcrib(ctx, "Approved", "approve", held.Approval); err != nil {
		return err
	}
	_, err = small.call(ctx, "delete_ticket", `{"id": 7}`, call.OK, "deleted")
	return err
}
