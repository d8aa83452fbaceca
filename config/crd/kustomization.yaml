apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- toolcrib.dev_toolapprovals.yaml
- toolcrib.dev_toolrunners.yaml
- toolcrib.dev_tools.yaml
- toolcrib.dev_toolsessions.yaml
- toolcrib.dev_tooltierpolicies.yaml
