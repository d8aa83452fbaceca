# The runner implements these eight itself, descriptions and schemas included.
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: shell
  labels: {toolset: coding}
spec:
  group: commands
  priority: Critical
  run:
    runner: coding
    builtin: Shell
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: read
  labels: {toolset: coding}
spec:
  group: files
  priority: Critical
  run:
    runner: coding
    builtin: Read
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: ls
  labels: {toolset: coding}
spec:
  group: files
  priority: High
  run:
    runner: coding
    builtin: List
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: search
  labels: {toolset: coding}
spec:
  group: files
  priority: High
  run:
    runner: coding
    builtin: Search
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: edit
  labels: {toolset: coding}
spec:
  group: files
  priority: High
  run:
    runner: coding
    builtin: Edit
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: write
  labels: {toolset: coding}
spec:
  group: files
  priority: High
  run:
    runner: coding
    builtin: Write
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: start
  labels: {toolset: coding}
spec:
  group: commands
  priority: High
  keywords: [background, dev server, watch, interactive]
  run:
    runner: coding
    builtin: Start
---
apiVersion: toolcrib.dev/v1alpha1
kind: Tool
metadata:
  name: job
  labels: {toolset: coding}
spec:
  group: commands
  priority: High
  keywords: [background, logs, stop]
  run:
    runner: coding
    builtin: Job
