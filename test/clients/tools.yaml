# What the clients call. Each test serves a copy, which it may edit.
apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata: {name: clients}
spec:
  selector: {}
  tiers:
  - {name: only, minContextWindow: 0, full: [shell, weather], others: Hidden}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: shell}
spec:
  run: {runner: main, builtin: Shell}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: weather}
spec:
  description: Give the forecast.
  inputSchema: {type: object, properties: {report: {type: string}}, required: [report]}
  outputSchema: {type: object, properties: {sky: {type: string}}, required: [sky]}
  run: {runner: main, command: [printf, --, "%s", "$(args.report)"]}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: greet}
spec:
  description: Say hello to somebody.
  readOnly: true
  inputSchema: {type: object, properties: {who: {type: string}}, required: [who]}
  run: {runner: main, script: 'echo "Hello, $ARG_WHO"'}
