#!/usr/bin/env bash
# Pushes and signs the image and the chart, and makes a GitHub release of dist/. The release workflow runs it.
source scripts/dist/release.sh
check_parameters

crane auth login "${REGISTRY%%/*}" --username "${REGISTRY_USERNAME:?}" --password-stdin <<<"${REGISTRY_PASSWORD:?}"
scripts/dist/push.sh >"$work/references"
# There is no key: each signature names the workflow that ran.
xargs --max-args 1 cosign sign --yes <"$work/references"
cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
gh release create "v$version" dist/* --verify-tag --title "Drover $version" \
  --notes "Read the [changelog]($REPOSITORY_URL/blob/v$version/CHANGELOG.md) before you upgrade."
