#!/usr/bin/env bash
# Puts promtool into CACHE/tools/bin. conda-forge's prometheus lacks it, so it is taken from Debian's, without root.
set -euo pipefail

cache=${1:?usage: install-promtool.sh CACHE}
[[ ! -x $cache/tools/bin/promtool ]] || exit 0
mkdir -p "$cache/tools/bin"

if installed=$(command -v promtool); then
  ln -sf "$installed" "$cache/tools/bin/promtool"
  exit 0
fi
if ! command -v apt-get >/dev/null; then
  echo "error: the tests of the alerts need promtool; install Prometheus, and put promtool on the PATH" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache"
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
apt-get "${apt[@]}" update
# Newer releases give it a package of its own.
package=prometheus
if [[ -n $(apt-cache "${apt[@]}" show promtool 2>/dev/null) ]]; then
  package=promtool
fi
(cd "$work" && apt-get "${apt[@]}" download "$package")
dpkg-deb --extract "$work/$package"_*.deb "$work/files"
install "$work/files/usr/bin/promtool" "$cache/tools/bin/promtool"
