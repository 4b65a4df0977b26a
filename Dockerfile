# Needs BuildKit or Buildah. Nothing here names an architecture: it builds for the platform that is asked for.

# Debian with Rust, a C compiler and CARGO_HOME set.
ARG BUILDER_IMAGE=rust:1.95-bookworm
# It must have no C library of its own, since the builder's is copied in.
ARG RUNTIME_IMAGE=scratch

FROM ${BUILDER_IMAGE} AS build
ARG TARGETARCH
# `dev` builds several times faster.
ARG PROFILE=release
# What `drover --version` gives as its commit.
ARG DROVER_COMMIT
WORKDIR /source
COPY . .
# The caches keep the dependencies compiled, so a change to Drover does not build the AWS SDK again.
# With --workspace they have the features that the tests ran with; only Drover and what it needs is compiled.
RUN --mount=type=cache,id=drover-registry,target=${CARGO_HOME}/registry,sharing=locked \
    --mount=type=cache,id=drover-target-${TARGETARCH},target=/target,sharing=locked \
    cargo build --locked --workspace --bin drover --profile "$PROFILE" --target-dir /target \
    && scripts/dist/image-root.sh "/target/$(echo "$PROFILE" | sed 's/^dev$/debug/')/drover" /image

# scripts/dist/build.sh gives the image of a release the same settings.
FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Drover" \
      org.opencontainers.image.description="A Kubernetes operator for EKS node groups and cluster access" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /image /
# A heap for each thread would hold a fifth more memory.
ENV MALLOC_ARENA_MAX=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/drover"]
CMD ["run", "--metrics-address=0.0.0.0:8080"]
