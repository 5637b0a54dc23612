FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo install --locked --features local-embeddings --path . --root out
# The final image has no shell to make its data folder with.
RUN install -d -m 0700 out/state/postern

# The C library and root certificates, and little else.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /src/out/bin/postern /usr/local/bin/postern
COPY --from=build --chown=65532:65532 /src/out/state/ /var/lib/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# A postern.toml mounted here is read by the server, the health check and every other command.
WORKDIR /etc/postern
ENV POSTERN_LISTEN=0.0.0.0:8080 \
    POSTERN_DATA_DIR=/var/lib/postern \
    POSTERN_LOG_FORMAT=json
VOLUME ["/var/lib/postern"]
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/usr/local/bin/postern", "health"]
ENTRYPOINT ["/usr/local/bin/postern"]
CMD ["serve"]
