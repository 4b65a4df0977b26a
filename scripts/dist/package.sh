#!/usr/bin/env bash
# Adds to the archives in dist/ what is the same on every platform, and then the checksums.
source scripts/dist/release.sh
check_parameters

chart() {
  local runbooks=$REPOSITORY_URL/blob/v$version/docs/runbooks.md
  cp -R charts/drover "$work/chart"
  sed -i -e "s|^  repository: \"\"|  repository: $REGISTRY/drover|" -e "s|^  runbookURL: \"\"|  runbookURL: $runbooks|" \
    "$work/chart/values.yaml"
  echo "sources: [\"$REPOSITORY_URL\"]" >>"$work/chart/Chart.yaml"
  helm package "$work/chart" --version "$version" --app-version "$version" --destination dist >/dev/null
}

plain_manifest() {
  printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: drover-system\n'
  helm template drover "dist/drover-$version.tgz" --namespace drover-system |
    grep --invert-match --extended-regexp '^# Source:|^ *(helm.sh/[a-z-]+|app.kubernetes.io/managed-by):'
}

krew_manifest() {
  cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: drover
spec:
  version: v$version
  homepage: $REPOSITORY_URL
  shortDescription: Manage EKS node groups and cluster access
  description: The command line of Drover, a Kubernetes operator for EKS node groups and cluster access.
  platforms:
YAML
  local archive name os arch
  for archive in "dist/drover-$version"-*.tar.gz; do
    name=$(basename "$archive" .tar.gz)
    IFS=- read -r os arch <<<"${name#"drover-$version-"}"
    cat <<YAML
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: $REPOSITORY_URL/releases/download/v$version/$name.tar.gz
      sha256: "$(sha256sum <"$archive" | cut -d ' ' -f 1)"
      bin: $name/drover
YAML
  done
}

# The image's Debian packages, and those crates of Cargo.lock that go into the command: the first tree of the workspace.
sbom() {
  mkdir "$work/layout"
  tar -xf "dist/drover-$version-$platform.oci.tar" -C "$work/layout"
  umoci raw unpack --rootless --image "$work/layout:$version" "$work/root"
  cargo tree --workspace --locked --edges normal --prefix none \
    --target x86_64-unknown-linux-gnu --target aarch64-apple-darwin >"$work/trees"
  awk 'NR == FNR { if (!NF) done = 1; if (!done) used["\"" $1 "\" \"" substr($2, 2) "\""]; next }
       $1 != "[[package]]" || ($4 " " $7) in used { print $0 "\n" }' "$work/trees" RS= Cargo.lock >"$work/root/Cargo.lock"
  SYFT_CHECK_FOR_APP_UPDATE=false syft scan "dir:$work/root" --quiet --source-name drover --source-version "$version" \
    --output spdx-json
}

scripts/install-debian-tools.sh "$DROVER_CACHE" umoci
tar -xzf "dist/drover-$version-$platform.tar.gz" -C "$work" --strip-components 1
chart
plain_manifest >dist/install.yaml
"$work/drover" crds -o json | python3 scripts/dist/schemas.py dist
krew_manifest >dist/drover.yaml
sbom >"dist/drover-$version.spdx.json"
rm -f dist/SHA256SUMS*
(cd dist && sha256sum -- * >"$work/sums" && cp "$work/sums" SHA256SUMS)
ls dist
