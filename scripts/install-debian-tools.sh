#!/usr/bin/env bash
# Unpacks into CACHE/tools, without root, tools that conda-forge lacks: promtool, umoci, or cloud-init's modules.
set -euo pipefail

tools=${1:?usage: install-debian-tools.sh CACHE TOOL...}/tools
mkdir -p "$tools/bin" "$tools/python"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")

# Moves a path of Debian's to its place. Newer releases have it in the first package, and older ones in the second.
unpack() {
  local path=$1 place=$2 package=$4
  if ! command -v apt-get >/dev/null; then
    echo "error: without apt-get, install $3 yourself, and link $place to its ${path##*/}" >&2
    exit 1
  fi
  if [[ ! -d $work/lists ]]; then
    mkdir -p "$work/lists/partial" "$work/cache"
    apt-get "${apt[@]}" update
  fi
  if [[ -n $(apt-cache "${apt[@]}" show "$3" 2>/dev/null) ]]; then
    package=$3
  fi
  (cd "$work" && apt-get "${apt[@]}" download "$package")
  dpkg-deb --extract "$work/$package"_*.deb "$work/files"
  mv "$work/files/$path" "$place"
}

program() {
  local installed
  if [[ -x $tools/bin/$1 ]]; then
    return
  elif installed=$(command -v "$1"); then
    ln -sf "$installed" "$tools/bin/$1"
  else
    unpack "usr/bin/$1" "$tools/bin/$1" "$1" "$2"
  fi
}

for tool in "${@:2}"; do
  case $tool in
    promtool) program promtool prometheus ;;
    umoci) program umoci umoci ;;
    cloud-init)
      [[ -d $tools/python/cloudinit ]] ||
        unpack usr/lib/python3/dist-packages/cloudinit "$tools/python/cloudinit" cloud-init-base cloud-init
      ;;
    *) echo "error: no tool is called $tool" >&2 && exit 1 ;;
  esac
done
