#!/usr/bin/env bash
# Installs everything that the demo, the tests and the checks run into CACHE/tools/bin. Needs no root.
set -euo pipefail

programs=(
  'actionlint 1.7.*'
  'argocd-cli 3.4.*'
  'cargo-deny 0.19.*'
  'etcd 3.4.*'
  'kubernetes-client 1.34.*'
  'kubernetes-helm 4.2.*'
  'kubernetes-server 1.34.*'
  'kustomize 5.8.*'
  'powershell 7.6.*'
  'shellcheck 0.11.*'
)

cache=${1:?usage: install-tools.sh CACHE}
here=$(dirname "$0")
wanted=$(cat "$0" "$here/requirements.txt" "$here/install_conda_tools.py" | sha256sum)
[[ $(cat "$cache/tools/installed" 2>/dev/null) != "$wanted" ]] || exit 0

echo "Installing tools into $cache/tools (once)"
python3 -m venv "$cache/python"
"$cache/python/bin/pip" install --quiet --requirement "$here/requirements.txt"
"$cache/python/bin/python" "$here/install_conda_tools.py" "$cache/tools" "$cache/downloads" "${programs[@]}"
for program in aws cfn-lint moto_server mypy ruff; do
  ln -sf "$cache/python/bin/$program" "$cache/tools/bin/$program"
done
echo "$wanted" >"$cache/tools/installed"
