image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: pull}]
publicUrl: https://mcp.example:8443/
namespaces:
  team-*: {servers: ["{namespace}"], hosts: ["127.0.0.1"], signs_for: [], issuers: [], audiences: [], anonymous: true}
  team-a: {}
config:
  limits: {calls_in_flight: 2000000}
files: {notes.txt: "  two\nlines"}
stateKeys: {existingSecret: own-keys, keys: [new, old]}
signingKeys: {existingSecret: signing}
redis: {existingSecret: redis}
shutdown: {delaySeconds: 20, timeoutSeconds: 100}
autoscaling: {enabled: true}
podDisruptionBudget: {maxUnavailable: 25%}
service: {type: LoadBalancer, port: 8000, annotations: {a: b}}
ingress: {enabled: true, className: edge, tlsSecret: certificate, annotations: {a: b}}
httpRoute: {enabled: true, parentRefs: [{name: edge}]}
networkPolicy:
  from: [{podSelector: {}}]
  egress: [{to: [{namespaceSelector: {}}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
serviceAccount: {name: own, annotations: {a: b}}
rbac: {aggregate: true}
podAnnotations: {a: b}
podLabels: {a: b}
priorityClassName: system-cluster-critical
nodeSelector: {a: b}
tolerations: [{key: a, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {}}]
topologySpreadConstraints: [{topologyKey: a, maxSkew: 2, whenUnsatisfiable: DoNotSchedule}]
extraEnv: [{name: TOOLGATE_LOG, value: debug}]
extraVolumes: [{name: audit, emptyDir: {}}]
extraVolumeMounts: [{name: audit, mountPath: /var/log/toolgate}]
