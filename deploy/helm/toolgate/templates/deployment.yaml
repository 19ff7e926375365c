{{- $name := include "toolgate.name" . }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.config.tls) }}
{{- $secrets := dict "state-keys" (.Values.stateKeys.existingSecret | default (printf "%s-state-keys" $name)) }}
{{- with .Values.signingKeys.existingSecret }}{{ $_ := set $secrets "signing-keys" . }}{{ end }}
{{- with .Values.database.existingSecret }}{{ $_ := set $secrets "database" . }}{{ end }}
{{- with include "toolgate.storeSecret" . }}{{ $_ := set $secrets "redis" . }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "toolgate.metadata" (list . "" dict) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if (.Values.config.database).file }}
    {{- /* Pods on two nodes cannot share a SQLite file. */}}
    type: Recreate
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
    {{- end }}
  selector:
    matchLabels: {{- include "toolgate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "toolgate.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- /* Some keys need a restart, and a rollout is how Helm learns that a configuration does not load. */}}
        checksum/config: {{ include "toolgate.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "toolgate.serviceAccount" . }}
      {{- $namesToken := contains "/run/secrets/kubernetes.io/serviceaccount/" (toJson .Values.config) }}
      automountServiceAccountToken: {{ or .Values.serviceAccount.mountToken $namesToken (not (empty .Values.namespaces)) }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 20 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}{{ dict $key . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}{{ toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "toolgate.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: toolgate
          {{- with .Values.image }}
          {{- $repository := required "image.repository is required: build deploy/Dockerfile and push it to your registry" .repository }}
          image: "{{ $repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [serve, --config, /etc/toolgate/config/toolgate.yaml]
          {{- $env := .Values.extraEnv | default list }}
          {{- with (.Values.config.database).file }}
          {{- /* SQLite sorts large results in files, and only its own volume is writable. */}}
          {{- $env = prepend $env (dict "name" "SQLITE_TMPDIR" "value" (dir .)) }}
          {{- end }}
          {{- with $env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: mcp, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: mcp, scheme: {{ $scheme }}}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: mcp, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: mcp, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- range prepend (keys $secrets | sortAlpha) "config" }}
            - {name: {{ . }}, mountPath: /etc/toolgate/{{ . }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- range $volume, $secret := $secrets }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
