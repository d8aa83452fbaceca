# Flux installs the operator and then the tools, from your copy of this repository.
# A merged pull request becomes a revision, and `git revert` brings the old digest back.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: toolcrib
  namespace: flux-system
spec:
  url: https://example.com/platform/toolcrib.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: toolcrib
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: toolcrib}
  path: ./config/default
  images:
    - {name: toolcrib, newName: registry.example.com/toolcrib, newTag: dev}
  interval: 10m
  # Pruning the CRDs would delete every Tool with them.
  prune: false
  wait: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: coding-tools
  namespace: flux-system
spec:
  dependsOn: [{name: toolcrib}]
  sourceRef: {kind: GitRepository, name: toolcrib}
  path: ./examples/coding
  targetNamespace: default
  interval: 10m
  prune: true
  # The resources' status follows kstatus, so this waits for the revision to be published, and fails on an invalid Tool.
  wait: true
