apiVersion: toolcrib.dev/v1alpha1
kind: ToolTierPolicy
metadata: {name: sre, namespace: sre}
spec:
  selector:
    matchLabels: {toolset: sre}
  rules:
    - name: no-system
      tools: [scale]
      when: args.namespace.startsWith('kube-')
      action: Deny
      message: The cluster's own namespaces are not for agents.
    - name: production
      tools: [scale]
      when: args.namespace != 'staging'
      action: Ask
      message: This changes a live service.
  rateLimits:
    - {tools: [scale], calls: 20, per: 1m}
  audit:
    arguments: true
