apiVersion: v2
name: toolcrib
description: Catalogues LLM agents' tools, fits them to each model's context window, and runs them safely.
type: application
version: 0.2.0
appVersion: 0.2.0
# The suffix admits versions such as 1.30.2-eks-1234.
kubeVersion: ">=1.30.0-0"
keywords: [llm, agents, tools, mcp, operator]
