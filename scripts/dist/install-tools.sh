#!/usr/bin/env bash
# Installs what only a release needs into CACHE/release-tools/bin, after scripts/install-tools.sh. Needs no root.
set -euo pipefail

cache=${1:?usage: install-tools.sh CACHE}
wanted=$(sha256sum <"$0")
[[ $(cat "$cache/release-tools/installed" 2>/dev/null) != "$wanted" ]] || exit 0

"$cache/python/bin/python" "$(dirname "$0")/../install_conda_tools.py" "$cache/release-tools" "$cache/downloads" \
  'cosign 3.0.*' 'crane 0.21.*' 'freeze 0.2.*' 'syft 1.44.*'
echo "$wanted" >"$cache/release-tools/installed"
