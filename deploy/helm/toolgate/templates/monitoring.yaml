{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "toolgate.metadata" (list . "" .Values.serviceMonitor) }}
spec:
  selector:
    matchLabels:
      {{- include "toolgate.selector" . | nindent 6 }}
      app.kubernetes.io/component: admin
  endpoints:
    - {port: admin, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- /* Select only this release's series, so that another release neither duplicates an alert nor hides an outage. */}}
{{- $own := printf "namespace=%q, service=\"%s-admin\"" .Release.Namespace (include "toolgate.name" .) }}
{{- $rules := regexReplaceAll `(toolgate_\w+)(\{([^}]*)\})?` (.Files.Get "monitoring/alerts.yaml") (printf "${1}{%s, ${3}}" $own) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "toolgate.metadata" (list . "" .Values.prometheusRule) }}
spec: {{- $rules | replace ", }" "}" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "toolgate.metadata" (list . "-dashboard" .Values.dashboard) }}
data:
  toolgate.json: | {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
