# Both replicas read this file, and reload it within seconds.
listen: 0.0.0.0:8080
admin_listen: 0.0.0.0:9090
public_url: http://localhost:8080
state_keys: [{env: TOOLGATE_STATE_KEY}]
database: {postgres_url: {env: DATABASE_URL}}
store: {redis_url: {env: REDIS_URL}}

servers:
  # A sample server. Its API is the replica's own readiness probe; put your own servers in its place.
  hello:
    auth: anonymous
    sources:
      - openapi: hello.yaml
        base_url: http://127.0.0.1:8080
    rate_limits:
      - {per: server, requests: 5, window: 10m}
