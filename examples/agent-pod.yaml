# A stand-in for an agent: it prints the tools that its model would be sent, and calls one.
# Apply examples/coding first, because a pod is refused while its policy is missing.
apiVersion: v1
kind: Pod
metadata:
  name: agent
  labels:
    toolcrib.dev/policy: coding
  annotations:
    toolcrib.dev/model: "qwen3.5:2b"
spec:
  terminationGracePeriodSeconds: 2
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: agent
      image: busybox:stable
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      command:
        - sh
        - -c
        - |
          cat "$TOOLCRIB_SNAPSHOT/tools.json"; echo
          until wget -qO- --post-data '{"name": "shell", "arguments": {"command": "sh greet.sh agent"}}' "$TOOLCRIB_URL/v1/call"
          do sleep 1; done
          sleep 86400
