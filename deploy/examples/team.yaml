# One server behind a company's identity provider. Reading needs a scope, and refunding needs a group.
listen: 0.0.0.0:8080
public_url: https://mcp.example.com
admin_listen: 127.0.0.1:9090
state_keys: [{env: TOOLGATE_STATE_KEY}]

issuers:
  corp:
    url: https://login.example.com

servers:
  orders:
    instructions: The shop's orders. Look an order up before you refund it.
    auth: {issuers: [corp]} # tokens name https://mcp.example.com/server/orders as their audience
    sources:
      - openapi: ../../openapi-specs/orders.yaml
        base_url: https://orders.example.com
        exclude: {methods: [DELETE]}
        credential: {bearer: {env: ORDERS_TOKEN}}
    allow:
      - tools: {methods: [GET]}
        scopes: [orders:read]
      - tools: {names: [createOrder]}
        scopes: [orders:write]
      - tools: {names: [refundOrder]}
        claims: {groups: finance}
        when: args.body.amount <= 500
    confirm:
      - tools: {names: [refundOrder]}
        when: args.body.amount > 100
    rate_limits:
      - {per: caller, requests: 100, window: 1m}
