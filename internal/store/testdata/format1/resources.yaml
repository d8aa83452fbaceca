# The operator made configmaps.json of these resources. Neither file may ever change.
apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata: {name: agents}
spec:
  selector: {}
  serviceAccountNames: [agent]
  reservedTokens: 100
  maxTools: 20
  tiers:
  - {name: edge, full: [grep], compact: [shell], others: Hidden}
  - {name: large, minContextWindow: 128000, others: Full}
  discovery:
    embeddings: {url: "http://127.0.0.1:8080/v1/embeddings", model: mini}
---
apiVersion: toolcrib.dev/v1alpha1
kind: ToolRunner
metadata: {name: box}
spec: {image: busybox}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: search-files}
spec:
  name: grep
  title: Search files
  description: Search files for a regular expression, such as <a & b> or 検索.
  summary: Search files.
  inputSchema:
    type: object
    properties: {pattern: {type: string}, path: {type: string, default: .}, limit: {type: integer, maximum: 100}}
    required: [pattern]
  outputSchemaJSON: '{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"number"}}}'
  annotations: {idempotentHint: true, openWorldHint: false}
  group: files
  priority: High
  readOnly: true
  keywords: [find]
  examples: [where is this used]
  arguments: {validation: Strict, fixed: {limit: 50}}
  run:
    runner: box
    command: [grep, -rnE, "--max-count=$(args.limit)", --, "$(args.pattern)", "$(args.path)"]
    successExitCodes: [1, 0]
    timeout: 30s
    killAfterOutput: 1Mi
    keepOutput: 8Ki
    cache: {ttl: 1m}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: shell}
spec:
  run: {runner: box, builtin: Shell, cache: {prefixes: [{prefix: git log, ttl: 10s}]}}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: count}
spec:
  description: Count the words of a text.
  inputSchema: {type: object, properties: {text: {type: string}}, required: [text]}
  foldInto: {tool: shell, hint: Use wc to count words.}
  run: {runner: box, script: wc -w, stdin: "$(args.text)"}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: issues}
spec:
  description: List issues.
  run: {runner: tracker, mcp: {tool: list_issues}}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: ask}
spec:
  description: Ask the user a question.
