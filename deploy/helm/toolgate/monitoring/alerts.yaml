# A Prometheus rule file. Only the gateway's own failures are `critical`; what one tenant can cause is `info`.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateDown
        expr: absent(toolgate_config_stale)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the gateway is being scraped.
      - alert: ToolgateAuditRecordsLost
        expr: sum by (namespace, job) (increase(toolgate_audit_dropped_total[10m]) + increase(toolgate_audit_late_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Audit records could not be written.
          description: The audit log's destination is too slow, or its disk is full.
      - alert: ToolgateStoreDown
        expr: min by (namespace, job) (toolgate_store_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot reach Redis.
          description: It falls back to its own rate limit counters, and refuses confirmations.
      - alert: ToolgateDatabaseDown
        expr: min by (namespace, job) (toolgate_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot read the database.
          description: Nobody can sign in or refresh there, and it learns of no new key or block.
      - alert: ToolgateIssuerDown
        expr: min by (namespace, job, issuer) (toolgate_issuer_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot get the keys of the issuer {{ $labels.issuer }}, or its introspection fails.
          description: Keys that it has stay in use, withdrawn or not, and a new replica will have none. The log says why.
      - alert: ToolgateConfigRefused
        expr: max by (namespace, job) (toolgate_config_stale) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The latest change of the main configuration was refused.
          description: Running replicas keep the last good one, but a new one may not start. The log says why.
      - alert: ToolgateSlow
        expr: histogram_quantile(0.99, sum by (namespace, job, le) (rate(toolgate_gateway_duration_seconds_bucket[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gateway's own p99 latency, without upstream time, is over 100 ms.
          description: Check the replicas' CPU usage and Redis latency.
      - alert: ToolgateServerNotServed
        expr: min by (namespace, job, server) (toolgate_server_up) == 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The server {{ $labels.server }} answers 503 on at least one replica.
          description: Its resource's status, or the log, says why.
      - alert: ToolgateServerStale
        expr: max by (namespace, job, server) (toolgate_server_stale * toolgate_server_up) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The server {{ $labels.server }} is running on its last good state.
          description: A new replica will not have that state. Its resource's status, or the log, says what is wrong.
      - alert: ToolgateServerUnhealthy
        # The two alerts above tell of a server that is not served or is stale.
        expr: |
          min by (namespace, job, server) (toolgate_server_healthy) == 0
          unless min by (namespace, job, server) (toolgate_server_up) == 0
          unless max by (namespace, job, server) (toolgate_server_stale) == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The server {{ $labels.server }} is not healthy on at least one replica.
          description: The console, or the `fault` label of its fault metric, says why.
      - alert: ToolgateServerFailing
        expr: |
          sum by (namespace, job, server) (rate(toolgate_calls_total{outcome="error"}[10m])) > 0.05
          and
          sum by (namespace, job, server) (rate(toolgate_calls_total{outcome="error"}[10m]))
            > sum by (namespace, job, server) (rate(toolgate_calls_total{outcome="ok"}[10m]))
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Most calls that reach the API of the server {{ $labels.server }} end in an error.
      - alert: ToolgateServerOverloaded
        expr: sum by (namespace, job, server) (rate(toolgate_calls_total{outcome="overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: The server {{ $labels.server }} is at its concurrency limit, `limits.calls_in_flight`.
