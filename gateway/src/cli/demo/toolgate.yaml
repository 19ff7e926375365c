# Written by `toolgate demo`. Edit it while the demo runs, and the change applies.
listen: 127.0.0.1:@PORT@
admin_listen: 127.0.0.1:0
audit: stderr
state_keys: [{file: state-key}]

issuers:
  demo:
    url: https://issuer.demo.invalid
    jwks_file: jwks.json

servers:
  acme:
    instructions: The orders of Acme.
    auth: {issuers: [demo]}
    sources:
      - &orders
        openapi: orders.yaml
        base_url: http://@API@
        credential: {bearer: {file: api-token}}
        bind: {tenant: {claim: tenant}}
    allow:
      - tools: {methods: [GET]}
        scopes: [orders:read]
      - tools: {names: [createOrder, deleteOrder]}
        scopes: [orders:write]
      - tools: {names: [refundOrder]}
        scopes: [orders:write]
        when: args.body.amount <= 500
    confirm:
      - tools: {methods: [DELETE]}

  globex:
    instructions: The orders of Globex, to read only.
    auth: {issuers: [demo]}
    sources:
      - <<: *orders
        prefix: globex_
        include: {methods: [GET]}
    allow:
      - scopes: [orders:read]
