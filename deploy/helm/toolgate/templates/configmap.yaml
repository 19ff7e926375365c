apiVersion: v1
kind: ConfigMap
{{ include "toolgate.metadata" (list . "" dict) }}
data:
  toolgate.yaml: | {{- include "toolgate.config" . | nindent 4 }}
  {{- range $name, $text := .Values.files }}
  {{ quote $name }}: {{ toJson $text }}
  {{- end }}
