#!/usr/bin/env bash
# Packs the programs that `make release` built into dist/.
set -euo pipefail
version=$1 image=$2 helm=$3
repository=${image%:*} tag=${image##*:}

# A chart needs a semantic version, which a commit's name is not.
chart_version=${version#v}
[[ $chart_version =~ ^[0-9]+\.[0-9]+\.[0-9]+ ]] || chart_version=0.0.0-g$version

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

for platform in linux-amd64 linux-arm64 darwin-amd64 darwin-arm64; do
  mkdir "$work/$platform"
  cp "bin/$platform/toolcrib" LICENSE NOTICE README.md "$work/$platform"
  ln -s toolcrib "$work/$platform/kubectl-toolcrib"
  tar -C "$work/$platform" -czf "dist/toolcrib-$version-$platform.tar.gz" toolcrib kubectl-toolcrib LICENSE NOTICE README.md
done

go run ./hack/image -name "$image" -architectures 'amd64 arm64' -layout "$work/image"
tar -C "$work/image" -cf "dist/toolcrib-$version-image.tar" oci-layout index.json blobs

# The packaged chart and install.yaml both run the released image with no further setting.
cp -RL charts/toolcrib "$work/chart"
sed -e "s|^  repository: .*|  repository: $repository|" charts/toolcrib/values.yaml >"$work/chart/values.yaml"
"$helm" package "$work/chart" --version "$chart_version" --app-version "$tag" --destination dist >/dev/null
{
  printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: toolcrib-system\n'
  "$helm" template toolcrib "dist/toolcrib-$chart_version.tgz" --namespace toolcrib-system --kube-version 1.30.0
} >dist/install.yaml

(cd dist && shasum -a 256 -- * >"$work/checksums.txt")
mv "$work/checksums.txt" dist/
ls dist
