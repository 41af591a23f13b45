# From the repository's root: docker build -f ops/docker/Dockerfile -t atoll .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/target \
    cargo install --locked --path . --root /usr/local --target-dir /target

# A backup needs the pg_dump of the server's own version. Debian has one, and PostgreSQL's repository has them all.
FROM debian:trixie-slim
RUN useradd --system --uid 999 --user-group atoll \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl postgresql-common \
    && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
    && apt-get install -y --no-install-recommends \
        postgresql-client-15 postgresql-client-16 postgresql-client-17 postgresql-client-18 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o atoll -g atoll -m 700 /var/lib/atoll
COPY --from=build /usr/local/bin/atoll /usr/local/bin/
USER 999:999
ENV ATOLL_DATA_DIRECTORY=/var/lib/atoll
VOLUME /var/lib/atoll
# 80 and 443 with the settings of `atoll init --https`, and 4000 behind a reverse proxy.
EXPOSE 80 443 4000
HEALTHCHECK CMD curl -fsS "http://localhost:${PORT:-4000}/health/ready"
ENTRYPOINT ["atoll"]
CMD ["serve"]
