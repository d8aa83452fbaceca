# The support team's agents may read issues and code, and change nothing.
# Their pods run under this account, with the label toolcrib.dev/policy: support.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: support-agent
---
apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata:
  name: support
spec:
  selector:
    matchLabels: {toolset: github}
  readOnly: true
  serviceAccountNames: [support-agent]
