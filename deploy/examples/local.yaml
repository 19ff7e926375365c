# One API without tokens, for clients on this machine.
listen: 127.0.0.1:8080

servers:
  orders:
    instructions: The shop's orders, to read only.
    auth: anonymous
    sources:
      - openapi: ../../openapi-specs/orders.yaml
        base_url: http://127.0.0.1:8081
        include: {methods: [GET]}
        credential: {bearer: {env: ORDERS_TOKEN}}
