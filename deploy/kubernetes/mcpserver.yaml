# A tenant, served at <publicUrl>/server/team-a.orders.
apiVersion: toolgate.dev/v1alpha1
kind: McpServer
metadata:
  # The server id: the namespace's name, optionally followed by a dot and a suffix.
  name: team-a.orders
  namespace: team-a
spec:
  instructions: The orders of the caller's tenant.
  auth:
    issuers: [corp]
  sources:
    - openapi: http://orders.team-a.svc/openapi.yaml
      base_url: http://orders.team-a.svc
      bind:
        tenant: {claim: tenant}
  allow:
    - tools: {methods: [GET]}
      scopes: [orders:read]
    - scopes: [orders:write]
  rate_limits:
    - {per: caller, requests: 100, window: 1m}
