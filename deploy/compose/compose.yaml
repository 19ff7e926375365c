# Two replicas that share their rate limits through Redis, and their sign-ins, keys and blocks through PostgreSQL,
# behind one port on this machine. From this folder, with two values that you keep for later runs:
#   export TOOLGATE_STATE_KEY=$(openssl rand -hex 32) POSTGRES_PASSWORD=$(openssl rand -hex 24)
#   docker compose up --build
name: toolgate

x-gateway: &gateway
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  environment:
    TOOLGATE_STATE_KEY: ${TOOLGATE_STATE_KEY:?make one with openssl rand -hex 32}
    REDIS_URL: redis://redis:6379
    DATABASE_URL: postgres://toolgate:${POSTGRES_PASSWORD:?make one with openssl rand -hex 24}@postgres/toolgate
  # Mount the folder, because a mounted file would not change when an editor replaces it.
  volumes: ["./config:/etc/toolgate:ro"]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Longer than the 45 s of `shutdown.timeout`, and the 15 s in which traces and the audit log are flushed.
  stop_grace_period: 65s
  restart: unless-stopped
  depends_on:
    redis: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  gateway-1: *gateway
  gateway-2: *gateway

  redis:
    image: redis:8-alpine
    command: [redis-server, --save, "", --maxmemory, 192mb]
    user: redis
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    healthcheck: {test: [CMD, redis-cli, ping], interval: 2s}

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: toolgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck: {test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolgate], interval: 2s, retries: 30}

  balancer:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    restart: unless-stopped
    depends_on:
      gateway-1: {condition: service_started, restart: true}
      gateway-2: {condition: service_started, restart: true}

volumes:
  database:
