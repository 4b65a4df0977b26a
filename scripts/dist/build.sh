#!/usr/bin/env bash
# Builds this machine's part of a release into dist/: the command's archive, and on Linux the sandbox's and the image.
source scripts/dist/release.sh
check_parameters

export DROVER_COMMIT=${DROVER_COMMIT:-$(git describe --always --abbrev=12 --dirty --exclude '*')}
built=$CARGO_TARGET_DIR/release
mkdir -p dist

# Builds a program, and packs it with its completions and any further files.
archive() {
  local program=$1 name=$1-$version-$platform
  cargo build --workspace --locked --release --bin "$program"
  mkdir -p "$work/$name/completions"
  cp -R "$built/$program" LICENSE "${@:2}" "$work/$name"
  "$built/$program" completions bash >"$work/$name/completions/$program.bash"
  "$built/$program" completions zsh >"$work/$name/completions/_$program"
  "$built/$program" completions fish >"$work/$name/completions/$program.fish"
  tar -czf "dist/$name.tar.gz" -C "$work" "$name"
}

# The Dockerfile's image, made with no container engine.
image() {
  local image=$work/layout:$version
  scripts/dist/image-root.sh "$built/drover" "$work/root"
  # This machine may also trust a company's proxy, which a release must not.
  awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$work/root/etc/ssl/certs/ca-certificates.crt"
  umoci init --layout "$work/layout"
  umoci new --image "$image"
  umoci insert --rootless --no-history --image "$image" "$work/root" /
  umoci config --no-history --image "$image" --os linux --architecture "$architecture" \
    --config.user 65532:65532 --config.env MALLOC_ARENA_MAX=1 --config.exposedports 8080/tcp \
    --config.env PATH=/usr/local/bin \
    --config.entrypoint /usr/local/bin/drover --config.cmd run --config.cmd=--metrics-address=0.0.0.0:8080 \
    --config.label org.opencontainers.image.title=Drover \
    --config.label org.opencontainers.image.licenses=Apache-2.0 \
    --config.label "org.opencontainers.image.version=$version" \
    --config.label "org.opencontainers.image.revision=$DROVER_COMMIT" \
    --config.label "org.opencontainers.image.source=$REPOSITORY_URL"
  umoci gc --layout "$work/layout"
  tar -cf "dist/drover-$version-$platform.oci.tar" -C "$work/layout" oci-layout index.json blobs
}

if [[ $platform == linux-* ]]; then
  scripts/install-debian-tools.sh "$DROVER_CACHE" umoci
  archive drover
  archive drover-sandbox docs/tutorial.md examples
  image
else
  archive drover
fi
