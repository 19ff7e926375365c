{{- if not .Values.stateKeys.existingSecret }}
{{- $present := lookup "v1" "Secret" .Release.Namespace (printf "%s-state-keys" (include "toolgate.name" .)) }}
apiVersion: v1
kind: Secret
{{ include "toolgate.metadata" (list . "-state-keys" dict) }}
data:
  {{- range .Values.stateKeys.keys }}
  {{ quote . }}: {{ dig "data" . (randAlphaNum 64 | b64enc) $present }}
  {{- end }}
{{- end }}
