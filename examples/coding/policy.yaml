apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata:
  name: coding
spec:
  selector:
    matchLabels: {toolset: coding}
  tiers:
    - name: edge
      minContextWindow: 0
      full: [read, shell]
      others: Hidden
    - name: standard
      minContextWindow: 16384
      full: [read, shell, ls, search, edit, write]
      compact: [test, grep]
      others: Stub
    - name: large
      minContextWindow: 128000
      full: [read, shell, ls, search, edit, write, test, grep, diff, apply_patch]
      others: Compact
  models:
    # A self-hosted model runs with the window that its server was given, so state it.
    - {name: "qwen3.5:2b", contextWindow: 8192, format: ollama}
    - {name: claude-haiku-4-5}
