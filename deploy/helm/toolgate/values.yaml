image:
  # Required. Build deploy/Dockerfile and push it to your registry.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # As in `sha256:...`. It overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The URL that clients use, and the start of every token's audience. The default is the Service's, inside the cluster.
publicUrl: ""

# The namespaces whose McpServer resources are served, and what each is granted. A name gets a Role, and must exist.
# Any glob needs a ClusterRole.
namespaces: {}
#  team-*:
#    hosts: ["*.{namespace}.svc", "*.{namespace}.svc.cluster.local"]

# The gateway's configuration, without the keys that the chart sets from its other values. Helm rounds
# numbers from 2^53 on, so the chart refuses those.
config:
  workers: 2
  issuers: {}
  limits:
    # Tenants choose their specs, and loading one takes several times its size in memory.
    spec_size: 32MiB

# More files beside the configuration, by name: specs, JWKS files, CA certificates.
files: {}

# Keys that encrypt the gateway's own tokens, the secrets in the database and the `requestState` that clients send back.
# The first encrypts, and any of them decrypts.
stateKeys:
  # Without one, the chart generates a key and keeps it through upgrades. Tools that only render the chart, as Argo CD
  # does, cannot see that key, and need a Secret of your own.
  existingSecret: ""
  keys: [key]

# PEM private keys for `signed_identity`. The first signs, and all are published.
signingKeys:
  existingSecret: ""
  keys: [key]

# A Secret with the URL of PostgreSQL, which sign-in, API keys, blocks, approvals, tasks and the management API need.
database:
  existingSecret: ""
  key: url
  # What the network policy allows for it, if `networkPolicy.egress` has rules. An empty list allows any peer.
  port: 5432
  to: []

# A Secret with the URL of a Redis or Valkey server, where replicas share rate limits, confirmations and sessions.
redis:
  existingSecret: ""
  key: url

# The store that the chart runs unless it is given `redis.existingSecret` or `config.store`. Its pod also gets the
# gateway's security contexts, `imagePullSecrets`, `priorityClassName`, `nodeSelector` and `tolerations`.
valkey:
  image:
    repository: docker.io/valkey/valkey
    tag: 9-alpine
    digest: ""
    pullPolicy: IfNotPresent
  # A Secret with the keys `password` and `url`. Without one, the chart generates it as it does the state key.
  existingSecret: ""
  # Each server's share follows from this. Keep it at half of the memory limit.
  maxMemory: 192mb
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 384Mi}
  podAnnotations: {}
  podLabels: {}

# A pod's grace period is the sum of these, and 20 s more, in which traces and the audit log are flushed.
shutdown:
  # How long requests are still accepted after SIGTERM, while load balancers deregister the pod.
  delaySeconds: 10
  # How long calls in flight then have to finish.
  timeoutSeconds: 45

# Not used with `autoscaling`.
replicas: 2

# Needs the cluster's metrics server.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  targetCPUUtilization: 70

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# Requests and replies may hold half of the memory limit, unless `config.limits.memory` says otherwise. The other half
# is for tools, connections, loading a spec, and 400 MiB of caches and buffers.
resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 1536Mi}

# `[::]` in a cluster with IPv6.
bindAddress: 0.0.0.0

service:
  type: ClusterIP
  port: 80
  annotations: {}

# Each of these two routes the host of `publicUrl` to the Service.
ingress:
  enabled: false
  className: ""
  annotations: {}
  # The Secret with the host's certificate.
  tlsSecret: ""
httpRoute:
  enabled: false
  annotations: {}
  parentRefs: []
  # `0s` is no timeout. Without it, Envoy Gateway cuts calls and streams after 15 s. Give null for a controller that
  # does not support timeouts.
  timeouts: {request: 0s}

networkPolicy:
  enabled: true
  # The peers that may call the gateway. An empty list allows all.
  from: []
  # The peers that may reach the admin port. An empty list allows none.
  adminFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules. If there are any, all else but DNS, `database` and the chart's Valkey is blocked, so cover the API
  # server, the issuers, the APIs and any Redis of your own.
  egress: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap with the dashboard, for Grafana's sidecar to load.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

serviceAccount:
  create: true
  # The default is the release's full name.
  name: ""
  annotations: {}
  # Mounts the account's token and the cluster's CA certificate, as an issuer needs for the cluster's keys. They are
  # mounted anyway with `namespaces`, or if `config` names one of those files.
  mountToken: false

rbac:
  create: true
  # Lets whoever has the cluster's `admin` or `edit` role in a namespace write McpServers there, and `view` read them.
  aggregate: false

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# The default spreads replicas over nodes and zones where it can.
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
