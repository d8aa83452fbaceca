groups:
- name: toolcrib
  rules:
  - alert: ToolcribOperatorDown
    expr: absent(up{job="FULLNAME"} == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No replica of the Toolcrib operator answers.
      description: Running agents and runners go on working, but labelled pods cannot be created and edits are not published.
  - alert: ToolcribPolicyNotReady
    expr: max by (policy_namespace, policy) (toolcrib_operator_policy_ready) == 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: A policy's latest spec is not in force.
      description: "`kubectl -n {{ $labels.policy_namespace }} describe tooltierpolicy {{ $labels.policy }}` says why."
  - alert: ToolcribPublishingSlow
    expr: histogram_quantile(0.9, sum by (le) (rate(toolcrib_operator_revision_lag_seconds_bucket[30m]))) > 100
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Edits take longer to publish than a burst of them explains.
      description: One edit in ten takes over {{ $value | humanizeDuration }}. Check the operator's CPU and its log.
  - alert: ToolcribEmbeddingsMissing
    expr: max by (policy_namespace, policy) (toolcrib_operator_policy_missing_vectors) > 0
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: Tools are waiting for their embeddings.
      description: "{{ $value }} tools of {{ $labels.policy_namespace }}/{{ $labels.policy }} can be found only by keyword. The policy's status says why."
  - alert: ToolcribSnapshotRejected
    expr: sum by (namespace, policy) (increase(toolcrib_gateway_load_failures_total[15m])) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Gateways cannot load their new snapshot.
      description: Pods of {{ $labels.namespace }}/{{ $labels.policy }} keep an older one. The toolcrib-gateway container's log says why.
  - alert: ToolcribCallsNotServed
    expr: |-
      sum by (namespace, policy) (rate(toolcrib_gateway_calls_total{status=~"unavailable|unauthenticated|internal"}[5m]))
        / sum by (namespace, policy) (rate(toolcrib_gateway_calls_total[5m])) > 0.05
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: Tool calls are not reaching a runner.
      description: "{{ $value | humanizePercentage }} of the calls of {{ $labels.namespace }}/{{ $labels.policy }} are lost. Check that its ToolRunners are ready."
  - alert: ToolcribDiscoveryDegraded
    expr: |-
      sum by (namespace, policy) (rate(toolcrib_gateway_degraded_rankings_total[10m]))
        / sum by (namespace, policy) (rate(toolcrib_gateway_rankings_total[10m])) > 0.2
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Discovery is falling back on keywords.
      description: The embedding service or the decision model of {{ $labels.namespace }}/{{ $labels.policy }} is failing.
  - alert: ToolcribRunnerSaturated
    expr: sum by (namespace, runner) (rate(toolcrib_runner_calls_total{status="busy"}[5m])) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A runner is turning calls away.
      description: Raise replicas or limits.concurrency on ToolRunner {{ $labels.namespace }}/{{ $labels.runner }}.
