# From the top of the repository: docker build -f deploy/Dockerfile -t weirgate .

# Node.js builds the console's pages.
FROM node:22-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
WORKDIR /source
COPY . .
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && cargo install --locked --path crates/weirgate-cli --root /usr/local

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/bin/weirgate /usr/local/bin/
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/weirgate
USER 10001:10001
ENV WEIRGATE_STATE_DIR=/var/lib/weirgate
ENTRYPOINT ["weirgate"]
