#!/usr/bin/env bash
# Tries dist/ as a user would: in a folder of its own, with no checkout and no Rust, and with a registry on loopback.
source scripts/dist/release.sh

scripts/install-debian-tools.sh "$DROVER_CACHE" umoci
mkdir "$work/bin"
for program in crane etcd helm kube-apiserver kube-controller-manager kube-scheduler kubectl umoci; do
  ln -s "$(command -v "$program")" "$work/bin"
done
cp -R dist scripts/run-tutorial.sh scripts/dist/try.sh "$work"

(cd "$work" && env -i HOME="$work" PATH="$work/bin:/usr/bin:/bin" AWS_EC2_METADATA_DISABLED=true \
  AWS_ENDPOINT_URL="$AWS_ENDPOINT_URL" AWS_ACCESS_KEY_ID=none AWS_SECRET_ACCESS_KEY=none ./try.sh "$version" "$platform")

echo "== Pushing to a registry on loopback"
crane registry serve --address 127.0.0.1:0 2>"$work/registry.log" &
registry=$!
trap 'kill "$registry"; rm -rf "$work"' EXIT
until port=$(grep --only-matching --perl-regexp 'serving on port \K\d+' "$work/registry.log"); do
  kill -0 "$registry"
  sleep 0.2
done
export REGISTRY=127.0.0.1:$port REPOSITORY_URL=http://127.0.0.1/drover
scripts/dist/push.sh
crane validate --remote "$REGISTRY/drover:$version" --platform "${platform/-//}"
helm pull "oci://$REGISTRY/charts/drover" --version "$version" --plain-http --destination "$work"
cmp "$work/drover-$version.tgz" "dist/drover-$version.tgz"
echo "== dist/ works"
