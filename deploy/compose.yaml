# An app behind a sidecar on port 8080, Redis, and the console on port 7070.
#   docker compose -f deploy/compose.yaml up --build      # the console prints its login link

x-weirgate: &weirgate
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  depends_on: [redis]

services:
  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]

  orders:
    <<: *weirgate
    command: [sidecar]
    environment:
      WEIRGATE_STORE: redis://redis
      WEIRGATE_SERVICE: orders
      WEIRGATE_LISTEN: "8080"
      WEIRGATE_UPSTREAM: "3000"
      WEIRGATE_EGRESS: "9902"
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["orders:/var/lib/weirgate"]
    stop_grace_period: 45s

  # Your app. It shares the sidecar's network and listens on loopback, so no caller can go round the rules.
  orders-app:
    image: python:3.13-slim
    command: [python3, -m, http.server, --bind, 127.0.0.1, --directory, /srv, "3000"]
    environment:
      http_proxy: http://127.0.0.1:9902
    network_mode: service:orders
    init: true
    restart: unless-stopped

  console:
    <<: *weirgate
    command: [console]
    environment:
      WEIRGATE_STORE: redis://redis
      WEIRGATE_CONSOLE_LISTEN: 0.0.0.0:7070
      WEIRGATE_URL: http://localhost:7070
    ports: ["127.0.0.1:7070:7070"]
    volumes: ["console:/var/lib/weirgate"]

volumes:
  redis:
  orders:
  console:
