# These resources have a pinned digest. They use every field of a Tool, and all
# that an API server or kubectl might store differently from how it is written.
apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata: {name: golden}
spec:
  selector: {}
  reservedTokens: 100
  maxTools: 40
  tiers:
    - {name: large, minContextWindow: 128000, others: Full}
    - {name: edge, full: [shell, read], compact: [grep]}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: grep, labels: {toolset: coding}}
spec:
  title: Grep <files> & more
  description: "Search files, 文件 too.\u2028Prints <b>matches</b>."
  summary: Search files.
  inputSchema:
    type: object
    required: [pattern]
    properties:
      pattern: {type: string, description: "a < b && c", default: null}
      ratio: {type: number, maximum: 1.0, minimum: 1e-7, multipleOf: 0.10}
      big: {type: integer, maximum: 9007199254740993, minimum: -1e21}
      mode: {enum: [fast, null], examples: [{inner: null, kept: 1}]}
      root: {type: string}
      empty: {}
  outputSchema: {type: object, description: "<lines>", properties: {lines: {type: array, default: []}}}
  group: files
  priority: High
  readOnly: true
  annotations: {openWorldHint: false}
  keywords: [regex, find]
  examples: [where is this used]
  arguments: {validation: Strict, fixed: {root: /srv, extra: {b: 2.0, a: null}}}
  run:
    runner: coding
    command: [grep, -r, --, "$(args.pattern)", "$(args.root)"]
    stdin: "$(args.pattern)"
    successExitCodes: [1, 0]
    timeout: 90s
    killAfterOutput: 1Mi
    keepOutput: 4096
    cache: {ttl: 1m}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: read}
spec:
  run: {runner: coding, builtin: Read}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: shell}
spec:
  priority: Critical
  run: {runner: coding, builtin: Shell, cache: {prefixes: [{prefix: git log, ttl: 30s}]}}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: git.status}
spec:
  name: git_status
  description: Show what changed.
  keywords: []
  foldInto: {tool: shell, hint: Run git status to see what changed.}
  run: {runner: coding, script: git status}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: issue}
spec:
  description: Get an issue.
  inputSchemaJSON: |
    {"type": "object", "properties": {"z": {"const": null}, "a": {"maximum": 1.0}}}
  outputSchemaJSON: '{"type": "object"}'
  run: {runner: github, mcp: {tool: issues.get}}
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata: {name: ask}
spec:
  description: Ask the user.
