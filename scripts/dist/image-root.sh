#!/usr/bin/env bash
# Fills a folder with the image's files, from a Debian or Ubuntu machine. The Dockerfile uses it too.
set -euo pipefail
binary=${1:?usage: image-root.sh BINARY FOLDER} root=${2:?usage: image-root.sh BINARY FOLDER}
umask 022

install -D --strip "$binary" "$root/usr/local/bin/drover"
install -D --mode 644 LICENSE "$root/usr/share/doc/drover/LICENSE"
# Its shared libraries, and the certificate authorities that vouch for AWS.
ldd "$binary" | grep --only-matching '/[^ ]*' |
  xargs cp --dereference --parents --target-directory "$root" /etc/ssl/certs/ca-certificates.crt /etc/os-release
# The package records let image scanners see which C library it is.
mkdir -p "$root/var/lib/dpkg"
dpkg --status ca-certificates libc6 libgcc-s1 >"$root/var/lib/dpkg/status"
