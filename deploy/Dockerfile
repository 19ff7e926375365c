# From the repository's root:
#   docker build -f deploy/Dockerfile -t toolgate .
# With a binary that was built elsewhere, and no base image:
#   deploy/assemble-root target/release/toolgate /tmp/build/rootfs
#   docker build -f deploy/Dockerfile -t toolgate --build-context build=/tmp/build .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked -p toolgate --features kubernetes \
    && deploy/assemble-root target/release/toolgate /rootfs

FROM scratch
LABEL org.opencontainers.image.title="toolgate" \
      org.opencontainers.image.description="A multi-tenant MCP gateway for OpenAPI services" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs/ /
# SQLite sorts large results in files, and /tmp may be read-only.
ENV SQLITE_TMPDIR=/var/lib/toolgate
USER 65532:65532
EXPOSE 8080 9090
ENTRYPOINT ["/usr/bin/toolgate"]
CMD ["serve", "--config", "/etc/toolgate/toolgate.yaml"]
