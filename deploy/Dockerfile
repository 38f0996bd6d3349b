# Build from the repository's root: docker build -f deploy/Dockerfile -t tickmesh:0.1.1 .

# It must have /bin/sh, for the chart's gateways, and a glibc no older than the build stage's.
ARG BASE=debian:bookworm-slim

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && mkdir /empty

FROM ${BASE}
COPY --from=build /src/target/release/tickmesh /usr/local/bin/tickmesh
# For navigation meshes. A new Docker volume that is mounted here gets the same owner.
COPY --from=build --chown=65532:65532 /empty /var/cache/tickmesh
ENV TICKMESH_CACHE=/var/cache/tickmesh
COPY --from=build --chown=65532:65532 /empty /var/lib/tickmesh/recordings
ENV TICKMESH_RECORDINGS=/var/lib/tickmesh/recordings
# A number, since Kubernetes cannot tell that a name is not root.
USER 65532:65532
EXPOSE 7700 7777/udp 7778 7778/udp 7780
ENTRYPOINT ["tickmesh"]
CMD ["--help"]
