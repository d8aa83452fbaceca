#!/usr/bin/env bash
# Prints a directory that holds kube-apiserver and etcd, fetching them on first use.
set -euo pipefail
tools=$1

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
  echo "$KUBEBUILDER_ASSETS"
elif command -v micromamba >/dev/null; then
  [[ -x $tools/envtest/bin/kube-apiserver ]] ||
    micromamba create -y -q -p "$tools/envtest" -c conda-forge kubernetes-server etcd >&2
  echo "$tools/envtest/bin"
else
  go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use '1.34.x' --bin-dir "$tools/envtest" --print path
fi
