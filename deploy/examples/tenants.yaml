# Two tenants of one API. They share an audience, so the `tenant` claim keeps them apart: it decides which
# server a token is valid for, and it fills the API's `tenant` parameter, which the model never sees.
listen: 0.0.0.0:8080
public_url: https://mcp.example.com

issuers:
  customers:
    url: https://login.example.com

servers:
  acme:
    auth: {issuers: [customers], audiences: [api://toolgate], claims: {tenant: acme}}
    sources:
      - &orders
        openapi: ../../openapi-specs/orders.yaml
        base_url: https://orders.example.com
        bind: {tenant: {claim: tenant}}
        credential: {bearer: {env: ORDERS_TOKEN}}
    allow:
      - tools: {methods: [GET]}
        scopes: [orders:read]
      - scopes: [orders:read, orders:write]

  globex:
    auth: {issuers: [customers], audiences: [api://toolgate], claims: {tenant: globex}}
    sources:
      - <<: *orders
        include: {methods: [GET]}
    allow: all
    rate_limits:
      - {per: server, requests: 600, window: 1m}
