# Two tools, written by hand, for a REST API. Only the runner holds the token.
#
#   kubectl create secret generic tracker --from-literal=token="$TOKEN"
#   kubectl apply -f examples/rest
apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata:
  name: tracker
spec:
  http:
    baseURL: https://tracker.example.com/api
    headers:
      - name: Authorization
        value: "Bearer "
        secretKeyRef: {name: tracker, key: token}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: find-tickets
  labels: {toolset: tracker}
spec:
  name: find_tickets
  description: Find open tickets, newest first.
  inputSchema:
    type: object
    properties:
      text: {type: string, description: Words in the title or the comments.}
      labels: {type: array, items: {type: string}}
  run:
    runner: tracker
    http:
      path: /tickets
      query: {state: open, q: $(args.text), labels: $(args.labels|comma)}
    jq: map({id, title})
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: comment
  labels: {toolset: tracker}
spec:
  description: Add a comment to a ticket.
  inputSchema:
    type: object
    required: [id, text]
    properties:
      id: {type: string}
      text: {type: string}
      notify: {type: boolean, description: Whether to email the ticket's author.}
  run:
    runner: tracker
    http:
      method: POST
      path: /tickets/$(args.id)/comments
      query: {notify: $(args.notify)}
      body: {text: $(args.text)}
---
apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata:
  name: tracker
spec:
  selector:
    matchLabels: {toolset: tracker}
