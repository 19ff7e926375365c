# Written by `toolgate demo`. Edit it while the demo runs, and the change applies.
listen: 127.0.0.1:@PORT@
admin_listen: 127.0.0.1:0
audit: stderr
state_keys: [{file: state-key}]
database: {file: toolgate.db}

issuers:
  demo:
    url: @PROVIDER@
    jwks_file: jwks.json
    login:
      client_id: toolgate
      client_secret: {file: client-secret}
      grants:
        - {scopes: [orders:read], claims: {}}
        - {scopes: [orders:write], claims: {role: writer}}

servers:
  # One URL for everyone. The tenant comes from the user's claims.
  orders: &all-tools
    instructions: The orders of your company.
    auth: {issuers: [demo], claims: {tenant: [acme, globex]}}
    sources:
      - &orders
        openapi: orders.yaml
        base_url: @API@
        credential: {bearer: {file: api-token}}
        bind: {tenant: {claim: tenant}}
    allow:
      - tools: {methods: [GET]}
        scopes: [orders:read]
      - tools: {names: [createOrder, refundOrder, deleteOrder]}
        scopes: [orders:write]
    confirm:
      - tools: {methods: [DELETE]}
    approve:
      - tools: {names: [refundOrder]}
        when: args.body.amount > 500
        by: {claims: {role: manager}}
    redact:
      - patterns: [email]

  # Or a server for each tenant, with tools and rules of its own.
  acme:
    <<: *all-tools
    instructions: The orders of Acme.
    auth: {issuers: [demo], api_keys: true, claims: {tenant: acme}}

  globex:
    instructions: The orders of Globex, to read only.
    auth: {issuers: [demo], api_keys: true, claims: {tenant: globex}}
    sources:
      - <<: *orders
        prefix: globex_
        include: {methods: [GET]}
    allow:
      - scopes: [orders:read]
