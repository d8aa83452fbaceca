apiVersion: v1
kind: Namespace
metadata:
  name: toolcrib-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
