#!/usr/bin/env bash
# Copies the CRDs into the chart, and renders the chart into config/, so that
# Helm and kustomize install the same objects.
set -euo pipefail
helm=$1
chart=charts/toolcrib

rm -rf $chart/files/crds
mkdir $chart/files/crds
cp config/crd/toolcrib.dev_*.yaml $chart/files/crds/

render() {
  local template=$1 file=$2 objects
  shift 2
  objects=$("$helm" template toolcrib $chart --namespace toolcrib-system --kube-version 1.30.0 \
    --show-only "templates/$template" "$@" | grep -v -e '^# Source: ' -e '^$')
  printf '# Generated from %s by make generate. DO NOT EDIT.\n%s\n' "$chart/templates/$template" "$objects" >"config/$file"
}

render rbac.yaml rbac/rbac.yaml
render rbac-users.yaml rbac/users.yaml
render approvals.yaml rbac/approvals.yaml
render operator.yaml manager/operator.yaml
render webhook.yaml webhook/webhook.yaml
render rbac-provider-keys.yaml components/embeddings/rbac.yaml --set 'embeddings.allowedHosts={any}'
