# A team's server. docs/team.md says how to start it.
name: throughline

x-throughline: &throughline
  build: .
  init: true
  restart: unless-stopped
  environment:
    THROUGHLINE_DATABASE_URL: postgresql://throughline:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/throughline
    THROUGHLINE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it to letters and digits}@redis/0
    THROUGHLINE_ALLOWED_HOSTS: ${THROUGHLINE_ALLOWED_HOSTS:-}
    THROUGHLINE_PUBLIC_URL: ${THROUGHLINE_PUBLIC_URL:-}
    # The host's browser and proxy come from the gateway. The other containers do not, and are not trusted.
    THROUGHLINE_TRUSTED_PROXIES: ${THROUGHLINE_TRUSTED_PROXIES:-${SUBNET:-172.29.87}.1}
    THROUGHLINE_METRICS_TOKEN: ${THROUGHLINE_METRICS_TOKEN:-}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-often: &often {interval: 10s, timeout: 10s, retries: 3, start_period: 30s}

services:
  web:
    <<: *throughline
    command: [throughline, serve, --supervised]
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["web-home:/data"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import os, urllib.request as r; r.urlopen(f'http://127.0.0.1:{os.getenv(\"THROUGHLINE_PORT\", 8765)}/ready')"]

  worker:
    <<: *throughline
    command: [throughline, worker]
    volumes: ["worker-home:/data", "projects:/projects"]
    healthcheck:
      <<: *often
      test: [CMD, throughline, worker, --check]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: throughline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, throughline]

  # Messages only wake workers, so Redis keeps nothing on disk.
  redis:
    image: redis:8
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it to letters and digits}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it to letters and digits}
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

networks:
  default:
    ipam:
      config: [{subnet: "${SUBNET:-172.29.87}.0/24", gateway: "${SUBNET:-172.29.87}.1"}]

volumes: {web-home: {}, worker-home: {}, projects: {}, postgres: {}}
