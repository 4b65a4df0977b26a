#!/usr/bin/env bash
# Pushes dist/'s images under one tag, and its chart, to REGISTRY. Prints both references, by digest.
source scripts/dist/release.sh
check_parameters

image=$REGISTRY/drover manifests=()
for archive in dist/*.oci.tar; do
  layout=$work/$(basename "$archive" .oci.tar)
  mkdir "$layout" && tar -xf "$archive" -C "$layout"
  manifests+=("--manifest=$(crane push "$layout" "$image:${layout#"$work"/drover-}")")
done
crane index append "${manifests[@]}" --tag "$image:$version"

# As crane does by itself, for a registry on this machine.
plain_http=false
[[ $REGISTRY != 127.0.0.1:* ]] || plain_http=true
helm push "dist/drover-$version.tgz" "oci://$REGISTRY/charts" "--plain-http=$plain_http" >&2
crane digest --full-ref "$REGISTRY/charts/drover:$version"
