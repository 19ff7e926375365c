{{- if include "toolgate.runsValkey" . }}
{{- $name := printf "%s-valkey" (include "toolgate.name" .) }}
{{- $selector := include "toolgate.valkeySelector" . | fromYaml }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace }}
{{- $_ := set $metadata "labels" (merge (deepCopy $selector) (include "toolgate.labels" . | fromYaml)) }}
{{- $annotations := deepCopy .Values.valkey.podAnnotations }}
{{- if not .Values.valkey.existingSecret }}
{{- $present := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $password := dig "data" "password" (randAlphaNum 48 | b64enc) $present | b64dec }}
{{- /* Valkey reads its password once, and the gateway for each connection. */}}
{{- $_ = set $annotations "checksum/password" (sha256sum $password) }}
apiVersion: v1
kind: Secret
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  password: {{ b64enc $password }}
  url: {{ printf "redis://:%s@%s.%s.svc:6379" $password $name .Release.Namespace | b64enc }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey, appProtocol: tcp}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: 1
  # Two at once would each have a part of the state.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      {{- /* Without the chart's version, so that an upgrade keeps the pod and its data. */}}
      labels: {{- merge (deepCopy $selector) .Values.valkey.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml $annotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}{{ dict $key . | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      containers:
        - name: valkey
          {{- with .Values.valkey.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [valkey-server]
          args:
            - --requirepass
            - $(PASSWORD)
            # Nothing here needs to outlast the pod.
            - --save
            - ""
            - --maxmemory
            - {{ quote .Values.valkey.maxMemory }}
            # An evicted key would lift a rate limit.
            - --maxmemory-policy
            - noeviction
            # Messages that wait for slow replicas.
            - --maxmemory-clients
            - 50%
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ include "toolgate.storeSecret" . | quote }}, key: password}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 2
          resources: {{- toYaml .Values.valkey.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6379, protocol: TCP}]
      from:
        - podSelector:
            matchLabels: {{- include "toolgate.selector" . | nindent 14 }}
{{- end }}
{{- end }}
