# hack/image builds the same image without a Docker daemon.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Naming the target keeps the static flag away from build scripts and procedural macros.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    target=$(rustc --print host-tuple) && \
    RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --bin tidb-guard --target "$target" && \
    cp "target/$target/release/tidb-guard" /tidb-guard

FROM scratch
COPY --from=build /tidb-guard /src/LICENSE /
USER 65532:65532
ENTRYPOINT ["/tidb-guard"]
