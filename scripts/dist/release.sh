# shellcheck shell=bash
# What the scripts of a release share. They run from the checkout's root, with the Makefile's environment.
set -euo pipefail

fail() { echo "error: $1" >&2 && exit 1; }

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64 | arm64) architecture=arm64 ;;
  *) fail "releases are for amd64 and arm64, and this machine is $(uname -m)" ;;
esac
# shellcheck disable=SC2034
platform=$(uname -s | tr '[:upper:]' '[:lower:]')-$architecture

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

check_parameters() {
  [[ ${REGISTRY:-} =~ ^[a-z0-9][a-z0-9.-]*(:[0-9]+)?(/[a-z0-9._-]+)*$ ]] ||
    fail "set REGISTRY to where the image and the chart will be pushed, in lower case, such as registry.example/team"
  [[ ${REPOSITORY_URL:-} =~ ^https?://[A-Za-z0-9._:/-]*[A-Za-z0-9_-]$ ]] ||
    fail "set REPOSITORY_URL to the repository's web page, with no slash at its end, such as https://git.example/team/drover"
  [[ ${TAG:-v$version} == "v$version" ]] || fail "TAG is $TAG, but Cargo.toml has version $version; tag v$version instead"
}
