FROM rust:1.100-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked -p lanekeeper \
    && install target/release/lanekeeper /usr/local/bin/lanekeeper

FROM debian:bookworm-slim
# The certificates are for calling providers, and curl is for the health check.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin lanekeeper \
    && install -d -o lanekeeper -g lanekeeper /var/lib/lanekeeper /var/lib/lanekeeper-files
COPY --from=build /usr/local/bin/lanekeeper /usr/local/bin/lanekeeper
COPY deploy/image/lanekeeper.toml /etc/lanekeeper/lanekeeper.toml

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV LANEKEEPER_CONFIG=/etc/lanekeeper/lanekeeper.toml
WORKDIR /var/lib/lanekeeper
VOLUME /var/lib/lanekeeper
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=30s \
    CMD ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["lanekeeper"]
CMD ["serve"]
