# Values for a first installation of the chart. `image.repository` is also needed.
publicUrl: https://mcp.example.com

config:
  issuers:
    corp:
      url: https://login.example.com

# Every namespace that begins with `team-` may serve its own Services.
namespaces:
  team-*:
    hosts: ["*.{namespace}.svc", "*.{namespace}.svc.cluster.local"]
