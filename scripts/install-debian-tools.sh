#!/usr/bin/env bash
# Unpacks into CACHE/tools, without root, the judges that conda-forge lacks: promtool, and cloud-init's modules.
set -euo pipefail

tools=${1:?usage: install-debian-tools.sh CACHE}/tools
mkdir -p "$tools/bin"
if [[ ! -x $tools/bin/promtool ]] && installed=$(command -v promtool); then
  ln -sf "$installed" "$tools/bin/promtool"
fi
[[ ! -x $tools/bin/promtool || ! -d $tools/python/cloudinit ]] || exit 0
if ! command -v apt-get >/dev/null; then
  echo "error: without apt-get, put promtool on the PATH, and cloud-init's folder cloudinit into $tools/python" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache"
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
apt-get "${apt[@]}" update

# Newer releases have moved the files to the first package.
unpack() {
  local package=$2
  if [[ -n $(apt-cache "${apt[@]}" show "$1" 2>/dev/null) ]]; then
    package=$1
  fi
  (cd "$work" && apt-get "${apt[@]}" download "$package")
  dpkg-deb --extract "$work/$package"_*.deb "$work/files"
}

if [[ ! -x $tools/bin/promtool ]]; then
  unpack promtool prometheus
  install "$work/files/usr/bin/promtool" "$tools/bin/promtool"
fi
if [[ ! -d $tools/python/cloudinit ]]; then
  unpack cloud-init-base cloud-init
  mkdir -p "$tools/python"
  mv "$work/files/usr/lib/python3/dist-packages/cloudinit" "$tools/python/"
fi
